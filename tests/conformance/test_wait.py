"""Waiting for the holder."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness.fronts import BUSY, SHELL, C, names_holder
from harness.process import open_files, until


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
    assert after["Threads"] == "1"
