"""Looking at jobs, and pausing them."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from joblock import _native, _options
from joblock._calls import checked, job_name, job_options
from joblock._endings import text
from joblock._status import PastRun, Status, build

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from joblock._option_types import LookOptions


def status(name: str, **options: Unpack[LookOptions]) -> Status:
    """The job's status. Looking takes no lock, so it never makes a real run skip."""
    return build(Status, checked(_native.status(job_name(name), _look(options))))


def statuses(**options: Unpack[LookOptions]) -> list[Status]:
    """The status of every job in the store, by name. A record that cannot be read is logged."""
    return [build(Status, fields) for fields in checked(_native.statuses(_look(options)))]


def history(name: str, **options: Unpack[LookOptions]) -> list[PastRun]:
    """The job's past runs, newest first."""
    runs = checked(_native.history(job_name(name), _look(options)))
    return [build(PastRun, fields) for fields in runs]


def pause(
    name: str,
    *,
    duration: float | timedelta | str | None = None,
    reason: str | None = None,
    **options: Unpack[LookOptions],
) -> list[Status]:
    """Refuse the job's runs for `duration`, or an hour. Return the runs that are still going on."""
    given = None if duration is None else _options.convert_one("duration", "Duration", duration)
    why = None if reason is None else text(reason)
    running = checked(_native.pause(job_name(name), given, why, _look(options)))
    return [build(Status, fields) for fields in running]


def resume(name: str, **options: Unpack[LookOptions]) -> bool:
    """End the job's pause. Return whether it had one."""
    return checked(_native.resume(job_name(name), _look(options)))


def _look(options: LookOptions) -> _native.Options:
    return job_options(_options.convert(options, for_status=True))
