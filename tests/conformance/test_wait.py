"""Waiting for the holder."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.fronts import BUSY, NODE, SHELL, C, names_holder
from harness.process import open_files, until
from harness.scenes import Trace, await_waiting
from harness.servers import SERVERS


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_a_waiter_gets_the_lock_when_the_holder_goes(front, store, end):
    holder = C.hold("job", store=store)
    waiter = front.start("job", store=store, wait="inf")
    assert not front.runs("job", store=store, wait=0.1)
    assert SHELL.status("job", store=store)["pid"] == holder.pid
    getattr(holder, end)()
    assert waiter.entered()
    assert SHELL.status("job", store=store)["pid"] == waiter.pid


def test_a_waiter_gives_up_when_its_time_is_over(front, store):
    holder = C.hold("job", store=store)
    start = time.monotonic()
    refused = front.attempt("job", store=store, wait=0.4)
    assert time.monotonic() - start >= 0.4
    assert (refused.ran, refused.returncode) == (False, BUSY)
    assert names_holder(refused.stderr, holder.pid)


def test_a_waiter_can_be_interrupted(front, store):
    holder = C.hold("job", store=store)
    waiter = front.start("job", store=store, wait="inf")
    way_to_the_store = str(store) if isinstance(store, Path) else "socket:"
    until(lambda: any(file.startswith(way_to_the_store) for file in open_files(waiter.pid)))
    assert not SHELL.runs("job", store=store, wait=0.3)
    assert waiter.popen.poll() is None, waiter.errors

    os.kill(waiter.pid, signal.SIGINT)
    assert (waiter.wait(), waiter.hear()) == (-signal.SIGINT, None)
    assert ("KeyboardInterrupt" in waiter.errors) == (front.name == "python")

    # It has left no trace, and nothing of it wins the lock later.
    assert holder.finish() == 0
    after = SHELL.status("job", store=store)
    assert (after["status"], after["pid"], after["run"]) == ("complete", holder.pid, 1)
    assert SHELL.runs("job", store=store, wait=0 if isinstance(store, Path) else 60)


def test_a_waiter_sleeps_and_sets_no_signal_handlers(front, directory):
    def facts(process):
        return dict(re.findall(r"(\w+):\s+(\S+)", Path(f"/proc/{process.pid}/status").read_text()))

    holder = front.hold("job", store=directory)
    waiter = front.start("job", store=directory, wait="inf")
    until(lambda: "anon_inode:inotify" in open_files(waiter.pid))
    before = facts(waiter)
    time.sleep(1)
    after = facts(waiter)
    switches = "voluntary_ctxt_switches"
    assert int(after[switches]) - int(before[switches]) < 30
    assert int(after["SigCgt"], 16) & ~int(facts(holder)["SigCgt"], 16) == 0
    assert after["Threads"] == "1" or front is NODE


@pytest.mark.parametrize("how", ["with_lock", "handle"])
def test_a_wait_inside_the_work_that_has_the_lock_is_busy_at_once(library, how, directory):
    holder = library.hold("job", how=how, store=directory, wait="inf")
    assert holder.ask("again") == "false"


@pytest.mark.parametrize("how", ["with_lock", "handle"])
def test_so_it_is_in_every_store(how, store):
    assert C.hold("job", how=how, store=store, wait="inf").ask("again") == "false"


def test_a_wait_inside_the_work_gets_another_slot(directory):
    first = C.hold("job", store=directory)
    second = C.hold("job", store=directory, slots=2, wait="inf")
    second.tell("again")
    await_waiting(second.pid)
    first.finish()
    assert second.hear() == "true"


def test_a_lock_that_comes_free_before_its_holder_is_known_is_taken(front, directory, scratch):
    trace = Trace(scratch / "trace", directory / "job.lock", "inject=flock:error=EAGAIN:when=1")
    every_thread = ["-f"] if front is NODE else []
    assert front.runs("job", store=directory, prefix=[*trace.prefix, *every_thread])
    assert trace.lines("INJECTED")


@pytest.mark.parametrize("kind", SERVERS)
def test_fail_open_never_forgives_a_waiter_that_has_seen_the_holder(new_database, kind):
    waiting = "SELECT id FROM information_schema.processlist WHERE state = 'User lock'"
    if kind == "postgres":
        waiting = "SELECT pid FROM pg_locks WHERE NOT granted"
    database = new_database(kind)
    holder = C.hold("job", store=database.url())
    waiter = C.start("job", store=database.url(), wait="inf", fail_open=1)
    session = until(lambda: database.sql(waiting))
    database.server.kill_session(session)
    until(lambda: database.sql(waiting) not in ("", session))
    assert (holder.ask("held"), holder.finish()) == ("true", 0)
    assert (waiter.entered(), waiter.finish(), waiter.errors) == (True, 0, "")
