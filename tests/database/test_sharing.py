"""Slots, shared locks and unrecorded names."""

import pytest

from harness.checks import assert_error
from harness.fronts import RUST, SHELL, joblock
from harness.process import until

WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted"


def test_a_run_with_slots_has_one_connection(database, store):
    holders = [RUST.hold("job", how="handle", store=store, slots=3) for _ in range(3)]
    assert [holder.ask("slot") for holder in holders] == ["1", "2", "3"]
    assert len(database.sessions()) == 3
    waiter = RUST.start("job", how="handle", store=store, slots=3, wait="inf")
    until(lambda: len(database.sessions()) == 4)
    holders[1].kill()
    assert waiter.entered() and waiter.ask("slot") == "2"
    until(lambda: len(database.sessions()) == 3)
    assert not RUST.runs("job", store=store, slots=3)


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_shared_lock_is_postgresqls_own(database, store):
    key = database.server.key
    readers = [RUST.hold("job", store=store, key=key, shared=1) for _ in range(2)]
    assert database.sql(f"SELECT pg_try_advisory_lock_shared({key})") == "t"
    assert database.sql(database.server.take_key) == "0"
    assert SHELL.status("job", store=store, key=key)["status"] == "running"

    writer = RUST.start("job", store=store, key=key, wait="inf")
    readers[0].finish()
    until(lambda: database.sql(WAITING))
    readers[1].kill()
    assert writer.entered()
    assert not RUST.runs("job", store=store, key=key, shared=1)

    reader = RUST.start("job", store=store, key=key, shared=1, wait="inf")
    until(lambda: database.sql(WAITING))
    writer.finish()
    assert reader.entered() and RUST.runs("job", store=store, key=key, shared=1)


@pytest.mark.parametrize("kind", ["mariadb"])
def test_mysql_has_no_shared_lock(store):
    assert_error(SHELL.attempt("job", store=store, shared=1, fail_open=1), "no shared lock")


def test_unrecorded_names_leave_no_row(database, store):
    def lock_and_refuse(name):
        holder = SHELL.hold(name, store=store, record=0)
        assert not RUST.runs(name, store=store, record=0)
        assert not RUST.runs(name, store=store)
        assert name not in joblock("metrics", "--store", store).stdout
        holder.finish("exit 3")

    lock_and_refuse("order-1")
    tables = f"table_name LIKE 'joblock%' AND table_schema IN ('public', '{database.name}')"
    assert database.sql(f"SELECT 1 FROM information_schema.tables WHERE {tables}") == ""

    assert SHELL.runs("job", store=store)
    lock_and_refuse("order-2")
    assert (
        database.sql("SELECT name FROM joblock_runs UNION SELECT name FROM joblock_state") == "job"
    )


def test_a_listing_of_more_than_one_page_has_each_job_once(database, store):
    holder = SHELL.hold("zebra", store=store)
    rows = ", ".join(f"('job {n}', 1, 'running', 1, 0, '{n}', 0)" for n in range(4100))
    columns = "name, joblock, status, run, failures, lock_key, lock_session"
    database.sql(f"INSERT INTO joblock_runs ({columns}) VALUES {rows}")
    *crashed, running = SHELL.statuses(store=store)
    assert sorted(job["name"] for job in crashed) == sorted(f"job {n}" for n in range(4100))
    assert {job["status"] for job in crashed} == {"crashed"}
    assert (running["status"], running["pid"]) == ("running", holder.pid)


@pytest.mark.parametrize("options", [{"record": 0}, {"record": 0, "slots": 3}], ids=str)
def test_a_pause_of_all_waits_for_a_run_that_keeps_no_record(store, options):
    holders = [RUST.hold("job", store=store, **options) for _ in range(options.get("slots", 1))]
    for holder in holders:
        assert joblock("pause", "--all", "--wait=0.2", "--store", store).returncode == 124
        holder.finish()
    assert joblock("pause", "--all", "--wait=30", "--store", store).returncode == 0
