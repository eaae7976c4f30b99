"""The run that a process holds, as its work sees it."""

import time

import pytest

from harness.files import ago, plant, record
from harness.fronts import SHELL, C, await_server
from harness.marks import without_node
from harness.process import until
from harness.scenes import wrapper
from harness.servers import SERVERS


def test_the_current_run(library, how, directory):
    holder = library.hold("job", how=how, store=directory)
    assert [holder.ask(order) for order in ("held", "number", "slot")] == ["true", "1", "1"]
    assert holder.ask("fail no route") == "ok"
    assert not C.runs("job", store=directory)
    assert holder.finish() == 0
    assert (record(directory)["status"], record(directory)["error"]) == ("failed", "no route")


def assert_a_checkpoint_turns_green(library, how, store):
    C.hold("job", store=store).kill()
    await_server(store)
    daemon = library.hold("job", how=how, store=store)
    before = SHELL.status("job", store=store)
    assert (before["alerts"], "last_success" in before) == (["failed"], False)

    assert daemon.ask("checkpoint") == "ok"
    after = SHELL.status("job", store=store)
    assert (after["status"], after["failures"], after["alerts"]) == ("running", 0, [])
    assert after["last_success"] >= after["started"] == before["started"]
    assert (after["run"], {"error", "failing_since"} & after.keys()) == (2, set())

    daemon.kill()
    await_server(store)
    crashed = SHELL.status("job", store=store)
    assert (crashed["status"], crashed["last_success"]) == ("crashed", after["last_success"])


def test_a_checkpoint_from_every_handle(library, how, directory):
    assert_a_checkpoint_turns_green(library, how, directory)


def test_a_checkpoint_in_every_store(store):
    assert_a_checkpoint_turns_green(C, "single_instance", store)


def test_checkpoints_are_a_watchdog(directory):
    plant(directory, "job", "complete", last_success=ago(hours=2), overdue_after=3600)
    daemon = C.hold("job", how="single_instance", store=directory)
    assert C.status("job", store=directory)["alerts"] == ["overdue"]
    daemon.ask("checkpoint")
    assert C.status("job", store=directory)["alerts"] == []


def test_a_checkpoint_does_nothing_within_a_second_of_the_last(directory):
    daemon = C.hold("job", store=directory)
    start = time.monotonic()
    daemon.ask("checkpoint")
    first = record(directory)["last_success"]
    until(lambda: daemon.ask("checkpoint") and record(directory)["last_success"] != first)
    assert time.monotonic() - start >= 1


def test_a_checkpoint_does_not_forgive_this_runs_failure(directory):
    holder = C.hold("job", store=directory)
    assert (holder.ask("fail no route"), holder.ask("checkpoint")) == ("ok", "ok")
    holder.finish()
    assert (record(directory)["status"], record(directory)["failures"]) == ("failed", 1)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_checkpoint_does_nothing_once_the_lock_is_lost(new_database, kind):
    database = new_database(kind)
    loser = C.hold("job", store=database.url("failover_after=6"))
    database.kill_sessions()
    C.hold("job", store=database.url(), wait=60)
    before = C.status("job", store=database.url())
    assert loser.ask("checkpoint") == "ok"
    assert C.status("job", store=database.url()) == before


@without_node
def test_a_daemons_checkpoint_follows_its_adoption(library, directory):
    holder = library.hold("job", how="single_instance", store=directory)
    daemon = int(holder.ask("daemonise"))
    assert holder.wait() == 0
    assert (holder.ask("adopt"), holder.ask("checkpoint")) == ("true", "ok")
    assert (record(directory)["pid"], "last_success" in record(directory)) == (daemon, True)


def health(store):
    status = SHELL.status("job", store=store)
    return status["status"], status["alerts"], status["failures"], status.get("error")


def assert_a_daemons_failure_lasts_until_a_checkpoint(library, store):
    daemon = library.hold("job", how="single_instance", store=store)
    for _ in range(2):
        assert daemon.ask("fail a bad batch") == "ok"
        assert health(store) == ("running", ["failed"], 1, "a bad batch")
        assert daemon.ask("checkpoint") == "ok"
        assert health(store) == ("running", [], 0, None)
    assert daemon.finish() == 0
    await_server(store)
    assert health(store) == ("complete", [], 0, None)


def test_a_daemons_failure_in_every_library(library, directory):
    assert_a_daemons_failure_lasts_until_a_checkpoint(library, directory)


def test_a_daemons_failure_in_every_store(store):
    assert_a_daemons_failure_lasts_until_a_checkpoint(C, store)


def test_a_daemons_last_failure_is_counted_once(library, directory):
    daemon = library.hold("job", how="single_instance", store=directory)
    assert (daemon.ask("fail a bad batch"), daemon.finish()) == ("ok", 0)
    assert health(directory) == ("failed", ["failed"], 1, "a bad batch")


def test_a_borrowing_daemons_failure_shows_in_its_wrappers_record(directory):
    job = C.hold("job", how="single_instance", store=directory, prefix=wrapper(directory, lend=1))
    assert job.ask("fail a bad batch") == "ok"
    until(lambda: health(directory) == ("running", ["failed"], 1, "a bad batch"))
    assert (job.ask("checkpoint"), job.finish()) == ("ok", 0)
    assert health(directory) == ("complete", [], 0, None)
