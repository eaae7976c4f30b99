"""How a piece of work ended, and what that means for its record."""

from joblock import _native
from joblock._calls import checked
from joblock._errors import InvalidArgument
from joblock._imports import no_forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    _T = TypeVar("_T")

_CUT_OFF = b"cut off by an exit that was not the work's own"


def end(request: _native.Request, handle: _native.Handle, error: "BaseException | None") -> None:
    if error is None:
        checked(request.finish())
        return
    ending: _native._Ending = (None, b"interrupted", None)
    try:
        ending = (None, _CUT_OFF, None) if _is_anothers_exit(error) else ending_of(error)
        keep_trace(handle, error)
    finally:
        checked(request.abort(ending))


def finished(value: "_T") -> "_T":
    """Refuse a value that is work yet to run, and keep it from running."""
    kind = type(value)
    if kind.__name__ in ("coroutine", "generator", "async_generator"):
        if hasattr(value, "close"):
            value.close()
    # asyncio.isfuture, without importing asyncio. A future that is done cannot be cancelled.
    elif not (hasattr(kind, "_asyncio_future_blocking") and value.cancel()):  # type: ignore[attr-defined]
        return value
    raise InvalidArgument(_native.DEFERRED_WORK)


def ending_of(error: BaseException) -> "_native._Ending":
    """What an exception that ends some work means for its record."""
    if not isinstance(error, SystemExit):
        return thrown(error)
    code = 0 if error.code is None else error.code
    if isinstance(code, int) and code.bit_length() < 64:
        return None, None, int(code)
    return None, text(code), 1


def _is_anothers_exit(error: BaseException) -> bool:
    """gevent and eventlet throw any greenlet's `exit(0)` into the main one, wherever it waits.

    gunicorn's workers call `exit(0)` from a signal handler, in the middle of a request.
    """
    if not isinstance(error, SystemExit) or error.code not in (0, None):
        return False
    entry = error.__traceback__
    while entry:
        module, function = entry.tb_frame.f_globals.get("__name__"), entry.tb_frame.f_code.co_name
        if str(module).startswith(("gevent.", "eventlet.")) and function.endswith("switch"):
            return True
        if str(module).startswith("gunicorn.workers."):
            return True
        entry = entry.tb_next
    return False


def thrown(error: BaseException) -> "_native._Ending":
    return text(type(error).__name__), text(error), None


def text(value: object) -> bytes:
    """`str(value)`, or nothing if that raises: a failure is recorded whatever its message does."""
    try:
        return str(value).encode("utf-8", "surrogatepass")
    except Exception:
        return b""


def keep_trace(handle: _native.Handle, error: BaseException) -> None:
    if isinstance(error, SystemExit) or handle.run_number() is None:
        return
    try:
        with no_forks():
            import traceback

            lines = traceback.format_exception(type(error), error, error.__traceback__)
    except Exception:  # Out of stack, memory or descriptors. The work's exception matters more.
        return
    checked(handle.keep_output("".join(lines).encode("utf-8", "backslashreplace")))
