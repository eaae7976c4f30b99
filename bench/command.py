"""The static command, on a directory."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import joblock
from harness import estate
from measuring import (
    COMMAND,
    Result,
    Sample,
    cpu_time,
    figures,
    medians,
    megabytes,
    milliseconds,
    start,
    wall_time,
)


def run(store: Path) -> Iterator[Result]:
    # How a program's file lies in the page cache moves this by several percent, so both are copied.
    ours, flock = (shutil.copy(path, store) for path in (COMMAND, Path("/usr/bin/flock")))
    wrappers = [[ours, "run", "job", "--store", store, "--"], [flock, "-n", store / "flock"]]
    for job, seconds, target in [("20 ms", 0.02, 1.15), ("100 ms", 0.1, 1.4)]:
        own, theirs = medians(301, *(cpu_time(*line, "sleep", seconds) for line in wrappers))
        work = f"`joblock run` of a {job} job: CPU"
        yield Result(work, own, "`flock -n`", theirs, target, milliseconds)


def memory(store: Path) -> Iterator[Result]:
    with start(COMMAND, "run", "job", "--store", store, "--", "cat") as wrapper:
        time.sleep(1)
        children = Path(f"/proc/{wrapper.pid}/task/{wrapper.pid}/children").read_text().split()
        helpers = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() != "cat\n"]
        maps = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [wrapper.pid, *helpers]]
    size = sum(int(size) for size in re.findall(r"^Pss: +(\d+)", "".join(maps), re.M)) * 1024
    yield Result("the memory of the wrapper and its helpers", size, "4 MB", 4e6, 1.0, megabytes)


def output(store: Path) -> Iterator[Result]:
    job = "head -c 1000000000 /dev/zero"
    ours, tee = medians(
        11,
        wall_time("sh", "-c", f'"$0" run job --store "$1" --keep-output -- {job}', COMMAND, store),
        wall_time("sh", "-c", f"{job} | tee /dev/null"),
    )
    yield Result("1 GB through `--keep-output`", ours, "`tee /dev/null`", tee, 1.2, milliseconds)


def status(store: Path) -> Iterator[Result]:
    def filled(jobs: int) -> Path:
        for number in range(jobs):
            joblock.with_lock(f"job-{number}", int, store=store / str(jobs))
        return store / str(jobs)

    small, large = filled(10_000), filled(100_000)
    os.sync()
    listings = [wall_time(COMMAND, "status", "--json", "--store", jobs) for jobs in (small, large)]
    records = [file.name for file in small.glob("*.lock")]
    ours, larger, cat = medians(21, *listings, wall_time("env", "-C", small, "cat", *records))
    peer = "`cat` of their lock files"
    yield Result("`status --json`, 10,000 jobs", ours, peer, cat, 1.0, milliseconds)
    yield Result("the same, 100,000 jobs", larger, "10 × 10,000 jobs", 10 * ours, 1.2, milliseconds)


def watch(store: Path) -> Iterator[Result]:
    for number in range(10_000):
        name, schedule = f"job-{number}", f"{number % 60} {number % 24} * * *"
        joblock.with_lock(
            name, int, store=store, schedule=schedule, zone="Europe/Berlin", grace="1d"
        )
    os.sync()
    a_pass = [COMMAND, "watch", "--store", store, "--exec", "cat >/dev/null"]
    ours, check = medians(11, wall_time(*a_pass), wall_time(COMMAND, "check", "--store", store))
    yield Result("`watch`, 10,000 scheduled jobs", ours, "`check`", check, 2.0, milliseconds)
    (kilobytes,) = figures(
        "/usr/bin/time", "-f", "%M", "-o", "/dev/stdout", *a_pass, "--overdue-after", 0
    )
    work = "its memory, when all of them go red at once"
    yield Result(work, kilobytes * 1024, "50 MB", 50e6, 1.0, megabytes)


def report(store: Path) -> Iterator[Result]:
    def filled(jobs: int) -> Sample:
        estate.fill(store / str(jobs), jobs)
        page = store / f"{jobs}.html"
        return wall_time(COMMAND, "report", "--store", store / str(jobs), "--output", page)

    reports = filled(1000), filled(10_000)
    os.sync()
    ours, larger = medians(5, *reports)
    size = (store / "1000.html").stat().st_size
    yield Result("`report`, 1,000 jobs with full histories", ours, "2 s", 2, 1.0, milliseconds)
    yield Result("the size of that page", size, "5 MB", 5e6, 1.0, megabytes)
    yield Result("`report`, 10,000 jobs", larger, "10 × 1,000 jobs", 10 * ours, 1.2, milliseconds)
