"""A daemon that appends readings to a daily file. Two copies would mix their rows.

python collector.py DATA_DIRECTORY                        collect until stopped
python collector.py DATA_DIRECTORY --backfill 2024-01-02  fill in one past day, beside the daemon
"""

import argparse
import itertools
import logging
import os
import shutil
import time
from datetime import date
from pathlib import Path

import joblock

log = logging.getLogger("collector")


def connect(seconds: float) -> None:
    log.info("connecting")
    time.sleep(seconds)  # Stands for a slow connection.


def collect(directory: Path, day: date) -> None:
    with (directory / f"{day}.csv").open("a") as rows:
        print(f"{time.time():.3f},{os.getpid()},{shutil.disk_usage(directory).free}", file=rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Collect readings of free disk space.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--backfill", type=date.fromisoformat, metavar="DAY")
    parser.add_argument("--connect-seconds", type=float, default=30)
    parser.add_argument("--readings", type=int, help="stop after this many")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")

    if args.backfill:
        # A past day's file is not the daemon's, so this needs no lock.
        args.directory.mkdir(parents=True, exist_ok=True)
        connect(args.connect_seconds)
        collect(args.directory, args.backfill)
        return

    # Lock before the slow connect: that is when two launchers overlap. The loser logs the holder
    # and exits 0, so that its launcher does not retry.
    if not joblock.single_instance("collector", store=args.directory, overdue_after="5m"):
        return
    run = joblock.current("collector")
    assert run
    connect(args.connect_seconds)
    for _ in itertools.islice(itertools.count(), args.readings):
        collect(args.directory, date.today())
        run.checkpoint()  # This clears an earlier crash's alert, and puts off `overdue`.
        time.sleep(1)


if __name__ == "__main__":
    main()
