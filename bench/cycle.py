"""For each line that names a library, prints its seconds for one take and release."""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import fasteners
import filelock
import portalocker

import joblock

BATCH = 500
store = sys.argv[1]
LOCKS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "joblock": lambda: joblock.lock("job", store=store),
    "unrecorded": lambda: joblock.lock("order", store=store, record=False),
    "filelock": lambda: filelock.FileLock(f"{store}/filelock.lock", timeout=0),
    "portalocker": lambda: portalocker.Lock(f"{store}/portalocker.lock", timeout=0),
    "fasteners": lambda: fasteners.InterProcessLock(f"{store}/fasteners.lock"),
}

for line in sys.stdin:
    lock = LOCKS[line.strip()]
    began = time.perf_counter()
    for _ in range(BATCH):
        with lock():
            pass
    print((time.perf_counter() - began) / BATCH, flush=True)
