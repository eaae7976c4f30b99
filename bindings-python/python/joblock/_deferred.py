"""Values that stand for work which has yet to run, and so would run after the release."""

import sys

from joblock import _native
from joblock._errors import InvalidArgument

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PLAIN_TYPES = frozenset({bool, int, float, str, bytes})
_COLLECTIONS = frozenset({list, tuple, set, frozenset, dict})
# Each runs code of the work's only when it is iterated or awaited.
_LAZY_TYPES = ("coroutine", "generator", "async_generator", "map", "filter", "starmap")
# A context manager with one of these is a file, a connection or the like, and is open already.
_SIGNS_OF_A_RESOURCE = ("close", "aclose", "cleanup", "release", "shutdown", "__fspath__")


def refuse_unfinished(value: "Any") -> "BaseException | None":
    """Raise if `value` has yet to run. If it is a future that has failed, return its exception."""
    if type(value) in _PLAIN_TYPES:
        return None
    pieces = _tasks_in(value) if type(value) in _COLLECTIONS else [value]
    if unfinished := [piece for piece in pieces if _is_unfinished(piece)]:
        _call_off(unfinished)
        raise InvalidArgument(_native.DEFERRED_WORK)
    for piece in pieces:
        if (failure := _failure_of(piece)) is not None:
            return failure
    return None


def _tasks_in(collection: "Any") -> "list[Any]":
    """As in `[pool.submit(send, user) for user in users]`. Any other member is only a result."""
    members = [*collection, *collection.values()] if type(collection) is dict else [*collection]
    kinds = {kind for kind in set(map(type, members)) if _is_a_task(kind)}
    return [member for member in members if type(member) in kinds] if kinds else []


def _is_a_task(kind: type) -> bool:
    is_a_future = _is_a_future(kind) or _is_a_pools_result(kind)
    return is_a_future or _is_a_worker(kind) or kind.__name__ == "coroutine"


def _is_unfinished(value: "Any") -> bool:
    kind = type(value)
    if _is_a_future(kind):
        return not value.done()
    if _is_a_pools_result(kind):
        return not value.ready()
    if _is_a_worker(kind):
        return _is_alive(value)
    if kind.__name__ in _LAZY_TYPES or hasattr(kind, "__await__"):
        return True
    if not (hasattr(kind, "__enter__") or hasattr(kind, "__aenter__")):
        return False
    has_exited = getattr(value, "returncode", None) is not None  # As a subprocess.Popen says.
    return not (has_exited or any(hasattr(value, sign) for sign in _SIGNS_OF_A_RESOURCE))


def _is_alive(worker: "Any") -> bool:
    try:
        return bool(worker.is_alive())
    except ValueError:  # It is a process that has been closed.
        return False


def _call_off(pieces: "list[Any]") -> None:
    """A future that has begun must not go on unlocked, so this waits for it."""
    for piece in pieces:
        if _is_a_future(type(piece)):
            piece.cancel()
        elif type(piece).__name__ in ("coroutine", "generator"):
            piece.close()
    for piece in pieces:
        if _is_an_executors_future(type(piece)) and not piece.cancelled():
            piece.exception()


def _failure_of(value: "Any") -> "BaseException | None":
    try:
        if _is_a_future(type(value)):
            value.result()
        elif _is_a_pools_result(type(value)):
            value.get()
    except BaseException as error:
        return error
    return None


def _is_a_future(kind: type) -> bool:
    is_asyncios = hasattr(kind, "_asyncio_future_blocking")  # asyncio.isfuture, without the import.
    return is_asyncios or _is_an_executors_future(kind)


def _is_an_executors_future(kind: type) -> bool:
    return _extends(kind, "concurrent.futures", "Future")


def _is_a_pools_result(kind: type) -> bool:
    return _extends(kind, "multiprocessing.pool", "ApplyResult")


def _is_a_worker(kind: type) -> bool:
    is_a_thread = _extends(kind, "threading", "Thread")
    return is_a_thread or _extends(kind, "multiprocessing.process", "BaseProcess")


def _extends(kind: type, module: str, name: str) -> bool:
    """A module that has not been imported has no instances."""
    base = getattr(sys.modules.get(module), name, None)
    return isinstance(base, type) and issubclass(kind, base)
