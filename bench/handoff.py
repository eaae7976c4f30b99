"""Prints the seconds from one process's release to the start of a waiting process's work."""

import os
import random
import sys
import time
from contextlib import AbstractContextManager

import filelock

import joblock

way, store = sys.argv[1:]


def lock() -> AbstractContextManager[object]:
    if way == "joblock":
        return joblock.lock("job", store=store, wait=60)
    return filelock.FileLock(f"{store}/filelock.lock", timeout=60)


from_holder, to_waiter = os.pipe()
if os.fork():
    with lock():
        os.write(to_waiter, b"!")
        # At a random moment in a polling waiter's cycle.
        time.sleep(random.uniform(0.1, 0.2))
        released = time.perf_counter()
    os.write(to_waiter, str(released).encode())
    os.wait()
else:
    os.read(from_holder, 1)
    with lock():
        entered = time.perf_counter()
    print(entered - float(os.read(from_holder, 100)))
