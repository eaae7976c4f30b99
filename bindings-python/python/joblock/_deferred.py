"""Values that stand for work which has yet to run, and so would run after the release."""

import sys

from joblock import _native
from joblock._errors import InvalidArgument

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A context manager with one of these is a file, a connection or the like, and is open already.
_SIGNS_OF_A_RESOURCE = ("close", "aclose", "cleanup", "release", "shutdown", "__fspath__")


def refuse_unfinished(value: "Any") -> "BaseException | None":
    """Raise if `value` has yet to run. If it is a future that has failed, return its exception."""
    kind = type(value)
    if issubclass(kind, getattr(sys.modules.get("concurrent.futures"), "Future", ())):
        if value.done():
            return _failure_of(value)
        if not value.cancel():
            value.exception()  # It has begun, and must not go on unlocked: this waits for it.
    elif hasattr(kind, "_asyncio_future_blocking"):  # asyncio.isfuture, without the import.
        if value.done():
            return _failure_of(value)
        value.cancel()
    elif kind.__name__ in ("coroutine", "generator"):
        value.close()
    elif not (kind.__name__ == "async_generator" or _is_pending(value)):
        return None
    raise InvalidArgument(_native.DEFERRED_WORK)


def _failure_of(future: "Any") -> "BaseException | None":
    try:
        future.result()
    except BaseException as error:
        return error
    return None


def _is_pending(value: object) -> bool:
    kind = type(value)
    if hasattr(kind, "__await__"):
        return True
    if not (hasattr(kind, "__enter__") or hasattr(kind, "__aenter__")):
        return False
    has_exited = getattr(value, "returncode", None) is not None  # As a subprocess.Popen says.
    return not (has_exited or any(hasattr(value, sign) for sign in _SIGNS_OF_A_RESOURCE))
