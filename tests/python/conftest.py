import sys
import textwrap

import pytest

from harness.process import Process


@pytest.fixture(autouse=True)
def default_store(directory, monkeypatch):
    monkeypatch.setenv("JOBLOCK_STORE", str(directory))


@pytest.fixture
def script(directory, scratch):
    """Starts Python source in a process of its own."""

    def start(source, *arguments):
        (scratch / "script.py").write_text(textwrap.dedent(source))
        line = [sys.executable, scratch / "script.py", *arguments]
        return Process(line, env={"JOBLOCK_STORE": directory})

    return start
