"""A job's status as a Python value."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Status:
    """What is known of a job at one moment: its record, corrected by who really holds the lock.

    While the job is running, pid, host and started are the holder's, or None if it is unknown.
    """

    name: str
    status: Literal["running", "complete", "failed", "crashed", "never"]
    path: str
    alerts: list[Literal["failed", "crashed", "stalled", "overdue"]]
    failures: int
    pid: int | None = None
    host: str | None = None
    run: int | None = None
    started: datetime | None = None
    finished: datetime | None = None
    error: str | None = None
    exit_code: int | None = None
    last_success: datetime | None = None
    first_started: datetime | None = None
    stalled_after: float | None = None
    overdue_after: float | None = None
    marked: bool | None = None
    joblock: int | None = None


def from_json(text: str) -> Status:
    fields = json.loads(text)
    for key in fields.keys() & {"started", "finished", "last_success", "first_started"}:
        fields[key] = datetime.fromisoformat(fields[key].replace("Z", "+00:00"))
    return Status(**fields)
