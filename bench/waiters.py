"""Prints the wall time, and the CPU time of one run, when many processes queue for one lock."""

import fcntl
import os
import sys
import time

import joblock

RUNS, WORK, REST = 600, 0.001, 0.005
way, store, waiters = sys.argv[1], sys.argv[2], int(sys.argv[3])


def run() -> None:
    if way == "joblock":
        joblock.with_lock("job", lambda: time.sleep(WORK), store=store, wait=600)
    else:
        with open(f"{store}/flock", "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            time.sleep(WORK)


gate, opener = os.pipe()
loads, reporter = os.pipe()
for _ in range(waiters):
    if not os.fork():
        os.close(opener)
        os.read(gate, 1)
        before = time.process_time()
        for _ in range(RUNS // waiters):
            run()
            time.sleep(REST)
        os.write(reporter, b"%f " % (time.process_time() - before))
        os._exit(0)

began = time.perf_counter()
os.close(opener)
for _ in range(waiters):
    assert os.wait()[1] == 0
wall = time.perf_counter() - began
print(wall, sum(map(float, os.read(loads, 1 << 16).split())) / RUNS)
