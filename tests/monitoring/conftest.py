import shlex

import pytest

from harness import stage
from harness.files import ago, plant
from harness.fronts import C, joblock
from harness.process import run
from harness.receiver import receiving


@pytest.fixture
def ask(directory):
    """Runs the command on the test's store."""
    return lambda *arguments, **how: joblock(*arguments, env={"JOBLOCK_STORE": directory}, **how)


@pytest.fixture
def fleet(directory):
    """One job in each state."""
    times = {"started": ago(hours=5, minutes=10), "finished": ago(hours=5)}
    plant(directory, "backup", "failed", failures=2, error="disk offline", **times)
    plant(directory, "import", "running", pid=4242, started=ago(hours=3))
    plant(directory, "report", "complete", last_success=ago(days=2), overdue_after=86400, **times)
    plant(directory, "日本語", "complete", last_success=ago(hours=5), **times)
    C.hold("sync", store=directory, stalled_after=0)


@pytest.fixture
def hostile(directory):
    """A job whose name and error would break any format that did not escape them."""
    name, error = 'a"b\\c|d{e}\u202e', 'one|two\nthree="4" \x1b[2J\x9b2J\r\\'
    plant(directory, name, "failed", failures=1, error=error)
    return name, error


@pytest.fixture
def on_terminal(directory):
    """Runs the command on the test's store, and answers what its terminal received."""

    def show(*arguments, env=None, columns=0):
        line = f"stty rows 24 cols {columns}; {shlex.join(map(str, [stage.command(), *arguments]))}"
        environment = {"JOBLOCK_STORE": directory, "TERM": "dumb", **(env or {})}
        return run(["script", "-qec", line, "/dev/null"], env=environment).stdout

    return show


@pytest.fixture
def receiver(monkeypatch):
    """Receives pings, which reach it directly even where the tests run behind a proxy."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    with receiving() as running:
        yield running
