"""A daemon with a standby. Start it twice: one copy works, and the other takes over if it dies.

joblock check relay    says whether either copy is getting its work done
"""

import math
import os
import time

import joblock


def relay_messages() -> None:
    print(f"relaying as pid {os.getpid()}", flush=True)
    time.sleep(1)  # Stands for one batch.


def main() -> None:
    print("standing by", flush=True)
    joblock.single_instance("relay", wait=math.inf, overdue_after="5m")
    run = joblock.current("relay")
    while run and run.held():
        relay_messages()
        run.checkpoint()
    raise SystemExit("the lock was lost")


if __name__ == "__main__":
    main()
