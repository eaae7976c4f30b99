"""Calling the native module: its arguments, its answers, and the wait for a lock."""

import sys

from joblock import _native
from joblock._errors import Busy, Error, InvalidArgument, LockLost, Paused, StoreError, TooSoon
from joblock._imports import no_forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import TypeVar

    _T = TypeVar("_T")
    _Sleep = Callable[[], object]


def job_name(name: object) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the job's name must be a str, not {type(name).__name__}")
    encoded = name.encode("utf-8", "surrogatepass")
    if problem := _native.check_name(encoded):
        raise _exception(problem)
    return encoded


def job_options(keywords: "Mapping[str, object]") -> _native.Options:
    options = _native.options(keywords)
    if options is None:
        with no_forks():
            from joblock import _options
        options = _native.options(_options.convert(keywords))
        assert options, "every value is of a built-in type by now"
    if type(options) is _native.Problem:
        raise _exception(options)
    return options


def this_task() -> "tuple[int, _Sleep | None]":
    """A number for this task or greenlet (0 in a bare thread), and a sleep that lets others run."""
    modules = sys.modules
    loop = _running_loop() if "asyncio" in modules else None
    may_have_tasks = loop or "gevent" in modules or "eventlet" in modules
    if not may_have_tasks or sys.is_finalizing():
        return 0, None
    with no_forks():
        from joblock import _tasks
    return _tasks.this_task(loop)


def _running_loop() -> object:
    """Another thread may be only half-way through importing asyncio."""
    running_loop = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return running_loop() if running_loop else None


def win(request: _native.Request, sleep: "_Sleep | None") -> _native.Handle:
    """The wait is a loop in Python, so that signal handlers run between its steps."""
    while (handle := checked(request.step())) is None:
        if sleep:
            sleep()
        else:
            checked(request.sleep())
    return handle


def checked(answer: "_T | _native.Problem") -> "_T":
    """Log a native call's warnings and raise its problem: the call itself may run no Python."""
    while (warning := _native.next_warning()) is not None:
        warn(warning)
    if type(answer) is _native.Problem:
        raise _exception(answer)
    return answer


def _exception(problem: _native.Problem) -> Error:
    if fields := problem.status():
        with no_forks():
            from joblock import _status
        holder = _status.build(_status.Status, fields)
        kinds = {"too_soon": TooSoon, "paused": Paused}
        return kinds.get(holder.refusal or "busy", Busy)(problem.message, holder)
    if problem.kind == "invalid":
        return InvalidArgument(problem.message)
    if problem.kind == "lost":
        return LockLost(problem.message)
    error = StoreError(problem.message)
    error.errno = problem.os_error
    if sys.platform == "win32" and problem.os_error is not None:
        error.winerror = problem.os_error
        error.errno = OSError(0, "", None, problem.os_error).errno
    return error


def warn(message: str) -> None:
    try:
        with no_forks():
            import logging
        logging.getLogger("joblock").warning("%s", message)
    except Exception:  # The interpreter is exiting, or a filter has raised.
        _native.print_warning(message)
