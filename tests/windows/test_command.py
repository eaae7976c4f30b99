"""`joblock run`: what reaches the job, and what ends it."""

import json

import pytest

from harness.files import record
from harness.fronts import SHELL
from windows.wine import JOBLOCK_EXE, PYTHON_EXE, WineProcess, interrupted, python, spell

# The pipe that the test reads ends only when both of these processes have.
WITH_A_CHILD = """
import subprocess, sys
child = "print('started'); print(input())"
subprocess.Popen([sys.executable, "-u", "-c", child], stdin=sys.stdin, stdout=sys.stdout).{}()
"""


def wrapper(store, *flags):
    return [JOBLOCK_EXE, "run", "job", "--store", store, *flags, "--"]


def wrapped(store, script, *flags):
    return [*wrapper(store, *flags), PYTHON_EXE, "-u", "-c", script]


@pytest.mark.parametrize("code", [256, 259, 0xC0000005])
def test_all_32_bits_of_an_exit_code_survive(directory, code):
    job = wrapped(directory, f"import ctypes; ctypes.windll.kernel32.ExitProcess({code})")
    caller = python("import subprocess, sys; print(subprocess.call(sys.argv[1:]))", *job)
    assert caller.hear() == str(code)
    assert (record(directory)["status"], record(directory)["exit_code"]) == ("failed", code)


def test_arguments_arrive_intact(scratch):
    words = ["", "a b", 'say "x"', "end\\", 'q\\"', "%PATH%", "*", "a&b^", "--", "-q", "я😀"]
    job = wrapped(scratch / "a store", "import json, sys; print(json.dumps(sys.argv[1:]))")
    assert json.loads(WineProcess([*job, *words]).hear()) == words


def test_quotation_marks_stay_where_they_were_written(directory):
    show = """
import ctypes
command_line = ctypes.windll.kernel32.GetCommandLineW
command_line.restype = ctypes.c_wchar_p
print(command_line().splitlines()[-1])
"""
    rest = 'NAME="a b"  "x"'
    call = "import subprocess as s, sys; s.call(s.list2cmdline(sys.argv[2:]) + ' ' + sys.argv[1])"
    assert python(call, rest, *wrapped(directory, show)).hear() == f'" {rest}'


def test_an_argument_of_a_batch_file_is_not_a_command(directory, scratch):
    (scratch / "job.cmd").write_text("@echo %1\r\n")
    result = WineProcess([*wrapper(directory), scratch / "job.cmd", "a&hostname"]).result()
    assert result.stdout.splitlines() == ['"a&hostname"']


def test_a_program_that_is_not_found(directory):
    assert WineProcess([*wrapper(directory), "no-such-program"]).wait() == 127
    assert record(directory)["exit_code"] == 127


def test_the_time_limit_ends_the_job_and_its_descendants(directory):
    run = WineProcess(wrapped(directory, WITH_A_CHILD.format("wait"), "--time-limit", "5s"))
    assert (run.hear(), run.hear(), run.wait()) == ("started", None, 124)
    assert (record(directory)["status"], record(directory)["exit_code"]) == ("failed", 124)


def test_a_descendant_cannot_break_away(directory):
    script = """
import subprocess, sys
try:
    subprocess.call([sys.executable, "-c", ""], creationflags=subprocess.CREATE_BREAKAWAY_FROM_JOB)
except PermissionError:
    print("refused")
"""
    assert WineProcess(wrapped(directory, script)).hear() == "refused"


def test_the_job_and_its_descendants_die_with_a_killed_wrapper(directory):
    run = WineProcess(wrapped(directory, WITH_A_CHILD.format("wait")))
    assert run.hear() == "started"
    assert WineProcess(["taskkill", "/f", "/pid", record(directory)["pid"]]).wait() == 0
    assert run.hear() is None
    assert SHELL.status("job", store=directory)["status"] == "crashed"
    assert SHELL.runs("job", store=directory)


def test_a_straggler_lives_on_without_the_lock(directory):
    run = WineProcess(wrapped(directory, WITH_A_CHILD.format("poll")))
    assert (run.hear(), run.wait()) == ("started", 0)
    assert SHELL.runs("job", store=directory)
    assert run.ask("still here") == "still here"


def test_ctrl_c_is_for_the_job_to_handle(directory):
    job = f"""
import joblock, sys, time
try:
    print("started")
    while True:
        time.sleep(0.01)
except KeyboardInterrupt:
    print(joblock.status("job", store={spell(directory)!r}).status)
    sys.exit(7)
"""
    assert interrupted(*wrapped(directory, job)).stdout.split() == ["running", "7"]
    assert (record(directory)["status"], record(directory)["exit_code"]) == ("failed", 7)
