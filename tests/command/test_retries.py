"""`joblock run --retries` and `--per-host`."""

import os
import signal

import pytest

from harness import stage
from harness.fronts import SHELL, C, joblock
from harness.process import Process, until

# It counts its tries in a file, and succeeds from the one that it is given.
FLAKY = 'echo >>tries; n=$(wc -l <tries); echo "try $n" >&2; [ $n -ge "$0" ] || exit 3'


@pytest.fixture
def start(store, scratch):
    def start(*flags, line=FLAKY, good_try=99):
        words = [stage.command(), "run", "job", "--store", store, "--retry-delay", "0", *flags]
        return Process([*words, "--", "sh", "-c", line, good_try], cwd=scratch)

    return start


def tries(scratch):
    return len((scratch / "tries").read_text()) if (scratch / "tries").exists() else 0


def test_a_later_success_is_one_complete_run(start, store, scratch):
    flags = ["--retries", 5, "--once-per", "1d", "--quiet-success", "--on-alert", "echo told"]
    result = start(*flags, good_try=3).result()
    assert (result.returncode, result.stderr, tries(scratch)) == (0, "", 3)
    assert [run["status"] for run in SHELL.history("job", store=store)] == ["complete"]


def test_the_last_failure_is_one_failed_run_with_all_the_output(start, store):
    result = start("--retries", 2, "--keep-output", "--on-alert", "echo told").result()
    assert (result.returncode, result.stderr) == (3, "try 1\ntry 2\ntry 3\ntold\n")
    assert joblock("log", "job", "--store", store).stdout == "try 1\ntry 2\ntry 3\n"
    assert SHELL.status("job", store=store)["failures"] == 1


@pytest.mark.parametrize(
    ("line", "flags", "code"),
    [
        ("kill $$", [], 143),
        ("exit 137", [], 137),
        ("exit 24", ["--ok-exit", 24], 0),
        ("exec sleep 60", ["--time-limit", 0.5], 124),
        ("exit 3", ["--time-limit", 60, "--retry-delay", 60], 3),
    ],
)
def test_what_is_not_tried_again(start, scratch, line, flags, code):
    wrapper = start("--retries", 3, *flags, line=f"echo >>tries; {line}")
    assert (wrapper.wait(), tries(scratch)) == (code, 1)


def test_the_time_limit_covers_all_the_tries(start, scratch):
    wrapper = start("--retries", 1000, "--time-limit", 1, line="echo >>tries; sleep 0.3; exit 3")
    assert wrapper.wait() in (3, 124) and tries(scratch) <= 4


@pytest.mark.parametrize(("how", "code"), [("signal", 3), ("stop", 124)])
def test_the_delay_keeps_the_lock_and_can_be_ended(start, store, scratch, how, code):
    wrapper = start("--retries", 1, "--retry-delay", "1h")
    pid = until(lambda: SHELL.status("job", store=store).get("job_pid"))
    until(lambda: not os.path.exists(f"/proc/{pid}"))
    assert not C.runs("job", store=store)
    if how == "signal":
        os.kill(wrapper.pid, signal.SIGTERM)
    else:
        assert joblock("stop", "job", "--store", store).returncode == 0
    assert (wrapper.wait(), tries(scratch)) == (code, 1)
    assert SHELL.status("job", store=store)["status"] == "failed"


def test_each_try_can_borrow_the_lock(start, store, scratch):
    line = f"""{stage.command()} run job --store '{store}' -- sh -c '{FLAKY}' 2; exit 0"""
    assert (start("--retries", 3, "--lend", line=line).wait(), tries(scratch)) == (0, 2)
    assert SHELL.status("job", store=store)["status"] == "complete"


@pytest.mark.parametrize("flags", [[], ["--keep-output"]], ids=["plain", "kept"])
@pytest.mark.parametrize(
    ("redirection", "first", "code"),
    [
        (">out", "echo half", 3),
        (">out", ":", 0),
        (">>out", "echo x", 0),
        (">out 2>&1", "echo x", 0),
    ],
)
def test_no_try_is_added_to_half_a_dump(store, scratch, flags, redirection, first, code):
    words = [stage.command(), "run", "job", "--store", store, "--retries=1", "--retry-delay=0"]
    job = ["sh", "-c", f"{first}; {FLAKY}", 2]
    line = ["sh", "-c", f'exec "$@" {redirection}', "-", *words, *flags, "--", *job]
    result = Process(line, cwd=scratch).result()
    assert (result.returncode, tries(scratch)) == (code, 1 if code else 2)
    assert ("not trying again" in result.stderr) == bool(code)


def test_a_borrower_that_has_done_its_periods_work_does_not_do_it_again(start, store, scratch):
    period = "--once-per 1d --at 1700000000"
    pay = f"{stage.command()} run job --store '{store}' {period} -- echo paid"
    wrapper = start("--retries", 3, "--lend", *period.split(), line=f"{pay}; sh -c '{FLAKY}' 2")
    result = wrapper.result()
    assert (result.returncode, result.stdout.count("paid"), tries(scratch)) == (0, 1, 2)


def test_per_host_gives_each_host_a_job_of_its_own(start, store):
    C.hold("job", store=store)
    result = start("--per-host", line='echo "$JOBLOCK_NAME"').result()
    name = f"job@{os.uname().nodename}"
    assert (result.stdout, SHELL.status(name, store=store)["status"]) == (f"{name}\n", "complete")
