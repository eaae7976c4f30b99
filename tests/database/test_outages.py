"""A server that is up, but cannot finish a write."""

import errno

import pytest

from harness.checks import assert_error
from harness.fronts import RUST, SHELL, joblock
from harness.process import Process, until
from harness.servers import MariaDB, output

UNKNOWN = 3


@pytest.fixture
def primary(new_server):
    """A database that has run the job once, whose synchronous standby has since gone."""
    server = new_server("postgres", "--synchronous-commit=local")
    database = server.new_database()
    assert SHELL.runs("job", store=database.url())
    server.stop()
    server.options.append("--synchronous-standby-names=standby")
    server.start()
    return database


def test_a_number_that_a_failover_could_repeat_is_not_given(primary):
    store = primary.url("failover_after=9")
    holder = RUST.hold("job", how="handle", store=store)
    assert "standby did not confirm" in holder.errors and holder.ask("number") == "0"
    assert not SHELL.runs("job", store=store)
    assert holder.finish() == 0
    assert_error(SHELL.attempt("job", store=store, once_per="1d"), "standby did not confirm")
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"]) == ("complete", 1)


def test_only_a_start_waits_for_the_standby(primary, scratch):
    server = primary.server
    login = f"host={server.socket} port={server.port} user=admin application_name=standby"
    rules = server.directory / "data/pg_hba.conf"
    rules.write_text(rules.read_text() + "local replication admin trust\n")
    server.sql("SELECT pg_reload_conf()")
    standby = Process(
        [server.program("pg_receivewal"), "--synchronous", "-D", scratch, "-d", login]
    )
    until(lambda: server.sql("SELECT sync_state FROM pg_stat_replication") == "sync")

    holder = RUST.hold("job", how="handle", store=primary.url())
    assert holder.ask("number") == "2"
    standby.kill()
    assert (holder.ask("checkpoint"), holder.finish(), holder.errors) == ("ok", 0, "")
    assert SHELL.status("job", store=primary.url())["status"] == "complete"


def test_a_session_that_outlives_its_killed_run_is_not_ok(primary):
    killed = RUST.start("job", store=primary.url("failover_after=10m"))
    until(lambda: primary.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
    killed.kill()
    store = primary.url("failover_after=9")
    until(lambda: "stuck" in joblock("check", "job", "--store", store).stdout)
    assert joblock("check", "--store", store).returncode == UNKNOWN
    assert_error(SHELL.attempt("job", store=store, fail_open=1), "stuck")


def test_the_servers_own_timeouts_do_not_cost_an_ending(database):
    if database.server.scheme == "postgres":
        for setting in ("lock_timeout", "statement_timeout"):
            database.sql(f"ALTER ROLE {database.name} SET {setting} = '200ms'")
    elif type(database.server) is MariaDB:
        database.sql(f"ALTER USER {database.name} WITH MAX_STATEMENT_TIME 0.2")
    holder = SHELL.hold("job", store=database.url())
    rival = Process(database.server.client(database.name))
    assert rival.ask("BEGIN; SELECT 1 FROM joblock_runs FOR UPDATE;") == "1"
    holder.popen.stdin.close()
    waited_a_second = {
        "mysql": "information_schema.processlist WHERE info LIKE 'INSERT INTO job%' AND time > 0",
        "postgres": "pg_stat_activity WHERE state = 'active' AND now() - query_start > '1s'",
    }
    until(lambda: database.sql(f"SELECT 1 FROM {waited_a_second[database.server.scheme]}"))
    rival.finish()
    assert (holder.wait(), holder.errors) == (0, "")
    assert SHELL.status("job", store=database.url())["status"] == "complete"


@pytest.fixture
def small_disk(scratch):
    disk = scratch / "disk"
    disk.mkdir()
    output("mount", "-t", "tmpfs", "-o", "size=1m,mode=777", "none", disk)
    yield disk
    output("umount", disk)


@pytest.fixture
def cramped(small_disk):
    """A database whose binary log is on the small disk."""
    with MariaDB(f"--log-bin={small_disk}/log", "--server-id=1") as server:
        yield server.new_database()
        server.process.kill()  # It would take a minute to stop.


def end_a_run_on_a_full_disk(store, disk):
    holder = RUST.hold("job", store=store)
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        (disk / "filler").write_bytes(bytes(1 << 20))
    holder.tell("throw " + "too long for the log's last page " * 200)
    return holder


@pytest.mark.root
def test_a_run_ends_its_session_that_is_stuck_on_a_full_disk(cramped, small_disk):
    holder = end_a_run_on_a_full_disk(cramped.url("failover_after=15"), small_disk)
    assert holder.wait() != 0 and "did not answer" in holder.errors
    until(lambda: not cramped.sessions())
    assert SHELL.status("job", store=cramped.url())["status"] == "crashed"


@pytest.mark.root
def test_a_run_that_is_killed_on_a_full_disk_is_not_ok(cramped, small_disk):
    holder = end_a_run_on_a_full_disk(cramped.url("failover_after=10m"), small_disk)
    until(lambda: "Disk is full" in cramped.server.log.read_text())
    holder.kill()
    store = cramped.url("failover_after=9")
    until(lambda: "disk full" in joblock("check", "job", "--store", store).stdout)
    assert joblock("check", "--store", store).returncode == UNKNOWN
    assert_error(SHELL.attempt("job", store=store, fail_open=1), "disk full")
