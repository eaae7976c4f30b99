"""The options' types. Generated from the table of options by `make generate`: do not edit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypedDict
from zoneinfo import ZoneInfo


class LookOptions(TypedDict, total=False):
    """The options of a call that takes no lock. None means the default."""

    store: str | os.PathLike[str] | None
    """Keep the lock in this directory, or in the database at this URL.
    A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
    The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
    else `/var/lib/joblock` for root and that directory's owner and group, and
    `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`)."""
    path: str | os.PathLike[str] | None
    """Lock exactly this file or directory, to share it with flock(1) or an older script.
    Unless its name ends in `.lock` it may be somebody's data, so it is never written."""
    key: str | int | None
    """In a database, use exactly this lock name (MySQL) or integer (PostgreSQL)."""
    stalled_after: float | timedelta | str | None
    """A run older than this is stalled.
    A run records it for later runs too, until one gives math.inf.
    A status uses it over the record's."""
    overdue_after: float | timedelta | str | None
    """No success for this long is overdue.
    A run records it for later runs too, until one gives math.inf.
    A status uses it over the record's."""


class DeclareOptions(LookOptions, total=False):
    """The options of `declare`. None means the default."""

    schedule: str | Sequence[str] | None
    """When something starts this job, as a cron expression. It is never joblock that does.
    Several have `;` between them, or are a list. A tick with no start is missed.
    It is stored for later runs too, until one gives `none`."""
    grace: float | timedelta | str | None
    """A start may be this late before its tick is missed.
    The default is the stored one, else five minutes."""
    zone: str | ZoneInfo | None
    """Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
    The default is the process's, as `date` sees it."""


class Options(DeclareOptions, total=False):
    """The options of every way to take a lock. None means the default."""

    wait: float | timedelta | str | None
    """Wait this long for the holder, or for a pause to end.
    Zero never blocks, and math.inf never gives up.
    The default is 0."""
    fail_open: bool | None
    """If the store cannot be used, warn and run the work unlocked.
    Busy is still busy.
    The default is False."""
    once_per: float | timedelta | str | None
    """Run at most once in each period: a duration, or a cron expression.
    A duration divides a day, or is whole days. Periods follow this host's clock."""
    at: datetime | float | str | None
    """The time that this run was scheduled for, which picks its period.
    It may be at most five minutes ahead. The default is now."""
    retry_failed: bool | None
    """Run again in a period whose own run failed or crashed.
    The work may then be done twice.
    The default is False."""
    slots: int | None
    """Let up to this many runs go on at once, from 1 to 1,000.
    The default is 1."""
    shared: bool | None
    """Run beside other shared holders, but never beside an ordinary one.
    A shared run writes no record.
    The default is False."""
    record: bool | None
    """Write a record of the run.
    Without one it only locks: nothing is written or listed.
    The default is True."""
