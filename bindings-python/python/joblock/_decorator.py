"""The `exclusive` decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from joblock._endings import finished
from joblock._errors import Busy
from joblock._lock import lock, with_lock

if TYPE_CHECKING:
    from typing import Protocol, overload

    from typing_extensions import ParamSpec, TypeVar, Unpack

    from joblock._option_types import Options
    from joblock._status import Status

    _P = ParamSpec("_P")
    _T = TypeVar("_T")
    _A = TypeVar("_A")
    _B = TypeVar("_B", default=None)
    _B_co = TypeVar("_B_co", covariant=True)

    class _Decorator(Protocol[_B_co]):  # type: ignore[misc]  # mypy counts self as an input.
        """A refused call has on_busy's value, which a coroutine function awaits if it can."""

        @overload
        def __call__(
            self: _Decorator[Awaitable[_A]],
            function: Callable[_P, Coroutine[Any, Any, _T]],
            /,
        ) -> Callable[_P, Coroutine[Any, Any, _T | _A]]: ...
        @overload
        def __call__(
            self, function: Callable[_P, Coroutine[Any, Any, _T]], /
        ) -> Callable[_P, Coroutine[Any, Any, _T | _B_co]]: ...
        @overload
        def __call__(self, function: Callable[_P, _T], /) -> Callable[_P, _T | _B_co]: ...


def exclusive(
    name: str, *, on_busy: Callable[[Status], _B] | None = None, **options: Unpack[Options]
) -> _Decorator[_B]:
    """Make every call of a function or coroutine function behave like `with_lock`."""
    if not isinstance(name, str):
        example = getattr(name, "__name__", "backup")
        raise TypeError(f'exclusive needs a name for the job: @joblock.exclusive("{example}")')
    # A mistake should show at import, not at the first call.
    lock(name, **options)
    if not (on_busy is None or callable(on_busy)):
        raise TypeError("on_busy must be callable: pass f, not f()")

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: object, **kwargs: object) -> object:
            work = functools.partial(function, *args, **kwargs)
            return with_lock(name, work, on_busy=on_busy, **options)

        async def call_async(*args: object, **kwargs: object) -> object:
            async with AsyncExitStack() as stack:
                try:
                    await stack.enter_async_context(lock(name, **options))
                except Busy as busy:
                    answer = on_busy(busy.status) if on_busy else None
                    return await answer if inspect.isawaitable(answer) else answer
                return finished(await function(*args, **kwargs))

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        return functools.wraps(function)(wrapper)

    return decorate
