"""What should have run: `schedule`, `grace`, `zone`, `declare`, and the alert `missed`."""

from harness.clock import at
from harness.fronts import RUST, SHELL, joblock
from harness.process import until

WEEKDAYS = "30 2 * * MON-FRI"
TERMS = ("schedule", "grace", "zone")


def when(moment):
    """2026-03-02 is a Monday."""
    return {"spawn": {"env": at(f"2026-03-{moment}")}}


def terms(status):
    return [status.get(key) for key in TERMS]


def test_a_declared_job_is_listed_before_its_first_run(front, store):
    both = {"schedule": f"{WEEKDAYS}; @monthly", "grace": 60, "zone": "Asia/Tokyo"}
    front.declare("job", store=store, stalled_after=90, **both)
    (status,) = front.statuses(store=store)
    assert (status["status"], status["alerts"], status["stalled_after"]) == ("never", [], 90)
    assert terms(status) == [[WEEKDAYS, "@monthly"], 60, "Asia/Tokyo"]
    assert status["next_due"][11:] in ("17:30:00.000Z", "15:00:00.000Z")

    assert joblock("forget", "job", "--store", store).returncode == 0
    assert front.statuses(store=store) == []


def test_a_run_stores_its_schedule_until_one_gives_none(front, store):
    assert front.runs("job", store=store, schedule=WEEKDAYS, spawn={"env": {"TZ": "Asia/Tokyo"}})
    assert front.runs("job", store=store)
    assert terms(SHELL.status("job", store=store)) == [[WEEKDAYS], 300, "Asia/Tokyo"]
    assert front.runs("job", store=store, schedule="none")
    assert terms(SHELL.status("job", store=store)) == [None] * 3


def test_a_refused_run_and_a_declaration_count_during_a_run(front, store):
    holder = RUST.hold("job", store=store)
    assert not front.runs("job", store=store, schedule="@daily", zone="UTC", stalled_after=500)
    front.declare("job", store=store, grace=7)
    holder.finish()
    status = SHELL.status("job", store=store)
    assert (terms(status), status["stalled_after"]) == ([["@daily"], 7, "UTC"], 500)


def test_a_weekday_job_is_missed_on_monday_and_not_on_sunday(directory):
    def alerts(moment):
        return SHELL.status("job", store=directory, **when(moment))["alerts"]

    SHELL.declare("job", store=directory, schedule=WEEKDAYS, **when("05 12:00"))
    assert alerts("05 23:00") == []
    assert SHELL.runs("job", store=directory, **when("06 02:30"))
    assert [alerts("08 23:00"), alerts("09 02:34"), alerts("09 02:36")] == [[], [], ["missed"]]

    # To declare it again, as a deploy does, hides nothing.
    SHELL.declare("job", store=directory, schedule=WEEKDAYS, **when("09 03:00"))
    status = SHELL.status("job", store=directory, **when("10 04:00"))
    assert status["missed_since"] == "2026-03-09T02:30:00.000Z"
    assert status["next_due"] == "2026-03-11T02:30:00.000Z"
    assert SHELL.runs("job", store=directory, **when("10 05:00"))
    assert alerts("10 05:01") == []


def test_the_alert_waits_while_the_job_is_paused(directory):
    SHELL.declare("job", store=directory, schedule="@daily", **when("02 12:00"))
    joblock("pause", "job", "--store", directory, "--for", "2h", env=at("2026-03-02 23:00"))
    assert SHELL.status("job", store=directory, **when("03 00:30"))["alerts"] == []
    assert SHELL.status("job", store=directory, **when("03 01:01"))["alerts"] == ["missed"]


def test_polling_for_a_period_misses_only_when_the_period_has_had_no_run(directory):
    polled = {"store": directory, "schedule": "*/10 * * * *", "once_per": "0 2 * * *"}
    assert SHELL.runs("job", **polled, **when("02 02:00"))
    status = SHELL.status("job", store=directory, **when("03 01:00"))
    assert (status["alerts"], status["next_due"]) == ([], "2026-03-03T02:00:00.000Z")
    assert SHELL.status("job", store=directory, **when("03 02:06"))["alerts"] == ["missed"]


def test_a_start_in_any_slot_counts(directory):
    first = SHELL.hold("job", store=directory, slots=2, schedule="@daily", **when("02 12:00"))
    second = SHELL.hold("job", store=directory, slots=2, **when("03 00:00"))
    first.finish(), second.finish()

    def alerts(moment):
        return [slot["alerts"] for slot in SHELL.statuses(store=directory, **when(moment))]

    assert [alerts("03 12:00"), alerts("04 12:00")] == [[[], []], [["missed"], []]]


def test_a_writer_that_readers_starve_has_alerts(directory):
    SHELL.hold("job", store=directory, shared=1)
    assert not SHELL.runs(
        "job", store=directory, schedule="@daily", overdue_after="1h", **when("02 12:00")
    )
    (status,) = SHELL.statuses(store=directory, **when("03 12:00"))
    assert status["alerts"] == ["overdue", "missed"]


def test_a_declared_job_that_never_runs_is_overdue(store):
    RUST.declare("job", store=store, overdue_after=0.05)
    until(lambda: RUST.status("job", store=store)["alerts"] == ["overdue"])


def test_a_borrower_stores_its_schedule(directory):
    borrower = RUST.arguments("with_lock", "job", {"store": directory, "schedule": "@daily"})
    assert joblock("run", "job", "--store", directory, "--lend", "--", *borrower).returncode == 0
    assert SHELL.status("job", store=directory)["schedule"] == ["@daily"]
