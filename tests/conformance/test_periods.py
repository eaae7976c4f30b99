"""`once_per`: no period is missed, and none has two runs.

Most scenarios give `at`, so that they do not depend on when they are run.
"""

import os
import signal
import time
from datetime import datetime

import pytest

from harness.checks import assert_error
from harness.clock import showing
from harness.fronts import BUSY, FRONTS, LIBRARIES, SHELL, C, await_server, joblock
from harness.marks import cases_of_core
from harness.scenes import Trace, assert_refused, race, reason_in

NOON = 1_704_196_800  # On Tuesday, 2 January 2024, in UTC.
MINUTE, HOUR, DAY = 60, 3600, 86400


def minutely(store, seconds=0, **options):
    return {"store": store, "once_per": MINUTE, "at": NOON + seconds, **options}


def in_zone(zone):
    return {"env": {"TZ": zone}}


def test_one_run_in_each_period(front, store):
    assert front.runs("job", **minutely(store, 1))
    assert_refused(front, "too_soon", **minutely(store, 59.5))
    assert front.runs("job", **minutely(store, 60))
    assert_refused(front, "too_soon", **minutely(store, 2))
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"], status["skipped"]) == ("complete", 2, 0)


def test_every_way_of_taking_keeps_to_the_present_period(library, how, directory):
    half_a_year_away = f"0 0 1 {(datetime.now().month + 5) % 12 + 1} *"
    options = {"how": how, "store": directory, "once_per": half_a_year_away}
    assert library.runs("job", **options)
    assert_refused(library, "too_soon", **options)


@cases_of_core(
    "period_and_edge",
    {
        "cron": ("59 * * * *", 59 * MINUTE),
        "duration": ("15m", 15 * MINUTE),
        "weekly": ("@weekly", 4 * DAY + 12 * HOUR),
    },
)
def test_a_period_as_text(front, directory, period_and_edge):
    period, edge = period_and_edge
    options = {"store": directory, "once_per": period, "spawn": in_zone("UTC")}
    ran = [front.runs("job", at=NOON + seconds, **options) for seconds in (0, edge - 1, edge)]
    assert ran == [True, False, True]


@cases_of_core("period", {"duration": "7m", "cron": "61 * * * *"})
def test_a_bad_period_shows_a_good_one(front, directory, period):
    assert_error(front.attempt("job", store=directory, once_per=period, fail_open=1), "like 5m")
    assert os.listdir(directory) == []


def test_five_hosts_fire_each_tick_and_some_runs_are_killed(store):
    for tick, end in enumerate(["finish", "kill", "kill", "finish"]):
        options = minutely(store, tick * MINUTE)
        (winner,), losers = race(FRONTS, **options)
        for loser in losers:
            assert (loser.wait(), "already running" in loser.errors) == (BUSY, False)
            assert "refusal: busy" not in loser.errors
        getattr(winner, end)()
        await_server(store)
        assert not FRONTS[tick].runs("job", **options)
    endings = [run["status"] for run in C.history("job", store=store)]
    assert endings == ["complete", "crashed", "crashed", "complete"]


def test_the_losers_of_a_tick_are_too_soon_and_not_busy(store):
    for tick in range(5):
        (winner,), losers = race([C] * 8, **minutely(store, tick * MINUTE))
        assert {reason_in(loser.errors) for loser in losers} == {"too_soon"}
        assert winner.finish() == 0
    assert C.status("job", store=store)["skipped"] == 0


def test_a_job_that_outlasts_its_period_does_not_use_up_the_next(store):
    holder = C.hold("job", **minutely(store))
    assert_refused(C, "too_soon", **minutely(store, wait="inf"))
    assert_refused(C, "busy", **minutely(store, MINUTE))
    holder.finish()
    assert C.runs("job", **minutely(store, MINUTE))


def test_a_waiter_asks_again_under_the_lock(directory, scratch):
    by_hand = C.hold("job", store=directory)
    trace = Trace.stopping(scratch / "trace", directory / "job.lock", "inotify_add_watch")
    waiter = C.start("job", prefix=trace.prefix, **minutely(directory, wait="inf"))
    trace.await_stop()
    by_hand.finish()
    assert C.runs("job", **minutely(directory))
    os.killpg(waiter.pid, signal.SIGCONT)
    assert not waiter.entered()
    assert reason_in(waiter.errors) == "too_soon"


def test_a_run_that_is_too_soon_never_takes_the_lock(directory, scratch):
    trace = Trace(scratch / "trace", directory / "job.lock", "flock")
    assert C.runs("job", prefix=trace.prefix, **minutely(directory))
    assert trace.lines("LOCK_EX")
    assert not C.runs("job", prefix=trace.prefix, **minutely(directory))
    assert not trace.lines("LOCK_EX")


def test_a_run_by_hand_leaves_the_period_as_it_is(store):
    assert C.runs("job", store=store)
    assert C.runs("job", **minutely(store))
    assert C.runs("job", store=store)
    assert not C.runs("job", **minutely(store))


def test_the_rule_now_given_judges_the_last_run(directory):
    options = {"store": directory, "spawn": in_zone("UTC")}
    assert C.runs("job", once_per=MINUTE, at=NOON, **options)
    assert not C.runs("job", once_per=HOUR, at=NOON + MINUTE, **options)
    assert C.runs("job", once_per=MINUTE, at=NOON + MINUTE, **options)


def test_deleting_the_lock_file_gives_no_period_back(directory):
    assert C.runs("job", **minutely(directory))
    (directory / "job.lock").unlink()
    assert not C.runs("job", **minutely(directory))


def test_deleting_the_lock_file_brings_no_retry_back(directory):
    foresee = ["foresee", "job", "--store", directory, "--once-per", MINUTE, "--at", NOON]
    C.hold("job", **minutely(directory)).finish("exit 4")
    assert joblock(*foresee, "--retry-failed").stdout == ""
    assert C.runs("job", store=directory)
    (directory / "job.lock").unlink()
    assert "period" in joblock(*foresee, "--retry-failed").stdout
    assert_refused(C, "too_soon", **minutely(directory, retry_failed=1))


def test_a_history_that_cannot_be_read_lets_no_retry_past_the_lock(directory):
    retry = minutely(directory, retry_failed=1)
    C.hold("job", **retry).finish("exit 4")
    (directory / "job.lock").unlink()
    by_hand = C.hold("job", store=directory)
    (directory / "job.lock.history").write_text("junk\n")
    assert_refused(C, "busy", fail_open=1, **retry)
    by_hand.finish("exit 4")

    assert_error(C.attempt("job", **retry), "may have had its run")
    C.hold("job", fail_open=1, **retry)
    assert_refused(C, "busy", store=directory)


def test_retry_failed(front, directory):
    front.hold("job", **minutely(directory)).finish("exit 4")
    assert not front.runs("job", **minutely(directory))
    assert front.runs("job", **minutely(directory, retry_failed=1))
    assert not front.runs("job", **minutely(directory, retry_failed=1))


def test_a_crash_is_retried_by_one_host_and_a_live_run_by_none(store):
    options = minutely(store, retry_failed=1)
    first = C.hold("job", **options)
    assert_refused(C, "too_soon", **options)
    first.kill()
    await_server(store)
    (second,), _ = race(LIBRARIES, **options)
    assert (second.finish(), C.runs("job", **options)) == (0, False)


@pytest.mark.parametrize(
    ("own", "by_hand", "is_retried"),
    [
        ("exit 0", "exit 4", False),
        ("exit 4", "exit 4", True),
        ("kill", "exit 4", True),
        ("exit 4", "exit 0", False),
        ("kill", "exit 0", False),
    ],
)
def test_a_period_is_retried_until_some_run_succeeds(store, own, by_hand, is_retried):
    holder = C.hold("job", **minutely(store))
    if own == "kill":
        holder.kill()
    else:
        holder.finish(own)
    C.hold("job", store=store, wait=60).finish(by_hand)
    await_server(store)
    assert C.runs("job", **minutely(store, retry_failed=1)) == is_retried


def test_deleting_the_lock_file_does_not_undo_a_success_by_hand(directory):
    C.hold("job", **minutely(directory)).finish("exit 4")
    assert C.runs("job", store=directory)
    (directory / "job.lock").unlink()
    assert not C.runs("job", **minutely(directory, retry_failed=1))


def test_an_earlier_period_is_not_retried(directory):
    C.hold("job", **minutely(directory, MINUTE)).finish("exit 4")
    assert not C.runs("job", **minutely(directory, retry_failed=1))


def test_a_retry_is_not_told_to_retry(directory):
    C.hold("job", **minutely(directory, MINUTE)).finish("exit 4")
    assert "retry_failed" in C.attempt("job", **minutely(directory, MINUTE)).stderr
    refused = C.attempt("job", **minutely(directory, retry_failed=1))
    assert ("in this period" in refused.stderr, "retry_failed" in refused.stderr) == (True, False)


def test_at_may_be_only_a_little_ahead(front, directory):
    options = {"store": directory, "once_per": MINUTE}
    assert_error(front.attempt("job", at=int(time.time()) + HOUR, **options), "five minutes")
    assert front.runs("job", at=int(time.time()) + 4 * MINUTE, **options)


def test_a_day_is_the_callers_day(front, directory):
    midnight_in_tokyo = NOON + 3 * HOUR
    options = {"store": directory, "once_per": DAY, "spawn": in_zone("Asia/Tokyo")}
    times = [NOON, midnight_in_tokyo - 1, midnight_in_tokyo]
    assert [front.runs("job", at=at, **options) for at in times] == [True, False, True]


def test_a_host_in_another_zone_is_an_error_until_the_job_is_forgotten(store):
    daily = {"store": store, "once_per": DAY, "fail_open": 1}
    assert C.runs("job", at=NOON, spawn=in_zone("Asia/Tokyo"), **daily)
    result = C.attempt("job", at=NOON + DAY, spawn=in_zone("Europe/Berlin"), **daily)
    assert_error(result, "Asia/Tokyo", "Europe/Berlin", "joblock forget")
    assert joblock("forget", "job", "--store", store).returncode == 0
    assert C.runs("job", at=NOON, spawn=in_zone("Europe/Berlin"), **daily)


def test_zones_that_agree_on_the_edges_share_a_job(directory):
    hourly = {"store": directory, "once_per": HOUR}
    assert C.runs("job", at=NOON, spawn=in_zone("Asia/Tokyo"), **hourly)
    assert not C.runs("job", at=NOON, spawn=in_zone("Europe/Berlin"), **hourly)
    assert C.runs("job", at=NOON + HOUR, spawn=in_zone("Europe/Berlin"), **hourly)
    india = {"spawn": in_zone("Asia/Kolkata"), **hourly}
    assert_error(C.attempt("job", at=NOON + 2 * HOUR, **india), "zone")
    assert C.runs("job", at=NOON + 3 * HOUR, **india)


def with_clock(reading):
    """The wall clock stands still, and the monotonic one runs."""
    return {"prefix": showing(reading), "spawn": in_zone("UTC")}


@pytest.mark.slow
def test_the_callers_clock_counts_and_a_launcher_may_be_early(store):
    def runs_at(reading):
        return C.runs("job", store=store, once_per=HOUR, **with_clock(f"2024-01-02 {reading}"))

    readings = ["11:00:01", "11:59:54", "11:59:56", "12:00:02", "13:00:00"]
    assert [runs_at(reading) for reading in readings] == [True, False, True, False, True]


@pytest.mark.slow
def test_one_bad_clock_does_not_stop_the_job_for_years(store):
    options = {"store": store, "once_per": HOUR}
    assert C.runs("job", **options, **with_clock("2099-01-01 00:00:00"))
    result = C.attempt("job", at=NOON, spawn=in_zone("UTC"), **options)
    assert (result.ran, "2099" in result.stderr) == (True, True)
    assert not C.runs("job", at=NOON, spawn=in_zone("UTC"), **options)


@pytest.mark.parametrize(
    ("file", "cause"),
    [("job.lock", "must be recorded"), ("job.lock.period", "may have had its run")],
)
def test_a_start_that_cannot_be_recorded_is_an_error(front, directory, file, cause):
    (directory / file).write_text("somebody's data\n")
    assert_error(front.attempt("job", **minutely(directory)), cause, file)
    forgiven = front.attempt("job", **minutely(directory, fail_open=1))
    assert (forgiven.ran, file in forgiven.stderr) == (True, True)
    assert (directory / file).read_text() == "somebody's data\n"


def test_a_period_that_cannot_be_synced_starts_no_work(directory, scratch):
    assert C.runs("job", **minutely(directory))
    trace = Trace(scratch / "trace", directory / "job.lock.period", "inject=fdatasync:error=EIO")
    result = C.attempt("job", prefix=trace.prefix, **minutely(directory, MINUTE))
    assert_error(result, "must be recorded", "Input/output error")
    assert "must be recorded" in C.status("job", store=directory)["error"]
    assert C.runs("job", **minutely(directory, MINUTE))


def test_a_file_that_is_only_locked_has_no_period(directory):
    result = C.attempt("job", path=directory / "job.pid", once_per=MINUTE, fail_open=1)
    assert_error(result, "ends in .lock")
