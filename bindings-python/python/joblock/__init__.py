"""Keep two runs of a job from overlapping, and record how each run ended.

    joblock.with_lock("backup", run_backup)    # None if another run has the lock

    with joblock.lock("backup"):               # raises joblock.Busy
        run_backup()

Every way to take a lock accepts the options store, path, key, wait, fail_open,
stalled_after and overdue_after.
"""

# A short job may start every minute, so nothing else is imported until it is needed.
from joblock import _native
from joblock._native import Run, adopt, lock, single_instance, status, statuses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import TypeVar, Unpack

    from joblock._decorator import exclusive
    from joblock._native import Options
    from joblock._status import Status

    _T = TypeVar("_T")
    _B = TypeVar("_B", default=None)
else:

    def __getattr__(name: str) -> object:
        if name == "exclusive":
            from joblock._decorator import exclusive

            return exclusive
        if name == "Status":
            from joblock._status import Status

            return Status
        raise AttributeError(f"module 'joblock' has no attribute {name!r}")

    def __dir__() -> "list[str]":
        return [*__all__, "__version__"]


__version__ = _native.VERSION
__all__ = [
    "Busy",
    "Error",
    "InvalidArgument",
    "LockLost",
    "Run",
    "Status",
    "StoreError",
    "adopt",
    "exclusive",
    "lock",
    "single_instance",
    "status",
    "statuses",
    "with_lock",
]


class Error(Exception):
    """The base of joblock's exceptions."""


class Busy(Error):
    """Another run holds the lock. `status` says which."""

    def __init__(self, message: str, status: "Status") -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class InvalidArgument(Error, ValueError):
    """A bad name, option or piece of work."""


class StoreError(Error, OSError):
    """The store cannot be used."""


class LockLost(Error):
    """The lock was lost in mid-run, so another run may have overlapped this one."""


def with_lock(
    name: str,
    work: "Callable[[], _T]",
    *,
    on_busy: "Callable[[Status], _B] | None" = None,
    **options: "Unpack[Options]",
) -> "_T | _B":
    """Return work(), run under the job's lock. If it is busy, return on_busy(status) or None."""
    if not callable(work) or not (on_busy is None or callable(on_busy)):
        raise TypeError("work and on_busy must be callable: pass f, not f()")
    run = None
    try:
        with lock(name, **options) as run:
            return _finished(work())
    except Busy as busy:
        if run:  # It is about some other lock, inside the work.
            raise
        holder = busy.status
    return on_busy(holder) if on_busy else None  # type: ignore[return-value]


def _finished(value: "_T") -> "_T":
    """Refuse a value that is work yet to run, and keep it from running."""
    kind = type(value)
    if kind.__name__ in ("coroutine", "generator", "async_generator"):
        if hasattr(value, "close"):
            value.close()
    # asyncio.isfuture, without importing asyncio. A future that is done cannot be cancelled.
    elif not (hasattr(kind, "_asyncio_future_blocking") and value.cancel()):  # type: ignore[attr-defined]
        return value
    raise InvalidArgument(_native.DEFERRED_WORK)
