"""The ending of a single_instance run is recorded as its process leaves."""

import pytest

from harness.files import record
from harness.fronts import SHELL
from windows.wine import PYTHON_EXE, STAGE, WineProcess, interrupted, python

CONTROL_C_EXIT = 0xC000013A


def leave(how, directory):
    return WineProcess([STAGE / "leaver.exe", how], env={"JOBLOCK_STORE": directory}).wait()


def ending(directory):
    return record(directory)["status"], record(directory).get("exit_code")


@pytest.mark.parametrize(("how", "code"), [("abort", 3), ("ExitProcess", 0xC0000409)])
def test_leaving_without_exit_is_a_failure(directory, how, code):
    leave(how, directory)
    assert ending(directory) == ("failed", code)


def test_ctrl_c_is_a_failure(directory):
    daemon = """
import joblock, sys, time
print(joblock.single_instance("job", store=sys.argv[1]))
while True:
    time.sleep(0.01)
"""
    assert interrupted(PYTHON_EXE, "-u", "-c", daemon, directory).stdout.split() == [
        str(CONTROL_C_EXIT)
    ]
    assert ending(directory) == ("failed", CONTROL_C_EXIT)
    assert record(directory)["error"] == "KeyboardInterrupt"


def test_a_thread_that_is_killed_inside_joblock_does_not_hang_the_exit(directory):
    for _ in range(5):
        assert leave("thread", directory) == 0
    assert SHELL.runs("job", store=directory)


def test_freeing_the_library_does_not_end_the_run(directory):
    script = """
import _ctypes, ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print(library.joblock_single_instance(b"job", None))
_ctypes.FreeLibrary(library._handle)
print("freed")
sys.exit(int(input()))
"""
    holder = python(script, STAGE / "joblock.dll", env={"JOBLOCK_STORE": directory})
    assert (holder.hear(), holder.hear()) == ("0", "freed")
    assert not SHELL.runs("job", store=directory)
    assert holder.finish(4) == 4
    assert ending(directory) == ("failed", 4)
