"""The `exclusive` decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from joblock._errors import Busy
from joblock._lock import finished, lock, with_lock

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
    name: str | Callable[..., str],
    *,
    on_busy: Callable[[Status], _B] | None = None,
    **options: Unpack[Options],
) -> _Decorator[_B]:
    """Make every call of a function or coroutine function behave like `with_lock`.

    `name` may be a function, which makes the job's name from the call's arguments.
    """
    # A mistake should show at import, not at the first call.
    if callable(name) and _is_plainly_the_work(name):
        raise _name_is_missing(name)
    lock("job" if callable(name) else name, **options)
    if not (on_busy is None or callable(on_busy)):
        raise TypeError("on_busy must be callable: pass f, not f()")
    name_of = name if callable(name) else lambda *_, **__: name

    def decorate(function: Any = None, /, *more: object, **keywords: object) -> Callable[..., Any]:
        # After a bare @exclusive, this function is called in place of the work.
        if callable(name) and (more or keywords or not callable(function)):
            raise _name_is_missing(name)

        def call(*args: object, **kwargs: object) -> object:
            work = functools.partial(function, *args, **kwargs)
            return with_lock(name_of(*args, **kwargs), work, on_busy=on_busy, **options)

        async def call_async(*args: object, **kwargs: object) -> object:
            job = lock(name_of(*args, **kwargs), **options)
            async with AsyncExitStack() as stack:
                try:
                    run = await stack.enter_async_context(job)
                except Busy as busy:
                    answer = on_busy(busy.status) if on_busy else None
                    return await answer if inspect.isawaitable(answer) else answer
                return finished(run, await function(*args, **kwargs))

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        return functools.wraps(function)(wrapper)

    return decorate


def _is_plainly_the_work(function: Callable[..., object]) -> bool:
    """Whether a function cannot be meant to make a name, and so is under a bare `@exclusive`."""
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    signature = inspect.signature(function)
    returns_nothing = signature.return_annotation in (None, "None")
    return returns_nothing or not signature.parameters or inspect.iscoroutinefunction(function)


def _name_is_missing(work: object) -> TypeError:
    example = getattr(work, "__name__", "backup")
    return TypeError(f'exclusive needs a name for the job: @joblock.exclusive("{example}")')
