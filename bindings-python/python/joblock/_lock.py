"""Holding a lock for a block or a call."""

import _thread
import sys

from joblock import _native
from joblock._calls import checked, job_name, job_options, this_task, win
from joblock._deferred import refuse_unfinished
from joblock._endings import end, keep_trace, text, thrown
from joblock._errors import Busy
from joblock._imports import no_forks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from types import TracebackType
    from typing import Any

    from typing_extensions import TypeVar, Unpack

    from joblock._option_types import Options
    from joblock._status import Status

    _T = TypeVar("_T")
    _B = TypeVar("_B", default=None)
    # A type checker cannot solve this for a coroutine, and so rejects an async function as work.
    _NotAsync = TypeVar("_NotAsync")
    # A run's handle, and the `with` statement, thread and task that entered it.
    _Block = tuple[_native.Handle, object, int, int]


class Run:
    """A handle on a run, from `with joblock.lock(...)` or `joblock.current`."""

    __slots__ = ("_handle", "_request")

    def __init__(self, handle: _native.Handle, request: "_native.Request | None" = None) -> None:
        self._handle = handle
        self._request = request  # The lock lasts as long as its run can be reached.

    def held(self) -> bool:
        """Whether the lock is still ours."""
        return checked(self._handle.held())

    def stop_requested(self) -> bool:
        """Whether `joblock stop` has asked this run to stop. Once it says so, the run will fail."""
        return checked(self._handle.stop_requested())

    def run_number(self) -> "int | None":
        """The record's `run`, in a database a fencing token, or None if it is not recorded."""
        return self._handle.run_number()

    def slot(self) -> int:
        """Which of the job's `slots` this run has, from 1."""
        return self._handle.slot()

    def checkpoint(self) -> None:
        """Record a success and go on, for a run that never ends."""
        checked(self._handle.checkpoint())

    def fail(self, message: object) -> None:
        """Make this run end as failed, without raising. The lock stays held.

        Under `single_instance` the failure shows at once, and the next checkpoint clears it.
        """
        if isinstance(message, BaseException):
            checked(self._handle.fail(thrown(message)))
            keep_trace(self._handle, message)
        else:
            checked(self._handle.fail((None, text(message), None)))


class lock:
    """The job's lock, for `with` or `async with`. Entering raises Busy if the run is refused."""

    __slots__ = ("_blocks", "_name", "_options")

    def __init__(self, name: str, **options: "Unpack[Options]") -> None:
        self._name = job_name(name)
        self._options = job_options(options)
        # Threads and tasks may share this object, and with slots several are inside at once.
        self._blocks: dict[_native.Request, _Block] = {}

    def __enter__(self) -> Run:
        task, sleep = this_task()
        request = checked(_native.request(self._name, self._options, task, sleep is not None))
        try:
            return self._enter(request, win(request, sleep), task)
        except BaseException:
            self._blocks.pop(request, None)
            checked(request.retract())
            raise

    def __exit__(
        self,
        kind: "type[BaseException] | None",
        error: "BaseException | None",
        traceback: "TracebackType | None",
        /,
    ) -> None:
        if block := self._leave():
            request, handle = block
            end(request, handle, error)

    async def __aenter__(self) -> Run:
        with no_forks():
            from joblock import _async
        _async.require_asyncio()
        task, _ = this_task()
        request = checked(_native.request(self._name, self._options, task, True))
        return self._enter(request, await _async.win_on_a_thread(request), task)

    async def __aexit__(
        self,
        kind: "type[BaseException] | None",
        error: "BaseException | None",
        traceback: "TracebackType | None",
        /,
    ) -> None:
        block = self._leave()
        if block is None:
            return
        request, handle = block
        if isinstance(error, GeneratorExit) or sys.is_finalizing():
            end(request, handle, error)  # A coroutine that is being closed may not await.
        else:
            with no_forks():
                from joblock import _async
            await _async.end_on_a_thread(request, handle, error)

    def __repr__(self) -> str:
        return f"<joblock.lock {self._name.decode()!r}>"

    def _enter(self, request: _native.Request, handle: _native.Handle, task: int) -> Run:
        self._blocks[request] = (handle, _with_statement(), _thread.get_ident(), task)
        if "contextvars" in sys.modules:  # If not, nothing passes a context on.
            with no_forks():
                from joblock import _context
            _context.add(self._name, handle)
        return Run(handle, request)

    def _leave(self) -> "tuple[_native.Request, _native.Handle] | None":
        """Take out the block that is ending. Other threads may be taking out theirs."""
        while blocks := self._blocks.copy():
            if len(blocks) == 1:
                (request,) = blocks
            else:
                request = _likeliest(blocks, _with_statement())
            if block := self._blocks.pop(request, None):
                return request, block[0]
        return None


def _likeliest(blocks: "dict[_native.Request, _Block]", statement: object) -> _native.Request:
    """The last block of this `with` statement, else of this thread and task, else of any."""
    owner = (_thread.get_ident(), this_task()[0])

    def likeness(request: _native.Request) -> "tuple[bool, bool]":
        _, entered_at, thread, task = blocks[request]
        return entered_at == statement, (thread, task) == owner

    return max(reversed(blocks), key=likeness)


def _with_statement() -> object:
    """Tells apart the callers of `lock`'s methods. A generator's stays the same on any thread."""
    try:
        frame = sys._getframe(3)
    except ValueError:  # The caller is not Python code.
        return None
    return id(frame), frame.f_code


def with_lock(
    name: str,
    work: "Callable[[], _T | Coroutine[Any, Any, _NotAsync]]",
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
            return finished(run, work())  # type: ignore[return-value]
    except Busy as busy:
        if run:  # It is about some other lock, inside the work.
            raise
        holder = busy.status
    return on_busy(holder) if on_busy else None  # type: ignore[return-value]


def finished(run: Run, value: "_T") -> "_T":
    """What the work returned, unless that is work yet to run."""
    if value is not None and (failure := refuse_unfinished(value)) is not None:
        run.fail(failure)
    return value


def current(name: str) -> "Run | None":
    """The run of this job that is the caller's own, or that of the task which started it."""
    encoded = job_name(name)
    handle = _inherited(encoded) or checked(_native.current(encoded, _lineage()))
    return Run(handle) if handle else None


def _inherited(name: bytes) -> "_native.Handle | None":
    if "joblock._context" not in sys.modules:
        return None
    with no_forks():
        from joblock import _context
    return _context.find(name)


def _lineage() -> "list[int]":
    task, _ = this_task()
    if task == 0 or "greenlet" not in sys.modules:
        return [task]
    from joblock import _tasks  # this_task has loaded it.

    return [task, *_tasks.greenlet_ancestors()]
