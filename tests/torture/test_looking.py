"""Looking never makes a run skip, and never calls a live run crashed."""

import json
import sys

from harness import stage
from harness.fronts import C
from harness.overlap import Log
from harness.process import Process, run

MONITOR = """
import collections, json, select, sys, joblock
seen = collections.Counter()
print("in monitor", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    seen[joblock.status("job", store=sys.argv[1]).status] += 1
print(json.dumps(seen))
"""
CHURN = """
import fcntl, sys
files = [open(f"{sys.argv[1]}-{number}", "w") for number in range(15)]
print("in churn", flush=True)
while True:
    for operation in (fcntl.LOCK_EX, fcntl.LOCK_UN):
        for file in files:
            fcntl.flock(file, operation)
"""


def run_all(directory, scratch, runs):
    log = Log(scratch / "log")
    assert C.start("job", how="cycles", count=runs, log=log.path, store=directory).popen.wait() == 0
    return log.read().entries


def test_polling_in_a_tight_loop(directory, scratch, long):
    runs = 100_000 if long else 10_000
    monitors = [Process([*stage.python(), "-c", MONITOR, directory]) for _ in range(2)]
    assert all(monitor.entered() for monitor in monitors)
    assert run_all(directory, scratch, runs) == runs
    for monitor in monitors:
        seen = json.loads(monitor.result().stdout)
        print(f"\n{runs} runs, none skipped, while a monitor saw {seen}")
        assert "running" in seen
        assert seen.keys() <= {"never", "running", "complete"}


def test_the_count_shows_a_monitor_that_takes_the_lock(directory, scratch):
    assert Process(["flock", "-s", directory / "job.lock", "sh", "-c", "echo in it; cat"]).entered()
    assert run_all(directory, scratch, runs=3) == 0


def test_a_foreign_holder_is_seen_while_other_locks_come_and_go(directory, scratch):
    """Such a holder shows only in /proc/locks, whose lines move while it is being read."""
    assert Process(["flock", directory / "job.lock", "sh", "-c", "echo in flock; cat"]).entered()
    churners = [Process([sys.executable, "-c", CHURN, scratch / str(n)]) for n in range(2)]
    assert all(churner.entered() for churner in churners)
    looks = "import joblock; print({joblock.status('job').status for _ in range(500)})"
    result = run([*stage.python(), "-c", looks], env={"JOBLOCK_STORE": directory})
    assert result.stdout == "{'running'}\n", result.stderr
