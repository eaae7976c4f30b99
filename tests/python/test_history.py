"""Past runs, their traces, and pauses."""

import dataclasses
import json
import math
from datetime import datetime, timedelta, timezone

import pytest

import joblock
from harness import fronts
from harness.files import plant


def log(store):
    return fronts.joblock("log", "job", "--store", store).stdout


def test_history_is_newest_first():
    assert joblock.history("job") == []
    with joblock.lock("job"):
        joblock.with_lock("job", pytest.fail)
    with pytest.raises(SystemExit), joblock.lock("job"):
        raise SystemExit(4)

    failed, complete = joblock.history("job")
    assert isinstance(failed, joblock.PastRun)
    assert (failed.run, failed.status, failed.exit_code, failed.skipped) == (2, "failed", 4, 0)
    assert (complete.run, complete.status, complete.skipped) == (1, "complete", 1)
    status = joblock.status("job")
    assert complete.started <= complete.finished <= failed.finished == status.finished
    assert (status.skipped, status.failing_since >= failed.started) == (1, True)


def test_an_exceptions_trace_is_the_runs_output(store):
    def pay(card):
        try:
            {}["account"]
        except KeyError as cause:
            raise RuntimeError("cannot pay") from cause

    with pytest.raises(RuntimeError), joblock.lock("job", store=store):
        pay(card=4111 * 2)
    trace = log(store)
    assert "in pay\n" in trace and "KeyError: 'account'" in trace and "8222" not in trace
    assert trace.endswith("RuntimeError: cannot pay\n")


def test_fail_keeps_an_exceptions_trace(directory):
    with joblock.lock("job") as run:
        try:
            int("many")
        except ValueError as error:
            run.fail(error)
    assert 'int("many")' in log(directory)


def test_an_uncaught_exceptions_trace_is_a_single_instances_output(script, directory):
    process = script("import joblock; joblock.single_instance('job'); [][0]")
    assert process.finish() == 1
    assert "script.py" in log(directory) and "IndexError" in log(directory)


@pytest.mark.parametrize(
    ("duration", "minutes"), [(None, 60), (300, 5), ("5m", 5), (timedelta(minutes=5), 5)]
)
def test_a_pause_says_why_and_until_when(duration, minutes):
    length = timedelta(minutes=minutes)
    earliest = datetime.now(timezone.utc) + length - timedelta(seconds=1)
    assert joblock.pause("job", duration=duration, reason="deploy") == []
    status = joblock.with_lock("job", pytest.fail, on_busy=lambda status: status)
    assert (status.paused, status.pause_reason, "@" in status.paused_by) == (True, "deploy", True)
    assert earliest <= status.paused_until <= datetime.now(timezone.utc) + length

    assert (joblock.resume("job"), joblock.resume("job")) == (True, False)
    assert joblock.with_lock("job", lambda: "ran") == "ran"


def test_a_pause_names_the_run_that_is_still_going_on():
    with joblock.lock("job"):
        (holder,) = joblock.pause("job", duration=math.inf)
    assert (holder.status, holder.run) == ("running", 1)
    assert (joblock.status("job").paused, joblock.status("job").paused_until) == (True, None)


def test_a_status_has_every_key_that_the_command_prints(directory):
    with joblock.lock("job", stalled_after=60, overdue_after=60) as run:
        run.fail("no disk")
    fronts.SHELL.hold("job", store=directory)
    joblock.pause("job", reason="deploy")
    printed = json.loads(fronts.joblock("status", "--json", "job", "--store", directory).stdout)
    status = dataclasses.asdict(joblock.status("job"))
    assert [key for key in printed if status.get(key) is None] == []


def test_odd_records_spoil_no_listing(directory):
    plant(directory, "ancient", "complete", started="0000-01-01T00:00:00Z")
    plant(directory, "newer", "complete", colour="green")
    assert [status.name for status in joblock.statuses()] == ["ancient", "newer"]
