"""The flags and variables that tie `joblock run` to the core's rules."""

import os
import signal
import sys

import pytest

from harness import stage
from harness.fronts import ERROR, SHELL, joblock
from harness.marks import in_a_directory
from harness.process import Process, is_alive, until

ON_A_TERMINAL = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]


@in_a_directory
def test_once_per_at_and_retry_failed(wrap):
    def ran(at, *flags, code=0):
        options = ["--once-per=1d", f"--at={at}", *flags]
        job = wrap("sh", "-c", f"echo ran; exit {code}", options=options, env={"TZ": "UTC"})
        return job.result().stdout == "ran\n"

    assert ran("2020-01-01T10:00:00Z", code=1)
    assert not ran("2020-01-01T23:00:00Z")
    assert ran("1577919600", "--retry-failed")
    assert not ran("1577919600", "--retry-failed")
    assert ran("2020-01-02T00:00:00Z")


@in_a_directory
@pytest.mark.parametrize("refusal", ["too soon", "paused"])
def test_a_planned_refusal_is_told_only_on_a_terminal(wrap, store, refusal):
    options = ["--once-per=@yearly"]
    if refusal == "paused":
        assert joblock("pause", "job", "--store", store).returncode == 0
    else:
        assert wrap("true", options=options).wait() == 0
    for flags, code in [([], 0), (["-E", "9"], 9)]:
        result = wrap("echo", "ran", options=[*options, *flags]).result()
        assert (result.returncode, result.stdout, result.stderr) == (code, "", "")
    assert '"job"' in wrap("true", options=options, prefix=ON_A_TERMINAL).hear()
    assert wrap("true", options=[*options, "-q"], prefix=ON_A_TERMINAL).hear() is None


def test_the_jobs_variables_and_pid(wrap, store):
    job = ["sh", "-c", "echo $JOBLOCK_NAME $JOBLOCK_SLOT ${JOBLOCK_RUN-none} $$; read _"]
    first = wrap(*job, options=["--slots=2"]).hear().split()
    second = wrap(*job, options=["--slots=2"]).hear().split()
    assert (first[:3], second[:3]) == (["job", "1", "1"], ["job", "2", "1"])
    assert until(lambda: SHELL.status("job#2", store=store).get("job_pid")) == int(second[3])


@in_a_directory
@pytest.mark.parametrize("flag", ["--no-record", "--shared"])
def test_an_unrecorded_run_has_no_number_even_inside_another(wrap, store, flag):
    job = wrap("sh", "-c", "echo ${JOBLOCK_RUN-none}", options=[flag], env={"JOBLOCK_RUN": 7})
    assert (job.hear(), job.wait()) == ("none", 0)
    assert (store / "job.lock").read_bytes() == b""


def test_a_daemon_that_stays_up_turns_healthy(wrap, store):
    assert wrap("false", options=["--healthy-after=1h"]).wait() == 1
    daemon = wrap("cat", options=["--healthy-after=0.1"])
    status = until(lambda: "last_success" in (now := SHELL.status("job", store=store)) and now)
    assert (status["status"], status["pid"], status["alerts"]) == ("running", daemon.pid, [])


def test_held(wrap, store):
    ask = '"$0" held job --store "$1"; echo $?; "$0" held other --store "$1"; echo $?'
    later = '(read _ <&9; "$0" held job --store "$1"; echo $?) &'
    wrapper = wrap("sh", "-c", f"exec 9<&0; {ask}; {later}", stage.command(), store)
    assert (wrapper.hear(), wrapper.hear(), wrapper.wait()) == ("0", "1", 0)
    SHELL.hold("job", store=store)
    assert wrapper.ask("the run is over") == "1"
    assert joblock("held", "job", "--store", store).returncode == 1


@in_a_directory
def test_a_script_can_put_itself_under_its_lock(scratch, store):
    script = scratch / "script"
    script.write_text('joblock held job || exec joblock run job -- "$0"\necho run $JOBLOCK_RUN\n')
    script.chmod(0o755)
    environment = {"JOBLOCK_STORE": store, "PATH": f"{stage.command().parent}:/usr/bin:/bin"}
    assert Process(["sh", script], env=environment).result().stdout == "run 1\n"


def nested(store, *flags):
    return [stage.command(), "run", "job", "--store", store, *flags, "--"]


def test_a_job_that_asks_for_its_own_lock(wrap, store):
    result = wrap(*nested(store, "--fail-open"), "echo", "ran").result()
    assert (result.returncode, result.stdout) == (ERROR, "") and "--lend" in result.stderr
    assert wrap(*nested(store, "-E", "0"), "echo", "ran").wait() == 0

    result = wrap(*nested(store), "sh", "-c", "echo $JOBLOCK_RUN", options=["--lend"]).result()
    assert (result.returncode, result.stdout, result.stderr) == (0, "3\n", "")


@pytest.fixture
def lent(wrap, store, scratch):
    """Starts a run whose job has exited 0, leaving a borrower that exits as its input says."""

    def start(*flags):
        os.mkfifo(scratch / "borrowed")
        work = ["sh", "-c", 'echo $$; echo >"$0"; read code; exit $code', scratch / "borrowed"]
        script = 'exec 9<&0; "$@" <&9 & read _ <"$0"; echo $$'
        job = ["sh", "-c", script, scratch / "borrowed", *nested(store), *work]
        wrapper = wrap(*job, options=["--lend", *flags])
        borrower, shell = wrapper.hear(), wrapper.hear()
        until(lambda: not is_alive(shell))
        assert not SHELL.runs("job", store=store, wait=0.2)
        return wrapper, borrower

    return start


@pytest.mark.parametrize(("code", "state"), [(0, "complete"), (3, "failed")])
def test_a_run_lasts_until_its_borrower_has_released(lent, store, code, state):
    wrapper, _ = lent()
    assert wrapper.finish(str(code)) == 0
    assert SHELL.status("job", store=store)["status"] == state


def test_term_ends_a_borrower(lent, store):
    wrapper, borrower = lent()
    os.kill(wrapper.pid, signal.SIGTERM)
    wrapper.wait()
    assert not is_alive(borrower)
    assert SHELL.status("job", store=store)["status"] == "failed"


@in_a_directory
def test_a_borrowers_message_outranks_the_jobs_exit_code(wrap, store):
    program = "import joblock; joblock.with_lock('job', lambda: 1 / 0)"
    job = [*stage.python(), "-c", program]
    assert wrap(*job, options=["--lend"], env={"JOBLOCK_STORE": store}).wait() == 1
    assert "ZeroDivisionError" in SHELL.status("job", store=store)["error"]


@in_a_directory
def test_a_capital_m_is_refused(wrap):
    limits = ["stalled-after", "overdue-after", "healthy-after", "time-limit", "kill-after"]
    for flag in ["wait", *limits]:
        refused = wrap("true", options=[f"--{flag}=1M"]).result()
        assert refused.returncode == ERROR and "month" in refused.stderr, flag
