"""How a piece of work ended, and what that means for its record."""

from joblock import _native
from joblock._calls import checked
from joblock._imports import no_forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType


def end(request: _native.Request, handle: _native.Handle, error: "BaseException | None") -> None:
    if error is None:
        checked(request.finish())
        return
    ending: _native._Ending = (None, b"interrupted", None)
    try:
        ending = _interruption(error) or ending_of(error)
        keep_trace(handle, error)
    finally:
        checked(request.abort(ending))


def ending_of(error: BaseException) -> "_native._Ending":
    """What an exception that ends some work means for its record."""
    if not isinstance(error, SystemExit):
        return thrown(error)
    code = 0 if error.code is None else error.code
    if isinstance(code, int) and code.bit_length() < 64:
        words, exit_code = None, int(code)
    else:
        words, exit_code = text(code), 1
    cause = _cause_of_exit(error)
    if cause is not None:
        kind, message, _ = thrown(cause)
        return kind, message, exit_code
    return None, words, exit_code


def _cause_of_exit(exit: SystemExit) -> "BaseException | None":
    """The exception in `sys.exit(error)`, or the one whose `except` block calls `sys.exit(1)`."""
    if isinstance(exit.code, BaseException):
        return exit.code
    is_a_bare_failure = isinstance(exit.code, int) and exit.code != 0
    cause = exit.__context__ if is_a_bare_failure else None
    return None if isinstance(cause, SystemExit) else cause


def _interruption(error: BaseException) -> "_native._Ending | None":
    """An `exit(0)` is success only if it is the work's own."""
    if not isinstance(error, SystemExit) or error.code not in (0, None):
        return None
    frames = list(_frames(error))
    follows_ctrl_c = isinstance(error.__context__, KeyboardInterrupt)
    if follows_ctrl_c or any(map(_is_signal_handler, frames, frames[1:])):
        return None, _native.EXIT_IN_SIGNAL_HANDLER.encode(), None
    if any(map(_runs_other_work, frames)):
        return None, _native.EXIT_OF_OTHER_WORK.encode(), None
    return None


def _frames(error: BaseException) -> "Iterator[FrameType]":
    entry = error.__traceback__
    while entry:
        yield entry.tb_frame
        entry = entry.tb_next


def _is_signal_handler(caller: "FrameType", frame: "FrameType") -> bool:
    """A handler is given the frame that it interrupts. One that deletes that is still installed."""
    for value in frame.f_locals.values():
        if value is caller or (type(value) is tuple and any(item is caller for item in value)):
            return True
    with no_forks():
        import signal
    handlers = map(signal.getsignal, signal.valid_signals())
    return any(getattr(handler, "__code__", None) is frame.f_code for handler in handlers)


def _runs_other_work(frame: "FrameType") -> bool:
    """Whether a scheduler is passing on an exit from some other greenlet, or from a callback."""
    module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
    if (module, function) == ("asyncio.events", "_run"):
        owner = getattr(frame.f_locals["self"]._callback, "__self__", None)
        is_a_task = hasattr(owner, "get_coro")
        return not is_a_task
    return module.startswith(("gevent.", "eventlet.")) and function.endswith("switch")


def thrown(error: BaseException) -> "_native._Ending":
    """A group's own message says only how many exceptions it has."""
    while any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return text(type(error).__name__), text(error), None


def text(value: object) -> bytes:
    """`str(value)`, or nothing if that raises: a failure is recorded whatever its message does."""
    try:
        return str(value).encode("utf-8", "surrogatepass")
    except Exception:
        return b""


def keep_trace(handle: _native.Handle, error: BaseException) -> None:
    if handle.run_number() is not None and (trace := trace_of(error)):
        checked(handle.keep_output(trace))


def trace_of(error: BaseException) -> "bytes | None":
    shown = _cause_of_exit(error) if isinstance(error, SystemExit) else error
    if shown is None:
        return None
    try:
        with no_forks():
            import traceback

            lines = traceback.format_exception(type(shown), shown, shown.__traceback__)
    except Exception:  # Out of stack, memory or descriptors. The work's exception matters more.
        return None
    return "".join(lines).encode("utf-8", "backslashreplace")
