"""The lock moves on: to another server, or from a holder whose connection was cut."""

import contextlib
import os
import signal
import time

import pytest

from harness import stage
from harness.checks import assert_error
from harness.fronts import ERROR, PYTHON, RUST, SHELL, joblock
from harness.process import Process, is_alive, until
from harness.proxies import Relay
from harness.servers import PostgreSQL, Standby


@contextlib.contextmanager
def stalled(standby):
    """The standby receives nothing until a commit waits for it."""
    receiver = int(standby.sql("SELECT pid FROM pg_stat_wal_receiver"))
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    os.kill(receiver, signal.SIGSTOP)
    try:
        yield
        until(lambda: standby.primary.sql(waiting))
    finally:
        os.kill(receiver, signal.SIGCONT)


def test_a_promoted_standby_has_the_period_the_pause_and_the_count():
    """The server's own commits wait for no standby."""
    with PostgreSQL("--synchronous-commit=off") as primary:
        database = primary.new_database()
        with Standby(primary) as standby:
            primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
            until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync")
            old, new = database.url("failover_after=60"), database.url(port=standby.port)
            with stalled(standby):
                holder = SHELL.start("daily", store=old, once_per="@yearly")
            assert holder.entered()
            with stalled(standby):
                pause = Process([stage.command(), "pause", "paused", "--store", old])
            assert pause.wait() == 0
            assert_error(SHELL.attempt("daily", store=new), "read-only")

            primary.process.send_signal(signal.SIGQUIT)
            assert holder.wait() == ERROR
            assert standby.sql("SELECT pg_promote()") == "t"
            assert not SHELL.runs("daily", store=new, once_per="@yearly")
            assert not SHELL.runs("paused", store=new)
            assert RUST.hold("daily", store=new).ask("number") == "2"


def test_a_pause_that_a_failover_would_undo_is_an_error(new_server):
    server = new_server("postgres", "--synchronous-commit=local")
    store = server.new_database().url("failover_after=6")
    assert SHELL.runs("job", store=store)
    server.stop()
    server.options.append("--synchronous-standby-names=gone")
    server.start()
    result = joblock("pause", "job", "--store", store)
    assert result.returncode == ERROR and "standby did not confirm" in result.stderr


def test_a_fenced_primary_grants_nothing_and_tells_its_holders(new_server):
    server = new_server("postgres")
    store = server.new_database().url()
    holder, unrecorded = SHELL.hold("job", store=store), RUST.hold("other", store=store, record=0)
    server.sql("ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()")
    assert holder.wait() == ERROR and "read-only" in holder.errors
    until(lambda: unrecorded.ask("held") == "false")
    for options in ({}, {"record": 0}):
        assert_error(SHELL.attempt("job", store=store, **options), "read-only")


@pytest.mark.parametrize("fenced", ["DATABASE {0}", "ROLE {0}", "ROLE ALL IN DATABASE {0}"])
@pytest.mark.parametrize("kind", ["postgres"])
def test_so_does_a_fence_that_open_sessions_do_not_get(database, store, fenced):
    holder = SHELL.hold("job", store=store)
    fence = f"ALTER {fenced} SET default_transaction_read_only = 'TRUE'"
    database.server.sql(fence.format(database.name))
    assert holder.wait() == ERROR and "read-only" in holder.errors
    assert_error(SHELL.attempt("job", store=store), "read-only")


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_fence_for_others_is_none(database, store, new_database):
    setting, name = "SET default_transaction_read_only =", database.name
    other = new_database("postgres").name
    database.server.sql(f"ALTER DATABASE {other} {setting} on; ALTER ROLE {other} {setting} on")
    assert SHELL.runs("job", store=store)
    database.server.sql(f"ALTER DATABASE {name} {setting} on")
    exempt = database.url("options=-cdefault_transaction_read_only%3Doff")
    assert SHELL.runs("job", store=exempt, once_per="@yearly")
    database.server.sql(f"ALTER ROLE {name} {setting} off")
    assert SHELL.runs("other", store=store, once_per="@yearly")


@pytest.mark.parametrize("wait", ["inf", 0], ids=["a waiter", "a newcomer"])
def test_after_a_cut_the_next_run_starts_when_the_job_has_gone(database, store, wait):
    script = "trap '' TERM; echo $$; exec sleep 600"
    wrapper = Process([stage.command(), "run", "job", "--store", store, "--", "sh", "-c", script])
    job, (session,) = wrapper.hear(), database.sessions()
    if wait:
        successor = RUST.start("job", store=store, wait=wait)
        until(lambda: len(database.sessions()) == 2)
    database.server.kill_session(session)
    if not wait:
        until(lambda: session not in database.sessions())
        successor = RUST.start("job", store=store)
    assert successor.entered() and not is_alive(job)
    assert wrapper.wait() == ERROR
    assert "lost the lock" in SHELL.history("job", store=store)[-1]["error"]


def test_the_wait_is_the_one_that_the_holder_was_promised(database):
    """The holder is not told of the cut, and its own limits are longer than its successor's."""
    with Relay(database) as network:
        holder = RUST.hold("job", how="handle", store=network.url("failover_after=9"))
        network.flowing.clear()
        database.kill_sessions()
        RUST.hold("job", store=database.url("failover_after=3"), wait="inf")
        assert holder.ask("held") == "false"
        network.flowing.set()


def cut_off(database, **options):
    """A library's run that has lost its connection, and is promised hours to stop."""
    holder = RUST.hold("job", how="handle", store=database.url("failover_after=9h"), **options)
    database.kill_sessions()
    until(lambda: not database.sessions())
    return holder


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"record": 0}),
        ({}, {"shared": 1}),
        ({}, {"fail_open": 1}),
        ({"slots": 2}, {"slots": 2}),
        ({"once_per": "@yearly"}, {"once_per": "@yearly", "retry_failed": 1}),
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["postgres"])
def test_every_kind_of_run_waits_for_one_that_was_cut_off(database, first, second):
    holder = cut_off(database, **first)
    with Relay(database) as network:
        successor = RUST.start("job", store=network.url("sslmode=disable"), **second)
        until(lambda: sum(b"pg_try_advisory_lock" in it for it in network.requests) > 2)
        holder.kill()
        assert successor.entered()


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_refusal_and_an_interrupt_do_not_wait_for_it(database, store):
    cut_off(database, once_per="@yearly")
    assert not RUST.runs("job", store=store, once_per="@yearly")
    waiters = [front.start("job", store=store) for front in (PYTHON, SHELL)]
    until(lambda: len(database.sessions()) == 2)
    for waiter in waiters:
        waiter.popen.send_signal(signal.SIGINT)
        assert not waiter.entered()
    assert joblock("pause", "job", "--store", store).returncode == 0
    assert not RUST.runs("job", store=store)


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_stop_does_not_end_a_run_that_was_only_cut_off(database):
    store = database.url("failover_after=9h")
    RUST.hold("job", store=store)
    (session,) = database.sessions()
    stop = Process([stage.command(), "stop", "job", "--store", store, "--kill-after=1h"])
    until(lambda: database.sql("SELECT 1 FROM joblock_state WHERE part = 'stop'"))
    database.server.kill_session(session)
    stop.wait()
    assert database.sql("SELECT status FROM joblock_runs") == "running"


@pytest.mark.parametrize("kind", ["postgres"])
def test_forget_waits_for_a_run_that_was_cut_off(database):
    holder = cut_off(database)
    with Relay(database) as network:
        line = [stage.command(), "forget", "job", "--store", network.url("sslmode=disable")]
        forget = Process(line)
        until(lambda: sum(b"pg_try_advisory_lock" in it for it in network.requests) > 2)
        assert database.sql("SELECT status FROM joblock_runs") == "running"
        holder.kill()
        assert forget.wait() == 0
    assert database.sql("SELECT status FROM joblock_runs") == "never"


@pytest.mark.parametrize("elsewhere", ["host = 'web2'", "pid_space = 'a container'"])
def test_a_crash_that_cannot_be_seen_from_here_is_waited_for_once(database, store, elsewhere):
    cut_off(database).kill()
    database.sql(f"UPDATE joblock_runs SET {elsewhere}, stops_within = 1")
    start = time.monotonic()
    assert RUST.runs("job", store=store, record=0)
    assert time.monotonic() - start >= 1
    assert database.sql("SELECT status, stops_within FROM joblock_runs") == "running\t0"
