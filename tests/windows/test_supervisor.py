"""`joblock run` with its output kept, and `joblock stop`."""

import pytest

from harness.files import record
from windows.test_command import WITH_A_CHILD, wrapped
from windows.wine import JOBLOCK_EXE, WineProcess


@pytest.mark.parametrize("flag", ["--keep-output", "--quiet-success"])
def test_a_failures_output_is_printed_and_ends_its_error(directory, flag):
    script = "import sys; print('x' * 3_000_000); sys.exit('disk full')"
    result = WineProcess(wrapped(directory, script, flag)).result()
    assert (result.returncode, result.stdout.count("x")) == (1, 3_000_000)
    assert record(directory)["error"] == "exit code 1: disk full"


def test_a_child_that_holds_the_pipe_keeps_nothing_waiting(directory):
    run = WineProcess(wrapped(directory, WITH_A_CHILD.format("poll"), "--quiet-success"))
    assert (run.wait(), record(directory)["status"]) == (0, "complete")


def test_stop_ends_the_job_and_its_descendants(directory):
    run = WineProcess(wrapped(directory, WITH_A_CHILD.format("wait")))
    assert run.hear() == "started"
    assert WineProcess([JOBLOCK_EXE, "stop", "job", "--store", directory]).wait() == 0
    assert (run.hear(), run.wait()) == (None, 124)
    assert "stopped by" in record(directory)["error"]
