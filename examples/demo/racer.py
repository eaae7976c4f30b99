import os
import time

import joblock

try:
    with joblock.lock("demo"):
        print(f"Python  runs the job as pid {os.getpid()}", flush=True)
        time.sleep(2)
except joblock.Busy as busy:
    print(f"Python  skips: {busy}")
