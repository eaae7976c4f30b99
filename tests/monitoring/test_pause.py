"""`joblock pause` and `joblock resume`."""

import collections
import os
import re
import signal
from datetime import datetime, timedelta, timezone

import pytest

from harness import stage
from harness.fronts import SHELL, C, joblock, names_holder
from harness.process import Process, until
from harness.system import NOBODY, as_user


def start_pause(store, *flags):
    return Process([stage.command(), "pause", *flags, "--store", store])


def time_left(store):
    end = SHELL.status("job", store=store)["paused_until"].replace("Z", "+00:00")
    return datetime.fromisoformat(end) - datetime.now(timezone.utc)


def test_pause_and_resume(store):
    assert C.runs("job", store=store)
    paused = joblock("pause", "job", "--reason", "release 42", "--store", store)
    assert (paused.returncode, paused.stderr) == (0, "")
    assert timedelta(minutes=55) < time_left(store) <= timedelta(hours=1)
    assert (C.runs("job", store=store), C.runs("other", store=store)) == (False, True)

    status = SHELL.status("job", store=store)
    line = f"job: paused by {status['paused_by']} until {status['paused_until']} (release 42)\n"
    table = joblock("status", "--store", store).stdout
    assert "  paused  " in table and f"\n\n{line}" in table

    resumed = joblock("resume", "job", "--store", store)
    assert (resumed.returncode, C.runs("job", store=store)) == (0, True)
    assert resumed.stderr == 'joblock: "job": a pause refused 1 run, and none has started since\n'
    assert '"job" was not paused' in joblock("resume", "job", "--store", store).stderr


def test_a_pause_ends_by_itself_unless_it_is_endless(ask, directory):
    ask("pause", "job", "--for", "0.3")
    assert C.runs("job", store=directory, wait=60)
    ask("pause", "job", "--for", "inf")
    assert not C.runs("job", store=directory)
    assert "until it is resumed" in ask("status").stdout


def test_only_resume_all_ends_a_pause_of_all(ask, directory):
    assert ask("pause", "--all").returncode == 0
    assert "use joblock resume --all" in ask("resume", "job").stderr
    assert not C.runs("job", store=directory)
    assert ask("resume", "--all").returncode == 0
    assert C.runs("job", store=directory)


def test_a_pause_silences_no_alert(ask, fleet):
    ask("pause", "--all")
    result = ask("check", "backup")
    assert (result.returncode, "(disk offline) and is paused" in result.stdout) == (2, True)
    assert 'joblock_paused{name="backup"} 1\n' in ask("metrics").stdout


def test_a_mistyped_name_is_pointed_out(ask, fleet):
    result = ask("pause", "bakup", "import")
    assert (result.returncode, 'did you mean "backup"?' in result.stderr) == (0, True)


@pytest.mark.parametrize("line", ["pause", "resume", "pause job --all", "pause job --for 1M"])
def test_bad_usage_pauses_nothing(ask, directory, line):
    assert (ask(*line.split()).returncode, list(directory.iterdir())) == (125, [])


@pytest.mark.parametrize("jobs", ["job", "--all"])
def test_waiting_for_the_present_runs(store, jobs):
    first, second = (SHELL.hold("job", store=store, slots=2) for _ in range(2))
    pausing = start_pause(store, jobs, "-w", "inf")
    until(lambda: all(names_holder(pausing.errors, each.pid) for each in (first, second)))
    assert first.finish() == 0
    impatient = start_pause(store, jobs, "-w", "0.3")
    assert (impatient.wait(), "still running" in impatient.errors) == (124, True)
    assert pausing.popen.poll() is None
    assert (second.finish(), pausing.wait(), C.runs("job", store=store)) == (0, 0, False)


def test_waiting_for_a_run_that_keeps_no_record(ask, directory):
    SHELL.hold("job", store=directory, shared=True)
    assert [ask("pause", jobs, "-w", "0").returncode for jobs in ("job", "--all")] == [124, 124]


def test_a_run_that_cannot_be_seen_is_not_taken_for_ended(ask, directory):
    C.hold("job", store=directory)
    (directory / "job.lock").unlink()
    assert ask("pause", "--all", "-w", "0").returncode in (124, 125)
    assert ask("pause", "job", "-w", "0").returncode == 124


@pytest.mark.root
@pytest.mark.parametrize("jobs", ["job", "--all"])
def test_a_pause_that_would_be_ignored_is_an_error(ask, directory, jobs):
    directory.chmod(0o1777)
    assert C.runs("job", store=directory)
    result = ask("pause", jobs, **as_user(NOBODY))
    assert (result.returncode, C.runs("job", store=directory)) == (125, True), result


def test_a_pause_outlasts_its_own_wait(directory):
    holder = C.hold("job", store=directory)
    pausing = start_pause(directory, "job", "--for", "1h", "-w", "inf")
    until(lambda: pausing.errors)
    first_end = SHELL.status("job", store=directory)["paused_until"]
    assert (holder.finish(), pausing.wait()) == (0, 0)
    assert SHELL.status("job", store=directory)["paused_until"] > first_end


def test_a_run_that_was_waiting_does_not_slip_past(store):
    holder = C.hold("job", store=store)
    waiter = SHELL.start("job", store=store, wait="inf")
    assert start_pause(store, "job").wait() == 0
    assert holder.finish() == 0
    assert not C.runs("job", store=store, wait=0.5)
    assert SHELL.status("job", store=store)["run"] == 1
    assert joblock("resume", "job", "--store", store).returncode == 0
    assert waiter.entered()


@pytest.mark.parametrize("jobs", ["job", "--all"])
def test_a_starting_run_is_either_refused_or_named(scratch, jobs):
    """The run is frozen after each of its system calls on the store in turn, and paused there."""
    trace = scratch / "trace"

    def start(store, *flags):
        store.mkdir()
        return C.start("job", store=store, prefix=["strace", "-y", "-o", trace, *flags])

    rehearsal = start(scratch / "rehearsal")
    assert rehearsal.entered()
    calls, steps = collections.Counter(), []
    for call, rest in re.findall(r"^(\w+)\((.*)", trace.read_text(), re.MULTILINE):
        calls[call] += 1
        if "rehearsal" in rest and call != "execve":
            steps.append((call, calls[call]))
    rehearsal.finish()

    outcomes = set()
    for call, number in steps:
        trace.write_text("")
        store = scratch / f"{call}{number}"
        run = start(store, "-e", f"inject={call}:signal=STOP:when={number}")
        until(lambda: "stopped by SIGSTOP" in trace.read_text())
        paused = start_pause(store, jobs).result()
        os.killpg(run.pid, signal.SIGCONT)
        assert paused.returncode == 0, (call, number, paused)
        started = run.entered()
        assert not started or "is still running" in paused.stderr, (call, number)
        outcomes.add(started)
        run.close()
    assert outcomes == {True, False}
