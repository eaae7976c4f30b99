"""Keep two runs of a job from overlapping, and record how each run ended.

    joblock.with_lock("backup", run_backup)    # None if another run has the lock

    with joblock.lock("backup"):               # raises joblock.Busy
        run_backup()

Every way to take a lock accepts the options store, path, key, wait, fail_open,
stalled_after and overdue_after.
"""

# A short job may start every minute, so nothing else is imported until it is needed.
from joblock._native import VERSION, Run, adopt, lock, single_instance, status, statuses, with_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from joblock._decorator import exclusive
    from joblock._status import Status
else:

    def __getattr__(name: str) -> object:
        if name == "exclusive":
            from joblock._decorator import exclusive

            return exclusive
        if name == "Status":
            from joblock._status import Status

            return Status
        raise AttributeError(f"module 'joblock' has no attribute {name!r}")


__version__ = VERSION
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
