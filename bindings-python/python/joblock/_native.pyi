from collections.abc import Callable
from datetime import timedelta
from os import PathLike
from types import TracebackType
from typing import TypedDict, final, type_check_only

from typing_extensions import Unpack

from joblock._status import Status

__all__ = [
    "DEFERRED_WORK",
    "SEES_EXIT_CODE",
    "VERSION",
    "Run",
    "adopt",
    "lock",
    "record_exit",
    "report_exit",
    "single_instance",
    "status",
    "statuses",
]

DEFERRED_WORK: str
SEES_EXIT_CODE: bool
VERSION: str

@type_check_only
class LookOptions(TypedDict, total=False):
    store: str | PathLike[str] | None
    """A directory or a database URL. The default is JOBLOCK_STORE, else /tmp."""
    path: str | PathLike[str] | None
    """Lock exactly this file. Unless its name ends in .lock it is never written."""
    key: str | int | None
    """In a database, use exactly this lock name (MySQL) or integer (PostgreSQL)."""
    stalled_after: float | timedelta | None
    """A run older than this many seconds is stalled."""
    overdue_after: float | timedelta | None
    """No success for this many seconds is overdue."""

@type_check_only
class Options(LookOptions, total=False):
    wait: float | timedelta | None
    """How many seconds to wait for the holder. The default never blocks; math.inf is allowed."""
    fail_open: bool | None
    """If the store cannot be used, log a warning and run the work unlocked."""

@final
class lock:
    """The job's lock, for `with` or `async with`. Entering raises Busy if another run holds it."""

    def __new__(cls, name: str, **options: Unpack[Options]) -> lock: ...
    def __enter__(self) -> Run: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    async def __aenter__(self) -> Run: ...
    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def _enter(self, task: int | None, check: Callable[[], None] | None) -> Run: ...
    def _exit(self, task: int | None, error: BaseException | None) -> None: ...

@final
class Run:
    """The run that a `with joblock.lock(...)` block is."""

    def held(self) -> bool:
        """Whether the lock is still ours."""

    def run_number(self) -> int | None:
        """The record's `run`, in a database a fencing token, or None if it is not recorded."""

    def fail(self, message: object) -> None:
        """Make this run end as failed, without raising. The lock stays held."""

def single_instance(name: str, **options: Unpack[Options]) -> bool:
    """Take the job's lock until the process ends. If another has it, log who and return False."""

def adopt(name: str) -> bool:
    """After daemonising, make this process the holder of a single_instance lock, if it can be."""

def status(name: str, **options: Unpack[LookOptions]) -> Status:
    """The job's status. Looking takes no lock, so it never makes a real run skip."""

def statuses(**options: Unpack[LookOptions]) -> list[Status]:
    """The status of every job in the store, by name. A record that cannot be read is logged."""

def report_exit(error: BaseException) -> None: ...
def record_exit() -> None: ...
