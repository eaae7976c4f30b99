"""Everything that 0.2 stored opens whole, and goes on. Only the public commands are used."""

from pathlib import Path
from typing import Any

import pytest

from harness.files import record
from harness.fronts import SHELL, C, joblock
from harness.scenes import assert_refused
from harness.stored import OldStore

Object = dict[str, Any]


def assert_same(found: list[Object], expected: list[Object]) -> None:
    """A later release may add keys of its own."""
    keys = {key for item in expected for key in item}
    assert [{key: item[key] for key in keys & item.keys()} for item in found] == expected


def assert_unchanged(old: OldStore, but_for: str = "") -> None:
    statuses = [it for it in SHELL.statuses(store=old.store) if it["name"] != but_for]
    answers = {name: answer for name, answer in old.answers.items() if name != but_for}
    assert_same(statuses, [answer["status"] for answer in answers.values()])
    for name, answer in answers.items():
        assert_same(SHELL.history(name, store=old.store), answer["history"])
        for run in answer["log"]:
            old.assert_output_is_kept(name, run)


def test_it_reads_as_it_did(old_store: OldStore) -> None:
    assert len(old_store.answers) == 12
    assert_unchanged(old_store)


def test_a_run_leaves_the_other_jobs_as_they_were(old_store: OldStore) -> None:
    assert SHELL.runs("new", store=old_store.store)
    assert_unchanged(old_store, but_for="new")


def test_counts_limits_and_history_go_on(old_store: OldStore) -> None:
    store = old_store.hasty_store
    for name in ("backup", "import", "legacy", "payouts", "sync", "отчет/1"):
        before, history = old_store.answers[name]["status"], old_store.answers[name]["history"]
        holder = SHELL.hold(name, store=store)
        assert not C.runs(name, store=store)
        assert (holder.finish("exit 9"), holder.errors) == (9, "")

        after = SHELL.status(name, store=store)
        assert (after["run"], after["skipped"]) == (before["run"] + 1, before["skipped"] + 1)
        assert after["failures"] == before["failures"] + 1 + (before["status"] == "crashed")
        assert after["failing_since"] == before.get("failing_since", after["started"])
        for key in ("last_success", "first_started", "stalled_after", "overdue_after"):
            assert after.get(key) == before.get(key), (name, key)

        newest, *earlier = SHELL.history(name, store=store)
        assert (newest["run"], newest["exit_code"], newest["skipped"]) == (after["run"], 9, 1)
        assert_same(earlier, history)


def test_the_output_of_failures_outlasts_new_runs(old_store: OldStore) -> None:
    place = ["backup", "--store", old_store.store]
    for code in (1, 0):
        job = ["sh", "-c", f"echo new; exit {code}"]
        assert joblock("run", *place, "--keep-output", "--", *job).returncode == code
        assert joblock("log", *place).stdout == "new\n"
        for run in ("2", "4", "5"):
            old_store.assert_output_is_kept("backup", run)


@pytest.mark.parametrize(("name", "zone"), [("payouts", "UTC"), ("digest", "Asia/Tokyo")])
def test_a_period_stays_used(old_store: OldStore, name: str, zone: str) -> None:
    before = old_store.answers[name]["status"]
    daily = {"store": old_store.store, "once_per": "1d", "spawn": {"env": {"TZ": zone}}}
    its_day = {**daily, "at": before["started"]}
    # The first refusal reads 0.2's data, and the second what this version has made of it.
    for _ in range(2):
        assert not SHELL.runs(name, **its_day)
        assert SHELL.hold(name, store=old_store.store).finish("exit 1") == 1
    assert SHELL.runs(name, retry_failed=1, **its_day) == (before["status"] == "failed")
    assert SHELL.runs(name, **daily)


def test_a_pause_holds_until_it_is_ended(old_store: OldStore) -> None:
    store = old_store.store
    for name, number in [("reindex", "2"), ("planned", "1")]:
        assert_refused(C, "paused", name, store=store)
        assert SHELL.runs("sync", store=store)
        assert_refused(C, "paused", name, store=store)
        before, after = old_store.answers[name]["status"], SHELL.status(name, store=store)
        for key in ("paused", "paused_by", "pause_reason", "paused_until"):
            assert after.get(key) == before.get(key), (name, key)
        assert joblock("resume", name, "--store", store).returncode == 0
        assert SHELL.hold(name, store=store).ask("number") == number


def test_a_pause_of_all_holds_until_it_is_ended(old_store: OldStore) -> None:
    store = old_store.store
    old_store.add_pause_of_all()
    status = SHELL.status("sync", store=store)
    assert (status["paused_by"], status["pause_reason"]) == ("root@web1", "deploy")
    assert "paused_until" not in status
    for name, options in [("order-1", {"record": 0}), ("sync", {}), ("new", {})]:
        assert_refused(C, "paused", name, store=store, **options)

    assert joblock("resume", "--all", "--store", store).returncode == 0
    assert C.runs("sync", store=store)
    assert_refused(C, "paused", "reindex", store=store)


def test_each_slot_goes_on(old_store: OldStore) -> None:
    store = old_store.hasty_store
    holders = [SHELL.hold("resize", store=store, slots=3) for _ in range(3)]
    for slot, holder in enumerate(holders, 1):
        assert (holder.ask("slot"), holder.ask("number")) == (str(slot), "2")
        assert holder.finish("exit 1") == 1
    slots = [status for status in SHELL.statuses(store=store) if "slot" in status]
    assert [(status["slot"], status["failures"]) for status in slots] == [(1, 1), (2, 2), (3, 2)]
    assert_same(SHELL.history("resize", store=store)[3:], old_store.answers["resize"]["history"])


def test_what_was_forgotten_stays_forgotten(old_store: OldStore) -> None:
    store = old_store.store
    its_day = {"once_per": "1d", "at": old_store.answers["payouts"]["status"]["started"]}
    assert SHELL.status("retired", store=store)["status"] == "never"
    assert SHELL.runs("retired", store=store, spawn={"env": {"TZ": "UTC"}}, **its_day)
    # A database keeps the number, since it may be in use as a fencing token.
    number = 1 if isinstance(store, Path) else 2
    assert [run["run"] for run in SHELL.history("retired", store=store)] == [number]
    assert joblock("log", "retired", "--store", store).stdout == ""


def test_forget_clears_old_data_for_good(old_store: OldStore) -> None:
    store = old_store.store
    assert joblock("forget", "backup", "--store", store).returncode == 0
    assert SHELL.history("backup", store=store) == []
    assert SHELL.runs("backup", store=store)
    assert [run["status"] for run in SHELL.history("backup", store=store)] == ["complete"]
    assert joblock("log", "backup", "--store", store, "--run", 5).stdout == ""


def test_an_alert_that_was_told_is_not_told_again(old_store: OldStore, scratch: Path) -> None:
    told = scratch / "told"
    told.touch()
    hooks = [f"--on-{event}=echo {event} >>{told}" for event in ("alert", "recovery")]
    for job, expected in [("false", ""), ("true", "recovery\n"), ("false", "recovery\nalert\n")]:
        joblock("run", "backup", "--store", old_store.store, *hooks, "--", job)
        assert told.read_text() == expected


def test_an_old_request_to_stop_spares_the_next_run(old_store: OldStore) -> None:
    # A wrapper looks for such a request about once a second.
    result = joblock("run", "import", "--store", old_store.store, "--", "sleep", 1.5)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("old_store", ["file"], indirect=True)
def test_the_keys_of_a_stamp_are_still_carried_along(old_store: OldStore) -> None:
    assert SHELL.runs("legacy", store=old_store.store)
    assert record(old_store.store, "legacy")["cursor"] == 17
