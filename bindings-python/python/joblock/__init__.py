"""Keep two runs of a job from overlapping, and record how each run ended.

    joblock.with_lock("backup", run_backup)    # None if another run has the lock

    with joblock.lock("backup"):               # raises joblock.Busy
        run_backup()

Every way to take a lock accepts the same options, such as store, wait and once_per.
"""

# A short job may start every minute, so only what an ordinary run needs is imported here, and none
# of that imports a module that Python has not loaded already. The rest waits until it is used.
from joblock import _native
from joblock._errors import Busy, Error, InvalidArgument, LockLost, Paused, StoreError, TooSoon
from joblock._imports import no_forks
from joblock._lock import Run, current, lock, with_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from joblock._decorator import exclusive
    from joblock._instance import adopt, single_instance
    from joblock._monitor import (
        declare,
        forget,
        history,
        output,
        pause,
        pause_all,
        resume,
        resume_all,
        status,
        statuses,
    )
    from joblock._option_types import DeclareOptions, LookOptions, Options
    from joblock._status import PastRun, Status
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'joblock' has no attribute {name!r}")
        # These are statements so that PyInstaller and its kind can find the modules.
        with no_forks():
            if name == "exclusive":
                from joblock import _decorator as module
            elif name in ("adopt", "single_instance"):
                from joblock import _instance as module
            elif name in ("DeclareOptions", "LookOptions", "Options"):
                from joblock import _option_types as module
            elif name in ("PastRun", "Status"):
                from joblock import _status as module
            else:
                from joblock import _monitor as module
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> "list[str]":
        return [*__all__, "__version__"]


__version__ = _native.VERSION
__all__ = [
    "Busy",
    "DeclareOptions",
    "Error",
    "InvalidArgument",
    "LockLost",
    "LookOptions",
    "Options",
    "PastRun",
    "Paused",
    "Run",
    "Status",
    "StoreError",
    "TooSoon",
    "adopt",
    "current",
    "declare",
    "exclusive",
    "forget",
    "history",
    "lock",
    "output",
    "pause",
    "pause_all",
    "resume",
    "resume_all",
    "single_instance",
    "status",
    "statuses",
    "with_lock",
]

# Tracebacks and pickles name a class by its module.
for _class in (Busy, Error, InvalidArgument, LockLost, Paused, Run, StoreError, TooSoon, lock):
    _class.__module__ = __name__
