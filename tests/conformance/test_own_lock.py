"""A job that asks for the lock which its wrapper holds must not skip its work in silence."""

import pytest

from harness import stage
from harness.checks import assert_error
from harness.fronts import BUSY, ERROR, SHELL, C, await_server
from harness.process import run
from harness.scenes import assert_refused, await_waiting, wrapper

LIBRARY_WRAPPER = """
import joblock, subprocess, sys
with joblock.lock("job", store=sys.argv[1]):
    code = subprocess.run(sys.argv[2:]).returncode
sys.exit(code)
"""
THROUGH_A_SHELL = ["sh", "-c", '"$@"; exit', "-"]


def test_under_joblock_run(library, how, directory):
    result = library.attempt("job", how=how, store=directory, prefix=wrapper(directory))
    assert_error(result, "own wrapper", "--lend")
    status = SHELL.status("job", store=directory)
    assert (status["status"], status["exit_code"], status["skipped"]) == ("failed", ERROR, 0)


@pytest.mark.parametrize(
    ("between", "options"),
    [
        (THROUGH_A_SHELL, {}),
        ([*THROUGH_A_SHELL, "env", "-i"], {}),
        ([], {"fail_open": 1}),
        ([], {"wait": 0.2}),
        ([], {"record": 0}),
    ],
    ids=["shell", "no-environment", "fail_open", "wait", "unrecorded"],
)
def test_however_it_asks(store, between, options):
    result = C.attempt("job", store=store, prefix=[*wrapper(store), *between], **options)
    assert_error(result, "own wrapper")


@pytest.mark.parametrize("between", [[], ["env", "-i"]], ids=["directly", "no-environment"])
@pytest.mark.parametrize("flag", ["--no-record", "--shared"])
def test_under_a_wrapper_that_has_no_record(directory, flag, between):
    result = C.attempt("job", store=directory, prefix=[*wrapper(directory, flag), *between])
    assert_error(result, "own wrapper")


def test_by_another_name_for_the_same_file(directory):
    result = C.attempt("alias", path=directory / "job.lock", prefix=wrapper(directory))
    assert_error(result, "own wrapper")


def test_it_comes_before_too_soon(store):
    period = {"once_per": 60, "at": 1_700_000_000}
    result = C.attempt("job", store=store, prefix=wrapper(store, **period), **period)
    assert_error(result, "own wrapper")


@pytest.mark.parametrize("flags", [[], ["--close"]], ids=["inherited", "closed"])
def test_under_flock(library, directory, flags):
    flock = ["flock", "-n", *flags, directory / "job.lock", *THROUGH_A_SHELL]
    result = library.attempt("job", store=directory, prefix=flock, fail_open=1)
    assert_error(result, "own wrapper", "take flock off")


def test_a_wrapper_of_another_lock_is_no_reason(directory, scratch):
    C.hold("job", store=directory)
    for prefix in (wrapper(scratch / "elsewhere"), ["flock", scratch / "job.lock"]):
        assert_refused(C, "busy", store=directory, prefix=prefix)


def test_a_nested_command_is_busy_only_if_it_expects_that(store):
    nested = run([*wrapper(store), *wrapper(store), "echo", "ran"])
    assert (nested.returncode, nested.stdout) == (ERROR, "")
    assert "own wrapper" in nested.stderr
    guarded = run([*wrapper(store), *wrapper(store, "-E", BUSY), "echo", "ran"])
    assert (guarded.returncode, guarded.stdout) == (BUSY, "")


def test_a_librarys_child_is_busy(store):
    parent = [*stage.python(), "-c", LIBRARY_WRAPPER, store]
    assert_refused(C, "busy", store=store, prefix=parent)
    command = run([*parent, *wrapper(store), "echo", "ran"])
    assert (command.returncode, command.stdout) == (0, "")


def test_a_job_may_queue_its_successor(directory):
    in_the_background = ["sh", "-c", '"$@" & echo $!; read _; exit 0', "-"]
    job = C.start("job", store=directory, wait=60, prefix=[*wrapper(directory), *in_the_background])
    successor = int(job.hear())
    await_waiting(successor)
    assert job.finish() == 0
    assert (job.hear(), job.hear()) == (f"in {successor}", "done")
    assert [run["status"] for run in C.history("job", store=directory)] == ["complete"] * 2


def test_a_straggler_is_busy_under_a_later_run(store):
    later = ["sh", "-c", 'exec 9<&0; (read _ <&9; exec "$@") &', "-"]
    straggler = C.start("job", store=store, prefix=[*wrapper(store), *later])
    assert straggler.wait() == 0
    await_server(store)
    SHELL.hold("job", store=store)
    straggler.tell("go")
    assert straggler.hear() is None
    assert "refusal: busy" in straggler.errors


def test_held_asks_about_the_store_that_it_is_given(store, scratch):
    def held(*place):
        return run([*wrapper(store), stage.command(), "held", "job", *place]).returncode

    assert [held(), held("--store", store), held("--store", scratch / "elsewhere")] == [0, 0, 1]


def test_a_script_that_wraps_itself_stops_when_the_store_is_down(scratch):
    script = scratch / "job.sh"
    script.write_text('"$1" held job || exec "$1" run job --fail-open -- sh "$0" "$1"')
    result = run(["sh", script, stage.command()], env={"JOBLOCK_STORE": "/dev/null/locks"})
    assert result.returncode == ERROR
    assert "already running unlocked" in result.stderr
