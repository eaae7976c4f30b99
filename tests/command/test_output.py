"""`--keep-output`, `--quiet-success` and `--ok-exit`."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.family import children
from harness.files import record
from harness.fronts import SHELL, joblock
from harness.process import is_alive, run, until

KEEP, QUIET = ["--keep-output"], ["--quiet-success"]
either_flag = pytest.mark.parametrize("flag", [KEEP, QUIET], ids=["keep", "quiet"])


@pytest.fixture
def store(directory):
    return directory


def piped(redirection):
    """A prefix that sends the wrapper's output elsewhere, and keeps its exit code."""
    return ["bash", "-c", f'"$@" {redirection}; exit $PIPESTATUS', "-"]


AS_UNDER_CRON = ["sh", "-c", 'exec "$@" 2>&1', "-"]


def test_both_streams_pass_through_as_they_come(wrap):
    wrapper = wrap("sh", "-c", "echo in job; read x; echo $x; printf warning >&2", options=KEEP)
    assert wrapper.entered()
    assert (wrapper.ask("input"), wrapper.wait(), wrapper.errors) == ("input", 0, "warning")


def test_without_the_flags_the_streams_are_the_callers(wrap):
    wrapper = wrap("readlink", "/proc/self/fd/1")
    assert wrapper.hear() == os.readlink(f"/proc/self/fd/{wrapper.popen.stdout.fileno()}")


@either_flag
@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("echo first >&2; echo No space left >&2; echo out; exit 1", "exit code 1: No space left"),
        ("echo out; exit 1", "exit code 1"),
        ("echo mysql://me:s3cret@db/x >&2; exit 2", "exit code 2: mysql://me:***@db/x"),
        ("printf 'half a li' >&2; kill -9 $$", "killed by signal 9: half a li"),
    ],
)
def test_the_error_ends_with_the_last_line_of_standard_error(wrap, store, flag, script, error):
    wrap("sh", "-c", script, options=flag).wait()
    assert record(store)["error"] == error


@pytest.mark.parametrize("prefix", [[], AS_UNDER_CRON], ids=["apart", "together"])
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["php", "-n", "-r", "throw new Exception('no rate');"], "Exception: no rate"),
        (
            [
                "php",
                "-n",
                "-dlog_errors=1",
                "-ddisplay_errors=0",
                "-r",
                "throw new Error('no rate');",
            ],
            "Error: no rate",
        ),
        ([sys.executable, "-c", "print('reading'); {}['rate']"], "KeyError: 'rate'"),
        (["tar", "cf", "/dev/null", "/no/such/file"], "No such file or directory"),
    ],
    ids=["php", "php-log", "python", "tar"],
)
def test_the_error_names_the_cause_and_not_what_follows_it(wrap, store, prefix, command, cause):
    wrap(*command, options=KEEP, prefix=prefix, env={"LC_ALL": "C"}).wait()
    assert cause in record(store)["error"]


@either_flag
def test_the_end_of_the_output_is_kept(wrap, store, flag):
    assert wrap("seq", "100000", options=flag).result().returncode == 0
    assert joblock("log", "job", "--store", store).stdout == run(["seq", "100000"]).stdout[-65536:]


def test_so_is_the_output_of_a_job_whose_reader_has_stopped(wrap, store):
    wrap("sh", "-c", "head -c100000 /dev/zero; echo last", options=KEEP)
    assert until(lambda: joblock("log", "job", "--store", store).stdout).endswith("\0last\n")


def test_a_quiet_success_prints_nothing(wrap):
    result = wrap(
        "sh", "-c", "seq 100000; echo warning >&2", options=QUIET, prefix=AS_UNDER_CRON
    ).result()
    assert (result.returncode, result.stdout) == (0, "")


def test_a_quiet_success_still_writes_a_redirected_output(wrap, scratch):
    job = ["sh", "-c", "echo rows; echo warning >&2"]
    result = wrap(*job, options=QUIET, prefix=piped(f">{scratch}/dump")).result()
    assert (result.returncode, result.stderr, (scratch / "dump").read_text()) == (0, "", "rows\n")


@either_flag
def test_streams_that_are_one_file_keep_their_order(wrap, store, flag):
    job = ["sh", "-c", "for i in $(seq 500); do echo step $i; echo note $i >&2; done; exit 1"]
    plain = run([*AS_UNDER_CRON, *job]).stdout
    assert wrap(*job, options=flag, prefix=AS_UNDER_CRON).result().stdout == plain
    assert joblock("log", "job", "--store", store).stdout == plain


@pytest.mark.root
@either_flag
def test_a_job_that_changes_user_can_open_its_streams_by_name(wrap, flag):
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    script = "echo out >/dev/stdout; echo why >/dev/stderr; exit 3"
    result = wrap(*nobody, "sh", "-ec", script, options=flag).result()
    assert (result.returncode, result.stdout, result.stderr) == (3, "out\n", "why\n")


def test_a_quiet_failure_prints_everything(wrap):
    result = wrap("sh", "-c", "seq 100000; echo why >&2; exit 3", options=QUIET).result()
    assert (result.returncode, result.stderr) == (3, "why\n")
    assert result.stdout == run(["seq", "100000"]).stdout


def test_our_own_message_follows_the_output(wrap):
    options = [*QUIET, "--time-limit=1s"]
    result = wrap("sh", "-c", "echo stuck >&2; sleep 600", options=options).result()
    assert result.stderr == 'stuck\njoblock: "job" reached its time limit of 1s\n'


def test_with_no_room_to_hold_output_its_end_is_printed(wrap):
    job = ["sh", "-c", "seq 100000; exit 1"]
    result = wrap(*job, options=QUIET, prefix=AS_UNDER_CRON, env={"TMPDIR": "/gone"}).result()
    everything = run(["seq", "100000"]).stdout
    left_out = len(everything) - 65536
    assert result.stdout == f"\njoblock: {left_out} bytes left out\n{everything[left_out:]}"


@either_flag
def test_binary_data_is_not_changed(wrap, scratch, flag):
    (scratch / "data").write_bytes(data := os.urandom(300_000))
    wrapper = wrap("sh", "-c", 'cat "$0"; exit 1', scratch / "data", options=flag)
    assert wrapper.popen.stdout.readall() == data


@either_flag
def test_a_flood_takes_no_memory(wrap, flag):
    peak = "grep VmHWM /proc/$PPID/status | tr -dc 0-9 >&3; echo >&3"
    script = f"{peak}; head -c 200M /dev/zero; {peak}; exit 1"
    result = wrap("sh", "-c", script, options=flag, prefix=piped("3>&2 2>&1 | wc -c")).result()
    before, after = map(int, result.stderr.split())
    assert after - before < 4096
    assert int(result.stdout) == 200 << 20 if flag == KEEP else int(result.stdout) < 33 << 20


@either_flag
def test_a_child_that_holds_the_pipe_keeps_nothing_waiting_and_is_not_harmed(wrap, store, flag):
    child = "read _ <&9; echo late; echo later; echo done >&8"
    script = f"exec 9<&0; ({child}) & exit"
    wrapper = wrap(
        "sh", "-c", script, options=flag, prefix=["sh", "-c", 'exec "$@" 8>&1 2>&1', "-"]
    )
    assert wrapper.wait() == 0
    assert SHELL.runs("job", store=store)
    wrapper.tell("go")
    heard = set(iter(wrapper.hear, None))
    assert heard == ({"late", "later", "done"} if flag == KEEP else {"done"})


@either_flag
def test_the_job_and_its_output_outlive_a_killed_wrapper(wrap, store, flag):
    wrapper = wrap(
        "sh", "-c", "echo first; read _; echo second; read _", options=flag, prefix=AS_UNDER_CRON
    )
    if flag == KEEP:
        assert wrapper.hear() == "first"
    else:
        until(lambda: any(b"first" in held for held in unnamed_files(wrapper.pid)))
    (helper,) = until(lambda: children(wrapper.pid, named="job-output"))
    wrapper.kill_alone()
    if flag == QUIET:
        assert wrapper.hear() == "first"
    assert wrapper.ask("go") == "second"
    assert not SHELL.runs("job", store=store)
    wrapper.finish()
    until(lambda: not is_alive(helper))


def unnamed_files(pid):
    links = Path(f"/proc/{pid}/fd").iterdir()
    with contextlib.suppress(FileNotFoundError):
        return [link.read_bytes() for link in links if os.readlink(link).endswith("(deleted)")]
    return []


def test_a_reader_that_leaves_is_felt_by_the_job(wrap):
    result = wrap("yes", options=KEEP, prefix=piped("| head -1")).result()
    assert (result.returncode, result.stdout) == (128 + signal.SIGPIPE, "y\n")


@either_flag
def test_output_that_its_reader_never_took_is_not_a_success(wrap, store, flag):
    wrapper = wrap("sh", "-c", "read _; echo the report", options=flag)
    wrapper.popen.stdout.close()
    assert wrapper.finish("go") == 125
    assert "cannot write the job's output: Broken pipe" in record(store)["error"]


@pytest.mark.slow
def test_a_reader_that_stops_delays_no_limit(wrap, store):
    wrapper = wrap("sh", "-c", "echo why >&2; yes", options=[*KEEP, "--time-limit=1s"])
    assert wrapper.wait() == 124
    assert record(store)["error"].endswith("time limit of 1s: why")


def waiting_for_its_reader(wrap, store, *options):
    """Its job has exited with 0. One pipeful is on its way to us, and the wrapper has the rest."""
    wrapper = wrap("head", "-c100000", "/dev/zero", options=[*KEEP, *options])
    job = until(lambda: SHELL.status("job", store=store).get("job_pid"))
    until(lambda: not is_alive(job))
    with pytest.raises(subprocess.TimeoutExpired):
        wrapper.popen.wait(0.5)
    return wrapper


def test_a_run_is_complete_only_when_a_slow_reader_has_all_its_output(wrap, store):
    wrapper = waiting_for_its_reader(wrap, store)
    assert record(store)["status"] == "running"
    assert (len(wrapper.popen.stdout.readall()), wrapper.wait()) == (100000, 0)
    assert record(store)["status"] == "complete"


def test_a_reader_that_leaves_after_the_job_has_exited_fails_the_run(wrap, store):
    wrapper = waiting_for_its_reader(wrap, store)
    wrapper.popen.stdout.close()
    assert wrapper.wait() == 125
    assert "cannot write the job's output: Broken pipe" in record(store)["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "code", "error"),
    [
        (lambda wrapper, store: None, 124, "time limit"),
        (lambda wrapper, store: wrapper.popen.terminate(), 143, "signal 15"),
        (lambda wrapper, store: joblock("stop", "job", "--store", store), 124, "stopped by"),
    ],
    ids=["limit", "signal", "stop"],
)
def test_the_wait_for_a_reader_can_be_ended(wrap, store, end, code, error):
    limit = 4 if error == "time limit" else 60
    wrapper = waiting_for_its_reader(wrap, store, f"--time-limit={limit}")
    end(wrapper, store)
    assert wrapper.wait() == code
    assert error in record(store)["error"]


def test_a_stream_that_does_not_block_loses_nothing(wrap):
    spawn = {"preexec_fn": lambda: os.set_blocking(1, False)}
    assert len(wrap("head", "-c5M", "/dev/zero", options=KEEP, **spawn).result().stdout) == 5 << 20


def test_output_that_cannot_be_written_is_not_a_success(wrap, store):
    result = wrap("seq", "100000", options=KEEP, prefix=piped(">/dev/full")).result()
    assert result.returncode == 125 and "No space left" in result.stderr
    assert "cannot write the job's output" in record(store)["error"]


def test_closed_streams_do_no_harm(wrap, store):
    script = "echo out; echo why >&2; exit 3"
    assert wrap("sh", "-c", script, options=KEEP, prefix=piped("<&- >&- 2>&-")).wait() == 3
    assert record(store)["error"] == "exit code 3: why"


@pytest.mark.parametrize("codes", [["24"], ["1,24"], [" 1, 24"], ["24", "1"]])
def test_an_ok_exit_is_a_success(wrap, store, codes):
    options = [*QUIET, *(f"--ok-exit={some}" for some in codes)]
    result = wrap("sh", "-c", "echo vanished >&2; exit 24", options=options).result()
    assert (result.returncode, result.stderr, record(store)["status"]) == (0, "", "complete")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["sh", "-c", "exit 23"], 23),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-program"], 127),
        (["sh", "-c", "trap 'exit 24' TERM; sleep 600 & wait"], 124),
    ],
)
def test_it_forgives_only_the_jobs_own_exit(wrap, store, command, code):
    assert wrap(*command, options=["--ok-exit=24,124,127,137", "--time-limit=2s"]).wait() == code
    assert record(store)["status"] == "failed"
