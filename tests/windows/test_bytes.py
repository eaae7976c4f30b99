"""Which bytes are locked, and by whom.

Wine lets anyone read a locked range, so a read proves nothing: these tests try to lock instead.
"""

import json
import re
import time
from pathlib import Path

from harness.files import record
from harness.fronts import BUSY, SHELL, C, names_holder
from windows.wine import python

LOCK = 1 << 30

# Locks a range, says whether it could, and keeps it until the end of its input.
LOCKER = """
import msvcrt, os, sys
path, start, length = sys.argv[1:]
file = os.open(path, os.O_RDWR | os.O_CREAT)
os.lseek(file, int(start), os.SEEK_SET)
try:
    msvcrt.locking(file, msvcrt.LK_NBLCK, int(length))
except OSError:
    sys.exit(print("refused"))
print("locked")
sys.stdin.read()
"""


def is_locked(path, start, length=1):
    answer = python(LOCKER, path, start, length).result().stdout.strip()
    return {"refused": True, "locked": False}[answer]


def test_three_bytes_are_locked_and_the_record_is_not(front, directory):
    path = directory / "job.lock"
    holder = front.hold("job", store=directory)
    assert [is_locked(path, LOCK + offset) for offset in range(3)] == [True] * 3
    assert not is_locked(path, 0, LOCK)
    assert not is_locked(path, LOCK + 3, LOCK)

    read = python("import sys; print(open(sys.argv[1]).read())", path).result()
    assert json.loads(read.stdout)["pid"] == holder.pid

    holder.finish()
    assert not is_locked(path, LOCK, 3)


def test_a_script_that_locks_the_byte_excludes_us_and_we_it(front, directory):
    path = directory / "job.lock"
    ours = front.hold("job", store=directory)
    assert python(LOCKER, path, LOCK, 1).hear() == "refused"
    ours.finish()

    theirs = python(LOCKER, path, LOCK, 1)
    assert theirs.hear() == "locked"
    refused = front.attempt("job", store=directory)
    assert (refused.ran, refused.returncode) == (False, BUSY)
    assert not names_holder(refused.stderr, ours.pid)
    theirs.finish()
    assert front.runs("job", store=directory)


def test_a_monitor_that_is_stuck_on_the_mark_stops_no_run(front, directory):
    monitor = python(LOCKER, directory / "job.lock", LOCK + 1, 2)
    assert monitor.hear() == "locked"
    holder = front.hold("job", store=directory)
    monitor.finish()

    assert record(directory)["marked"] is False
    assert SHELL.status("job", store=directory)["status"] == "running"
    assert not front.runs("job", store=directory)
    holder.finish()
    assert SHELL.status("job", store=directory)["status"] == "complete"


def test_looking_makes_no_run_skip_and_sees_no_crash(directory):
    look = """
import joblock, sys, threading
end = threading.Thread(target=sys.stdin.read)
end.start()
print("looking")
seen = set()
while end.is_alive():
    seen.add(joblock.status("job", store=sys.argv[1]).status)
print(*seen)
"""
    run = """
import joblock, sys
for batch in range(20):
    print(sum(joblock.with_lock("job", lambda: 1, store=sys.argv[1]) or 0 for _ in range(50)))
"""
    monitors = [python(look, directory) for _ in range(2)]
    assert [monitor.hear() for monitor in monitors] == ["looking"] * 2
    # Each batch has its own deadline, so only a hang fails, and a slow machine does not.
    runner = python(run, directory)
    assert [runner.hear() for _ in range(20)] == ["50"] * 20
    assert runner.wait() == 0
    seen = {state for monitor in monitors for state in monitor.result().stdout.split()}
    assert seen - {"never"} == {"running", "complete"}


def test_a_waiter_sleeps(directory):
    def wakings():
        facts = Path(f"/proc/{waiter.popen.pid}/status").read_text()
        return int(re.search(r"\svoluntary_ctxt_switches:\s+(\d+)", facts)[1])

    SHELL.hold("job", store=directory)
    waiter = C.start("job", store=directory, wait="inf", gate=1)
    assert waiter.hear() == "ready"
    waiter.tell("go")
    before = wakings()
    time.sleep(1)
    # Under Wine, each try for the lock is several requests to the server.
    assert wakings() - before < 1000
