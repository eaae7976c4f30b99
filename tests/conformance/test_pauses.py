"""A pause keeps new runs from starting, and names the runs that it was too late for."""

import json
import os
import signal
from datetime import datetime

import pytest

from harness.checks import assert_error
from harness.fronts import FRONTS, C, await_server, joblock
from harness.scenes import Trace, assert_refused

PERIOD = {"once_per": 60, "at": 1_700_000_000}


def pause(library, store, **options):
    """The runs that are under way."""
    result = library.attempt("job", how="pause", store=store, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def resume(library, store):
    return json.loads(library.attempt("job", how="resume", store=store).stdout)


def seconds_between(earlier, later):
    earlier, later = (datetime.fromisoformat(it.replace("Z", "+00:00")) for it in (earlier, later))
    return (later - earlier).total_seconds()


def test_every_library_pauses_and_resumes(library, directory):
    holder = C.hold("job", store=directory)
    (running,) = pause(library, directory, reason="deploy 7")
    assert (running["pid"], running["pause_reason"]) == (holder.pid, "deploy 7")
    assert 3599 < seconds_between(running["started"], running["paused_until"]) < 3900
    assert library.status("job", store=directory) == C.status("job", store=directory)
    assert (holder.ask("held"), holder.finish()) == ("true", 0)

    for how in ("with_lock", "handle", "single_instance"):
        assert_refused(library, "paused", how=how, store=directory)
    assert (resume(library, directory), resume(library, directory)) == (True, False)
    assert library.runs("job", store=directory)


def test_it_refuses_every_kind_of_run_of_a_job_that_never_ran(store):
    assert pause(C, store) == []
    for front in FRONTS:
        assert_refused(front, "paused", store=store, fail_open=1)
    for options in ({"slots": 3}, {"record": 0}, PERIOD):
        assert_refused(C, "paused", store=store, **options)
    assert C.runs("another", store=store)
    assert C.status("job", store=store)["status"] == "never"
    assert resume(C, store)
    assert C.runs("job", store=store, **PERIOD)


def test_it_comes_before_too_soon_and_busy(store):
    C.hold("job", store=store, **PERIOD)
    pause(C, store)
    assert_refused(C, "paused", store=store, **PERIOD)
    assert_refused(C, "paused", store=store)
    assert C.status("job", store=store)["skipped"] == 0


def test_it_changes_no_record_and_silences_no_alert(store):
    C.hold("job", store=store).kill()
    await_server(store)
    before = C.status("job", store=store)
    pause(C, store)
    assert not C.runs("job", store=store)
    during = C.status("job", store=store)
    assert during.pop("held_back") == 1
    assert {key: value for key, value in during.items() if not key.startswith("pause")} == before


def test_it_ends_by_itself(store):
    pause(C, store, **{"for": 0.3})
    assert C.runs("job", store=store, wait=60)
    assert "paused_until" not in C.status("job", store=store)
    assert not resume(C, store)


def test_one_with_no_end(library, directory):
    pause(library, directory, **{"for": "inf"})
    status = library.status("job", store=directory)
    assert (status["paused"], "paused_until" in status) == (True, False)
    assert_refused(library, "paused", store=directory, wait=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"for": 0}, "longer than zero"), ({"reason": "x" * 501}, "too long")],
    ids=["length", "reason"],
)
def test_a_bad_pause(library, directory, options, cause):
    assert_error(library.attempt("job", how="pause", store=directory, **options), cause)
    assert library.runs("job", store=directory)


def test_a_run_that_was_already_waiting_waits_for_the_resume(store):
    holder = C.hold("job", store=store)
    waiter = C.start("job", store=store, wait="inf")
    assert not C.runs("job", store=store, wait=0.2)
    pause(C, store)
    holder.finish()
    assert_refused(C, "paused", store=store, wait=0.5)
    assert C.status("job", store=store)["run"] == 1
    resume(C, store)
    assert waiter.entered()


def test_it_names_the_run_in_each_slot(store):
    holders = [C.hold("job", store=store, slots=3) for _ in range(3)]
    holders.pop(0).finish()
    assert [run["pid"] for run in pause(C, store)] == [holder.pid for holder in holders]


@pytest.mark.parametrize("is_third_recorded", [0, 1])
def test_a_slot_with_no_record_is_named_and_hides_no_other(store, is_third_recorded):
    first, _ = (C.hold("job", store=store, slots=3, record=0) for _ in range(2))
    C.hold("job", store=store, slots=3, record=is_third_recorded)
    C.hold("job#4", store=store)
    first.finish()
    assert [run["name"] for run in pause(C, store)] == ["job#2", "job#3"]
    assert joblock("pause", "job", "--store", store, "-w", 0.1).returncode == 124


def test_a_run_that_starts_while_it_is_being_written_is_named(directory, scratch):
    trace = Trace.stopping(scratch / "trace", directory / "job.lock.pause", "flock")
    pauser = C.start("job", how="pause", store=directory, prefix=trace.prefix)
    trace.await_stop()
    holder = C.hold("job", store=directory)
    os.killpg(pauser.pid, signal.SIGCONT)
    assert f'"pid":{holder.pid},' in pauser.result().stdout


@pytest.mark.parametrize("slot", [1, 2])
@pytest.mark.parametrize("has_run", [False, True], ids=["new", "old"])
@pytest.mark.parametrize("step", ["flock", "pread64", "pwrite64"])
def test_a_run_that_is_stopped_in_mid_start(directory, scratch, step, has_run, slot):
    others = [C.hold("job", store=directory) for _ in range(1, slot)]
    if has_run:
        assert C.runs("job", store=directory, slots=slot)
    file = directory / ("job.lock" if slot == 1 else "job%232.lock")
    trace = Trace.stopping(scratch / "trace", file, step)
    starter = C.start("job", store=directory, slots=slot, prefix=trace.prefix)
    trace.await_stop()
    named = pause(C, directory)
    os.killpg(starter.pid, signal.SIGCONT)
    assert not starter.entered() or len(named) > len(others)
