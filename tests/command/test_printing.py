"""Nothing that joblock prints can keep a lock, or delay a limit or a signal."""

import os
import signal

import pytest

from harness import stage
from harness.files import record
from harness.fronts import SHELL
from harness.process import Process


@pytest.fixture
def store(directory):
    return directory


@pytest.fixture
def clogged():
    """The `spawn` options that make standard error a full pipe which nobody reads."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    yield {"preexec_fn": lambda: os.dup2(writer, 2)}
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    ("command", "code"), [(["sh", "-c", "yes >&2"], 124), (["no-such-program"], 127)]
)
def test_the_last_message(wrap, store, clogged, command, code):
    assert wrap(*command, options=["--time-limit=0.2"], **clogged).wait() == code
    assert record(store)["exit_code"] == code
    assert SHELL.runs("job", store=store)


def test_a_warning_from_before_the_job(clogged):
    unlocked = [stage.command(), "run", "job", "--store=/dev/null/store", "--fail-open", "--"]
    wrapper = Process([*unlocked, "sh", "-c", "echo in job; exec sleep 600"], **clogged)
    assert wrapper.entered()
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.wait() == 143


def test_a_warning_under_the_lock(wrap, clogged):
    unrecorded = ["prlimit", "--fsize=0"]
    assert wrap("echo", "ran", prefix=unrecorded, **clogged).result().stdout == "ran\n"
