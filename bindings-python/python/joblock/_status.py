"""A job's status and its past runs, built from the native module's fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, TypeVar

from joblock import _native


class _FromTheStore:
    _json: str

    def to_json(self) -> str:
        """The line that the command prints for this with `--json`."""
        return self._json


@dataclass(frozen=True)
class Status(_FromTheStore):
    """What is known of a job at one moment: its record, corrected by who really holds the lock.

    While the job is running, pid, host and started are the holder's, or None if it is unknown.
    """

    name: str
    status: Literal["running", "complete", "failed", "crashed", "never"]
    path: str
    alerts: list[Literal["failed", "crashed", "stalled", "overdue", "missed"]]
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
    refusal: Literal["busy", "too_soon", "paused"] | None = None
    skipped: int = 0
    failing_since: datetime | None = None
    paused: bool = False
    paused_until: datetime | None = None
    pause_reason: str | None = None
    paused_by: str | None = None
    job_pid: int | None = None
    slot: int | None = None
    holders: list[int] = field(default_factory=list)
    held_back: int = 0
    schedule: list[str] = field(default_factory=list)
    grace: float | None = None
    zone: str | None = None
    next_due: datetime | None = None
    missed_since: datetime | None = None


@dataclass(frozen=True)
class PastRun(_FromTheStore):
    """A run that has ended. `skipped` counts the runs that were refused as busy while it ran."""

    status: Literal["complete", "failed", "crashed"]
    run: int | None = None
    started: datetime | None = None
    finished: datetime | None = None
    host: str | None = None
    pid: int | None = None
    exit_code: int | None = None
    error: str | None = None
    skipped: int = 0
    slot: int | None = None


_Built = TypeVar("_Built", Status, PastRun)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_EARLIEST = datetime.min.replace(tzinfo=timezone.utc) - _EPOCH


def build(kind: type[_Built], answer: _native._Fields) -> _Built:
    """Keys that a later version wrote are only in the JSON."""
    fields, json = answer
    known = kind.__dataclass_fields__
    built = kind(**{key: _value(value) for key, value in fields.items() if key in known})
    object.__setattr__(built, "_json", json)
    return built


def _value(item: object) -> Any:
    if isinstance(item, _native.Time):
        return _EPOCH + max(timedelta(microseconds=item.unix_microseconds), _EARLIEST)
    return item
