"""The exceptions."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from joblock._status import Status


class Error(Exception):
    """The base of joblock's exceptions."""


class Busy(Error):
    """The run was refused. Unless a subclass says otherwise, `status` names who holds the lock."""

    def __init__(self, message: str, status: "Status") -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class TooSoon(Busy):
    """The job has already run in this period of `once_per`."""


class Paused(Busy):
    """The job is paused. `status` says why, and until when."""


class InvalidArgument(Error, ValueError):
    """A bad name, option or piece of work."""


class StoreError(Error, OSError):
    """The store cannot be used. `errno` is the system's reason, if it gave one."""

    def __reduce__(self) -> "tuple[object, ...]":
        return type(self), self.args, {**vars(self), "errno": self.errno}


class LockLost(Error):
    """The lock was lost in mid-run, so another run may have overlapped this one."""
