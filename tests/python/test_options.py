"""Options as Python values, and the refusals that they bring."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

import joblock
from joblock import _native

NOON = datetime(2024, 1, 2, 12, tzinfo=timezone.utc)


def test_none_is_every_options_default():
    assert joblock.with_lock("job", lambda: 1, **{name: None for name, *_ in _native.OPTIONS})


@pytest.mark.parametrize(
    "limit", [300, 300.0, Decimal(300), timedelta(minutes=5), "5m", "300", "PT5M"], ids=repr
)
def test_a_duration_in_each_form(limit):
    joblock.with_lock("job", int, stalled_after=limit)
    assert joblock.status("job").stalled_after == 300


@pytest.mark.parametrize("never", [math.inf, "inf", 10**30], ids=repr)
def test_a_limit_is_kept_until_infinity_clears_it(never):
    joblock.with_lock("job", int, overdue_after="1h")
    joblock.with_lock("job", int)
    assert joblock.status("job").overdue_after == 3600
    joblock.with_lock("job", int, overdue_after=never)
    assert joblock.status("job").overdue_after is None


@pytest.mark.parametrize(
    ("period", "spell"),
    [
        (60, lambda time: time),
        (timedelta(minutes=1), lambda time: time.astimezone().replace(tzinfo=None)),
        ("1m", datetime.timestamp),
        ("1m", lambda time: int(time.timestamp())),
        ("* * * * *", datetime.isoformat),
    ],
    ids=["aware", "naive", "float", "int", "text"],
)
def test_a_period_and_a_time_in_each_form(period, spell):
    def attempt(seconds):
        options = {"once_per": period, "at": spell(NOON + timedelta(seconds=seconds))}
        return joblock.with_lock("job", lambda: "ran", on_busy=lambda s: s.refusal, **options)

    assert [attempt(0), attempt(59), attempt(60)] == ["ran", "too_soon", "ran"]


def test_retry_failed():
    def attempt(**options):
        return joblock.with_lock("job", lambda: "ran", once_per="1h", at=NOON, **options)

    with joblock.lock("job", once_per="1h", at=NOON) as run:
        run.fail("no disk")
    assert [attempt(), attempt(retry_failed=True), attempt(retry_failed=True)] == [
        None,
        "ran",
        None,
    ]


def test_each_refusal_has_its_exception():
    def refused(**options):
        with pytest.raises(joblock.Busy) as raised, joblock.lock("job", **options):
            pytest.fail("entered")
        busy = pickle.loads(pickle.dumps(raised.value))
        return type(busy), busy.status.refusal

    with joblock.lock("job", once_per="1h", at=NOON):
        assert refused() == (joblock.Busy, "busy")
        assert refused(once_per="1h", at=NOON) == (joblock.TooSoon, "too_soon")
    joblock.pause("job")
    assert refused() == (joblock.Paused, "paused")
    assert joblock.status("job").refusal is None


def test_shared_holders_keep_out_only_an_ordinary_one():
    with joblock.lock("job", shared=True), joblock.lock("job", shared=True) as run:
        assert (run.held(), run.run_number()) == (True, None)
        assert joblock.with_lock("job", pytest.fail) is None


def test_an_unrecorded_lock_is_not_listed():
    with joblock.lock("order-1", record=False):
        assert joblock.with_lock("order-1", pytest.fail, record=False) is None
    assert joblock.statuses() == []


def test_each_block_of_one_lock_object_releases_its_own_slot():
    shared = joblock.lock("job", slots=2)

    def block():
        with shared as run:
            yield run

    first, second = block(), block()
    runs = [next(first), next(second)]
    assert [run.slot() for run in runs] == [1, 2]
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(list, first).result()
    assert [run.held() for run in runs] == [False, True]
    list(second)
    assert not runs[1].held()
