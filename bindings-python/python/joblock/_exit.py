"""What Python knows of a process's ending that the C library's `exit()` does not."""

import atexit
import sys

from joblock import _native


def watch() -> None:
    """Have the end of this process recorded for its single_instance locks."""
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        # Its workers leave by os._exit, which runs no exit handlers but its own.
        from multiprocessing.util import Finalize

        Finalize(None, lambda: _exiting(sys.exc_info()[1], True), exitpriority=-sys.maxsize)


def _at_exit() -> None:
    uncaught = _uncaught()
    # After Ctrl-C, Python ends by raising SIGINT and not by calling exit().
    _exiting(uncaught, isinstance(uncaught, KeyboardInterrupt) or not _native.SEES_EXIT_CODE)


def _uncaught() -> "BaseException | None":
    """Consoles and tkinter also keep the exceptions that they handle in sys.last_value."""
    traceback = getattr(sys, "last_traceback", None)
    reached_the_top = traceback is not None and traceback.tb_frame.f_back is None
    return sys.last_value if reached_the_top and not hasattr(sys, "ps1") else None


def _exiting(uncaught: "BaseException | None", last_chance: bool) -> None:
    if uncaught is not None:
        _native.report_exit(uncaught)
    if last_chance:
        _native.record_exit()
