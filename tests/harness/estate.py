"""A directory store with the past of a small company's jobs, as their runs would have left it.

It imports only the standard library, so that the benchmarks can use it too.
"""

from __future__ import annotations

import json
import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

MINUTES_IN_A_DAY = 24 * 60


@dataclass
class Job:
    name: str
    every: int
    """Minutes between its starts."""
    at: int
    """The minute of the day of one of them."""
    seconds: float
    host: str
    fate: str = ""

    @property
    def schedule(self) -> str:
        if self.every < 60:
            return f"*/{self.every} * * * *"
        hours = {60: "*", MINUTES_IN_A_DAY: self.at // 60}.get(self.every, f"*/{self.every // 60}")
        return f"{self.at % 60} {hours} * * *"


JOBS = [
    Job("backup", 1440, 120, 5400, "db1", "fails"),
    Job("invoices", 1440, 330, 600, "web1", "misses"),
    Job("import-orders", 60, 20, 420, "web2", "crashes"),
    Job("search-index", 360, 10, 1300, "web2", "slows"),
    Job("sync-stock", 15, 0, 200, "web1", "overruns"),
    Job("exchange-rates", 60, 5, 4, "web1", "flakes"),
    Job("payouts", 1440, 240, 1500, "web1"),
    Job("vacuum", 1440, 150, 4200, "db1"),
    Job("warehouse-export", 1440, 45, 9000, "db1"),
    Job("mail-queue", 1, 0, 2, "web1"),
    Job("webhooks", 5, 0, 9, "web2"),
    Job("thumbnails", 10, 0, 45, "web2"),
    Job("sessions-gc", 30, 0, 3, "web1"),
    Job("sitemap", 1440, 200, 300, "web2"),
    Job("certbot", 720, 17, 6, "web1"),
    Job("logrotate", 1440, 385, 20, "web1"),
    Job("newsletter", 1440, 540, 2400, "web2"),
    Job("offsite-copy", 1440, 270, 6600, "db1"),
    Job("disk-usage", 60, 45, 12, "db1"),
    Job("abandoned-carts", 120, 30, 80, "web1"),
    Job("sales-digest", 1440, 420, 140, "web1"),
    Job("tmp-cleanup", 1440, 15, 8, "web2"),
    Job("fraud-scores", 180, 50, 900, "web2"),
    Job("price-feed", 240, 35, 500, "web1"),
    Job("geoip-update", 1440, 1290, 30, "web2"),
]


def fill(store: Path, jobs: int = len(JOBS), now: datetime | None = None) -> None:
    """Each job gets as many runs as a history keeps. Beyond the first 25, they are copies."""
    now = now or datetime.now(timezone.utc)
    store.mkdir(exist_ok=True)
    pasts = [past_of(job, now) for job in JOBS[:jobs]]
    logs = [lines(runs) for runs in pasts]
    for number in range(jobs):
        copy, index = divmod(number, len(JOBS))
        job = replace(JOBS[index], name=JOBS[index].name + (f"-{copy}" if copy else ""))
        declared = {"declared": pasts[index][0]["started"], "since": pasts[index][0]["started"]}
        declaration = {**declared, "schedule": [job.schedule], "zone": "UTC"}
        (store / f"{job.name}.lock").write_text(lines([record_of(job, pasts[index])]))
        (store / f"{job.name}.lock.history").write_text(logs[index])
        (store / f"{job.name}.lock.schedule").write_text(lines([declaration]))


def lines(objects: list[dict[str, object]]) -> str:
    return "".join(json.dumps({"joblock": 2, **it}, separators=(",", ":")) + "\n" for it in objects)


def past_of(job: Job, now: datetime) -> list[dict[str, object]]:
    """Oldest first."""
    chance = random.Random(job.name)
    period = timedelta(minutes=job.every)
    first = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(minutes=job.at)
    latest = first + (now - first) // period * period
    count = max(100, 2 * MINUTES_IN_A_DAY // job.every + 1)
    runs: list[dict[str, object]] = []
    free = latest - count * period
    for age in reversed(range(2 if job.fate == "misses" else 0, count)):
        start, seconds = latest - age * period, job.seconds * chance.uniform(0.8, 1.2)
        if start < free:
            continue
        if job.fate == "slows" and age < 12:
            seconds *= 1 + (12 - age) / 5
        if job.fate == "overruns" and age == 30:
            seconds = 6.5 * period.total_seconds()
        free = min(start + timedelta(seconds=seconds), now)
        run: dict[str, object] = {"run": 500 + len(runs), "status": "complete", "host": job.host}
        run |= {"pid": 4242, "started": text(start), "finished": text(free)}
        run["skipped"] = (free - start) // period
        if (job.fate == "fails" and age < 2) or (job.fate == "flakes" and age in (4, 5, 17)):
            run |= {"status": "failed", "exit_code": 1, "error": "exit code 1"}
        if job.fate == "crashes" and age == 0:
            run |= {"status": "crashed", "finished": None}
        runs.append(run)
    return runs


def record_of(job: Job, runs: list[dict[str, object]]) -> dict[str, object]:
    last_success = max(index for index, run in enumerate(runs) if run["status"] == "complete")
    failures = [run for run in runs[last_success:] if run["status"] == "failed"]
    record = {"name": job.name, **runs[-1], "failures": len(failures)}
    record["last_success"] = runs[last_success]["finished"]
    record["failing_since"] = failures[0]["started"] if failures else None
    if record["status"] == "crashed":
        record["status"] = "running"
    return {key: value for key, value in record.items() if value is not None and key != "skipped"}


def text(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"
