"""`joblock run`: streams, exit codes, usage, and what a refused run says."""

import re
import signal

import pytest

from harness.files import record
from harness.fronts import SHELL, C, joblock
from harness.process import Process, run, until


@pytest.fixture
def store(directory):
    return directory


def test_arguments_and_streams_are_left_alone(wrap):
    script = 'read line; printf "[%s]" "$line" "$@"; echo warning >&2'
    job = wrap("sh", "-c", script, "-", "", "a b", "--wait", "--", "*")
    job.tell("input")
    result = job.result()
    assert (result.stdout, result.stderr) == ("[input][][a b][--wait][--][*]", "warning\n")


@pytest.mark.parametrize(
    ("command", "code", "error"),
    [
        (["sh", "-c", "exit 3"], 3, "exit code 3"),
        (["sh", "-c", "kill -9 $$"], 137, "killed by signal 9"),
        (["/dev/null"], 126, "cannot run /dev/null"),
        (["no-such-program"], 127, "cannot run no-such-program"),
    ],
)
def test_it_exits_as_the_job_did(wrap, directory, command, code, error):
    assert wrap(*command).wait() == code
    assert (record(directory)["status"], record(directory)["exit_code"]) == ("failed", code)
    assert error in record(directory)["error"]


def test_a_script_may_lock_itself_and_lack_a_shebang(scratch):
    script = scratch / "script"
    script.write_text("echo ran\n")
    script.chmod(0o755)
    assert joblock("run", "job", "--path", script, "--", script).stdout == "ran\n"


def test_the_job_inherits_signals_as_they_were(wrap):
    def unusual():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    for setup in (None, unusual):
        wrapped = wrap(*show, preexec_fn=setup).result()
        assert (wrapped.returncode, wrapped.stdout) == (0, run(show, preexec_fn=setup).stdout)


def test_a_scripts_own_descriptors_do_not_displace_the_lock(wrap, directory):
    closes = " ".join(f"{number}>/dev/null" for number in range(3, 10))
    wrapper = wrap("sh", "-c", f"exec {closes}; echo in script; read _")
    assert wrapper.entered()
    wrapper.kill_alone()
    assert not SHELL.runs("job", store=directory)


def test_a_file_size_limit_does_not_stop_the_job(wrap):
    assert wrap("echo", "ran", prefix=["prlimit", "--fsize=0"]).result().stdout == "ran\n"


def test_too_many_open_files_is_never_blamed_on_the_job(wrap):
    limits = [["prlimit", f"--nofile={count}"] for count in range(4, 12)]
    assert {wrap("true", prefix=limit).wait() for limit in limits} == {125, 0}


def test_a_closed_stream_stays_closed_for_the_job(wrap):
    closing = ["sh", "-c", 'exec "$@" <&- 2>&-', "-"]
    job = "for n in 0 1 2; do [ ! -e /proc/$$/fd/$n ] || echo $n; done"
    assert wrap("sh", "-c", job, prefix=closing).result().stdout == "1\n"


def test_busy_exits_zero_and_names_the_holder(wrap, directory):
    holder = C.hold("job", store=directory)
    result = wrap("echo", "ran").result()
    assert (result.returncode, result.stdout) == (0, "")
    assert re.search(rf"pid {holder.pid} on \S+, started \d+m?s ago", result.stderr)
    quiet = wrap("true", options=["-q", "-q", "-E", "9"]).result()
    assert (quiet.returncode, quiet.stderr) == (9, "")


def test_cron_gets_no_mail_until_the_holder_is_stalled(wrap, directory):
    def from_cron(limit):
        cron = ["env", "-i", "PATH=/usr/bin:/bin", "SHELL=/bin/sh", "HOME=/", "LOGNAME=root"]
        result = wrap("echo", "ran", options=["--stalled-after", limit], prefix=cron).result()
        return result.stdout + result.stderr

    holder = C.hold("job", store=directory)
    assert from_cron("1h") == ""
    assert f"pid {holder.pid}" in until(lambda: from_cron("1ms"))
    holder.finish()
    assert from_cron("1h") == "ran\n"

    assert Process(["flock", directory / "job.lock", "sh", "-c", "echo in flock; cat"]).entered()
    assert "holder unknown" in from_cron("1h")


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("run /var/lock/x -- echo", "--path"),
        ("run ./x -- echo", "--path"),
        ("run job --timeout 5 -- echo", "--time-limit"),
        ("run job --timeout=5 -- echo", "--time-limit"),
        ("run job --timeout -- echo", "--wait"),
        ("run job --time-limit 0 -- echo", "more than zero"),
        ("run job --wait 1,5h -- echo", "1.5h"),
        ("run job --ok-exit 1,x -- echo", "like 24 or 1,24"),
        ("run job --ok-exit 256 -- echo", "0 to 255"),
        ("run job -E 256 -- echo", "256"),
        ("run job --bogus -- echo", "--bogus"),
        ("run job echo", "-- <COMMAND>"),
        ("run job mysql://me:s3cret@db/x -- echo", "me:***@db"),
        ("", "Usage"),
    ],
)
def test_bad_usage(directory, line, hint):
    result = joblock(*line.split(), env={"JOBLOCK_STORE": directory})
    assert (result.returncode, result.stdout, list(directory.iterdir())) == (125, "", [])
    assert hint in result.stderr
