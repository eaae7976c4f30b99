"""Keep two runs of a job from overlapping, and record how each run ended.

    joblock.with_lock("backup", run_backup)    # None if another run has the lock

    with joblock.lock("backup"):               # raises joblock.Busy
        run_backup()

Every way to take a lock accepts the same options, such as store, wait and once_per.
"""

# A short job may start every minute, so this module has what an ordinary run needs, and nothing
# else is imported until it is used. These three are loaded before any program starts.
import _thread
import os
import sys

from joblock import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import TracebackType

    from typing_extensions import TypeVar, Unpack

    from joblock._decorator import exclusive
    from joblock._instance import adopt, single_instance
    from joblock._option_types import Options
    from joblock._status import PastRun, Status, history, pause, resume, status, statuses

    _T = TypeVar("_T")
    _B = TypeVar("_B", default=None)
    _Sleep = Callable[[], object]
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'joblock' has no attribute {name!r}")
        # These are statements so that PyInstaller and its kind can find the modules.
        with _no_forks():
            if name == "exclusive":
                from joblock import _decorator as module
            elif name in ("adopt", "single_instance"):
                from joblock import _instance as module
            else:
                from joblock import _status as module
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> "list[str]":
        return [*__all__, "__version__"]


__version__ = _native.VERSION
__all__ = [
    "Busy",
    "Error",
    "InvalidArgument",
    "LockLost",
    "PastRun",
    "Paused",
    "Run",
    "Status",
    "StoreError",
    "TooSoon",
    "adopt",
    "current",
    "exclusive",
    "history",
    "lock",
    "pause",
    "resume",
    "single_instance",
    "status",
    "statuses",
    "with_lock",
]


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


class Run:
    """A handle on a run, from `with joblock.lock(...)` or `joblock.current`."""

    __slots__ = ("_handle", "_request")

    def __init__(self, handle: _native.Handle, request: "_native.Request | None" = None) -> None:
        self._handle = handle
        self._request = request  # The lock lasts as long as its run can be reached.

    def held(self) -> bool:
        """Whether the lock is still ours."""
        return _checked(self._handle.held())

    def run_number(self) -> "int | None":
        """The record's `run`, in a database a fencing token, or None if it is not recorded."""
        return self._handle.run_number()

    def slot(self) -> int:
        """Which of the job's `slots` this run has, from 1."""
        return self._handle.slot()

    def checkpoint(self) -> None:
        """Record a success and go on, for a run that never ends."""
        _checked(self._handle.checkpoint())

    def fail(self, message: object) -> None:
        """Make this run end as failed, without raising. The lock stays held."""
        if isinstance(message, BaseException):
            _checked(self._handle.report(_thrown(message)))
            _keep_trace(self._handle, message)
        else:
            _checked(self._handle.report((None, _text(message), None)))


class lock:
    """The job's lock, for `with` or `async with`. Entering raises Busy if the run is refused."""

    __slots__ = ("_blocks", "_name", "_options")

    def __init__(self, name: str, **options: "Unpack[Options]") -> None:
        self._name = _job_name(name)
        self._options = _job_options(options)
        # Threads and tasks may share this object, and with slots several are inside at once.
        self._blocks: dict[_native.Request, tuple[_native.Handle, object, object]] = {}

    def __enter__(self) -> Run:
        task, sleep = _this_task()
        request = _checked(_native.request(self._name, self._options, task, sleep is not None))
        try:
            return self._enter(request, _win(request, sleep), task)
        except BaseException:
            self._blocks.pop(request, None)
            _checked(request.retract())
            raise

    def __exit__(
        self,
        kind: "type[BaseException] | None",
        error: "BaseException | None",
        traceback: "TracebackType | None",
        /,
    ) -> None:
        if block := self._leave():
            _end(*block, error)

    async def __aenter__(self) -> Run:
        with _no_forks():
            from joblock import _async
        task, _ = _this_task()
        request = _checked(_native.request(self._name, self._options, task, True))
        return self._enter(request, await _async.win(request), task)

    async def __aexit__(
        self,
        kind: "type[BaseException] | None",
        error: "BaseException | None",
        traceback: "TracebackType | None",
        /,
    ) -> None:
        if not (block := self._leave()):
            return
        if isinstance(error, GeneratorExit) or sys.is_finalizing():
            _end(*block, error)  # A coroutine that is being closed may not await.
        else:
            with _no_forks():
                from joblock import _async
            await _async.end(*block, error)

    def __repr__(self) -> str:
        return f"<joblock.lock {self._name.decode()!r}>"

    def _enter(self, request: _native.Request, handle: _native.Handle, task: int) -> Run:
        self._blocks[request] = (handle, _with_statement(), (_thread.get_ident(), task))
        return Run(handle, request)

    def _leave(self) -> "tuple[_native.Request, _native.Handle] | None":
        """The last block of this `with` statement, else of this thread and task, else of any."""
        while blocks := self._blocks.copy():
            if len(blocks) == 1:
                (request,) = blocks
            else:
                here, owner = _with_statement(), (_thread.get_ident(), _this_task()[0])
                likeness = {
                    request: (entered_at == here, entered_by == owner)
                    for request, (_, entered_at, entered_by) in blocks.items()
                }
                request = max(reversed(blocks), key=likeness.__getitem__)
            if self._blocks.pop(request, None):
                return request, blocks[request][0]
        return None


def with_lock(
    name: str,
    work: "Callable[[], _T]",
    *,
    on_busy: "Callable[[Status], _B] | None" = None,
    **options: "Unpack[Options]",
) -> "_T | _B":
    """Return work(), run under the job's lock. If refused, return on_busy(status) or None."""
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


def current(name: str) -> "Run | None":
    """A handle on the run of this job that this process holds, however it took the lock."""
    handle = _checked(_native.current(_job_name(name), _this_task()[0]))
    return Run(handle) if handle else None


# Taking a lock


def _job_name(name: object) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the job's name must be a str, not {type(name).__name__}")
    encoded = name.encode("utf-8", "surrogatepass")
    if problem := _native.check_name(encoded):
        raise _exception(problem)
    return encoded


def _job_options(keywords: "Mapping[str, object]") -> _native.Options:
    if options := _checked(_native.options(keywords)):
        return options
    with _no_forks():
        from joblock import _options
    return _options.convert(keywords)


def _this_task() -> "tuple[int, _Sleep | None]":
    """A number for this task or greenlet (0 in a bare thread), and a sleep that lets others run."""
    modules = sys.modules
    running_loop = getattr(modules.get("asyncio"), "_get_running_loop", None)
    loop = running_loop() if running_loop else None
    may_have_tasks = loop or "gevent" in modules or "eventlet" in modules
    if not may_have_tasks or sys.is_finalizing():
        return 0, None
    with _no_forks():
        from joblock import _tasks
    return _tasks.this_task(loop)


def _with_statement() -> object:
    """Tells apart the callers of `lock`'s methods. A generator's stays the same on any thread."""
    frame = sys._getframe(2).f_back
    return frame and (id(frame), frame.f_code)


def _win(request: _native.Request, sleep: "_Sleep | None") -> _native.Handle:
    """The wait is a loop in Python, so that signal handlers run between its steps."""
    while (handle := _checked(request.step())) is None:
        if sleep:
            sleep()
        else:
            _checked(request.sleep())
    return handle


# Ending a run

_CUT_OFF = b"cut off by an exit that was not the work's own"


def _end(request: _native.Request, handle: _native.Handle, error: "BaseException | None") -> None:
    if error is None:
        _checked(request.finish())
        return
    ending: _native._Ending = (None, b"interrupted", None)
    try:
        ending = (None, _CUT_OFF, None) if _is_anothers_exit(error) else _ending(error)
        _keep_trace(handle, error)
    finally:
        _checked(request.abort(ending))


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


def _ending(error: BaseException) -> "_native._Ending":
    """What an exception that ends some work means for its record."""
    if not isinstance(error, SystemExit):
        return _thrown(error)
    code = 0 if error.code is None else error.code
    if isinstance(code, int) and code.bit_length() < 64:
        return None, None, int(code)
    return None, _text(code), 1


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


def _thrown(error: BaseException) -> "_native._Ending":
    return _text(type(error).__name__), _text(error), None


def _text(value: object) -> bytes:
    """`str(value)`, or nothing if that raises: a failure is recorded whatever its message does."""
    try:
        return str(value).encode("utf-8", "surrogatepass")
    except Exception:
        return b""


def _keep_trace(handle: _native.Handle, error: BaseException) -> None:
    if isinstance(error, SystemExit) or handle.run_number() is None:
        return
    try:
        with _no_forks():
            import traceback

            lines = traceback.format_exception(type(error), error, error.__traceback__)
    except Exception:  # Out of stack, memory or descriptors. The work's exception matters more.
        return
    _checked(handle.keep_output("".join(lines).encode("utf-8", "backslashreplace")))


# The native module's answers


def _checked(answer: "_T | _native.Problem") -> "_T":
    """Log a native call's warnings and raise its problem: the call itself may run no Python."""
    while (warning := _native.next_warning()) is not None:
        _warn(warning)
    if isinstance(answer, _native.Problem):
        raise _exception(answer)
    return answer


def _exception(problem: _native.Problem) -> Error:
    if fields := problem.status():
        with _no_forks():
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


def _warn(message: str) -> None:
    try:
        with _no_forks():
            import logging
        logging.getLogger("joblock").warning("%s", message)
    except Exception:  # The interpreter is exiting, or a filter has raised.
        _native.print_warning(message)


# Late imports

_importing = _thread.RLock()


def _no_forks() -> "_thread.RLock":
    """Hold this to import. A child forked in mid-import would wait for ever for the rest."""
    # Daemon threads are stopped at exit wherever they are, and never release it.
    return _thread.RLock() if sys.is_finalizing() else _importing


def _before_fork() -> None:
    # Not for ever: the importer may need a lock that another module's hook has taken by now.
    _importing.acquire(timeout=5)


def _after_fork_in_parent() -> None:
    try:
        _importing.release()
    except RuntimeError:  # The wait ran out.
        pass


def _after_fork_in_child() -> None:
    global _importing
    _importing = _thread.RLock()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
