"""Looking at jobs, and declaring, pausing and forgetting them."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from joblock import _native, _options
from joblock._calls import checked, job_name, job_options
from joblock._endings import text
from joblock._errors import InvalidArgument
from joblock._status import PastRun, Status, build

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from joblock._option_types import DeclareOptions, LookOptions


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


def output(name: str, *, run: int | None = None, **options: Unpack[LookOptions]) -> bytes | None:
    """The output that is kept of the run with this number, or else the job's latest."""
    if isinstance(run, int) and not 0 <= run < 2**64:
        raise InvalidArgument(f"there is no run {run}")
    return checked(_native.output(job_name(name), run, _look(options)))


def declare(name: str, **options: Unpack[DeclareOptions]) -> None:
    """Store the job's schedule and limits without a run, so that it can have alerts before one."""
    given = job_options(_options.convert(options, _options.DECLARING_KINDS))
    checked(_native.declare(job_name(name), given))


def forget(name: str, **options: Unpack[LookOptions]) -> bool:
    """Blank a retired job's record, history, output and period. Return whether it had any.

    Raises Busy if the job is running.
    """
    return checked(_native.forget(job_name(name), _look(options)))


def pause(
    name: str,
    *,
    duration: float | timedelta | str | None = None,
    reason: str | None = None,
    **options: Unpack[LookOptions],
) -> list[Status]:
    """Refuse the job's runs for `duration`, or an hour. Return the runs that are still going on."""
    return _pause(job_name(name), duration, reason, options)


def pause_all(
    *,
    duration: float | timedelta | str | None = None,
    reason: str | None = None,
    **options: Unpack[LookOptions],
) -> list[Status]:
    """Like `pause`, for every job in the store, even one that has never run."""
    return _pause(None, duration, reason, options)


def _pause(
    name: bytes | None, duration: object, reason: str | None, options: LookOptions
) -> list[Status]:
    given = None if duration is None else _options.convert_one("duration", "Duration", duration)
    why = None if reason is None else text(reason)
    running = checked(_native.pause(name, given, why, _look(options)))
    return [build(Status, fields) for fields in running]


def resume(name: str, **options: Unpack[LookOptions]) -> bool:
    """End the job's pause. Return whether it had one."""
    return checked(_native.resume(job_name(name), _look(options)))


def resume_all(**options: Unpack[LookOptions]) -> bool:
    """End the pause that `pause_all` began. Return whether there was one."""
    return checked(_native.resume(None, _look(options)))


def _look(options: LookOptions) -> _native.Options:
    return job_options(_options.convert(options, _options.STATUS_KINDS))
