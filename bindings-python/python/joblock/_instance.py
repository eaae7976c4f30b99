"""Locks for the life of the process, and what Python knows of its ending that `exit()` does not."""

from __future__ import annotations

import atexit
import sys

from joblock import _native
from joblock._calls import checked, job_name, job_options, this_task, win
from joblock._endings import ending_of, trace_of
from joblock._errors import Busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from joblock._option_types import Options


def single_instance(name: str, **options: Unpack[Options]) -> bool:
    """Take the job's lock until the process ends. If refused, log why and return False."""
    request = checked(_native.request_instance(job_name(name), job_options(options)))
    _, sleep = this_task()
    try:
        win(request, sleep)
        _watch_exit()
    except Busy:
        return False
    finally:
        checked(request.retract())  # This ends a wait. A lock that was won is the process's.
    return True


def adopt(name: str) -> bool:
    """After daemonising, make this process the holder of a single_instance lock, if it can be."""
    if not checked(_native.adopt(job_name(name))):
        return False
    _watch_exit()
    return True


def _watch_exit() -> None:
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        # Its workers leave by os._exit, which runs no exit handlers but its own.
        from multiprocessing.util import Finalize

        Finalize(None, _at_worker_exit, exitpriority=-sys.maxsize)


def _at_worker_exit() -> None:
    """multiprocessing tells its handlers nothing, so ask the frame that is running them."""
    frame = sys._getframe().f_back
    while frame:
        module = frame.f_globals.get("__name__")
        if module == "multiprocessing.process":  # Older Pythons: the exception is on its way out.
            return _exiting(sys.exc_info()[1], is_last_chance=True)
        if module in ("multiprocessing.popen_fork", "multiprocessing.forkserver"):
            return _exiting(SystemExit(frame.f_locals.get("code", 1)), is_last_chance=True)
        frame = frame.f_back


def _at_exit() -> None:
    uncaught = _uncaught()
    # After Ctrl-C, Python ends by raising SIGINT and not by calling exit().
    is_interrupted = isinstance(uncaught, KeyboardInterrupt)
    _exiting(uncaught, is_last_chance=is_interrupted or not _native.SEES_EXIT_CODE)


def _uncaught() -> BaseException | None:
    """Consoles and tkinter also keep the exceptions that they handle in sys.last_value."""
    traceback = getattr(sys, "last_traceback", None)
    reached_the_top = traceback is not None and traceback.tb_frame.f_back is None
    return sys.last_value if reached_the_top and not hasattr(sys, "ps1") else None


def _exiting(uncaught: BaseException | None, *, is_last_chance: bool) -> None:
    if uncaught is not None:
        # To import `traceback` now would make Python forget Ctrl-C, and exit with 1 instead.
        trace = None if isinstance(uncaught, KeyboardInterrupt) else trace_of(uncaught)
        checked(_native.report_exit(ending_of(uncaught), trace))
    if is_last_chance:
        checked(_native.record_exit())
