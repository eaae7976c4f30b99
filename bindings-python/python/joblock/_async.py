"""`async with joblock.lock(...)`: whatever may block happens on another thread."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from joblock import _tasks
from joblock._calls import checked, warn, win
from joblock._endings import end
from joblock._errors import InvalidArgument
from joblock._native import Handle, Request

T = TypeVar("T")


def require_asyncio() -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        raise InvalidArgument(
            "`async with joblock.lock` needs asyncio: under another event loop, use a plain `with`"
        ) from None


async def win_on_a_thread(request: Request) -> Handle:
    given_up = threading.Event()

    def wait() -> Handle:
        # Where threads are patched, this one is a greenlet.
        sleep_once = _tasks.green_sleep() or request.sleep

        def sleep() -> None:
            checked(sleep_once())
            if given_up.is_set():
                raise asyncio.CancelledError

        try:
            return win(request, sleep)
        except BaseException:
            checked(request.retract())
            raise

    def retract_if_won() -> None:
        if attempt.exception() is None:
            checked(request.retract())

    attempt = _on_a_thread(wait, daemon=True)
    try:
        return await asyncio.wrap_future(attempt)
    except asyncio.CancelledError:
        given_up.set()
        # The thread may be winning just now. The task is not cancelled until that is undone.
        await _to_the_end(retract_if_won)
        raise
    except GeneratorExit:  # A coroutine that is being closed may not await.
        given_up.set()
        attempt.add_done_callback(lambda _: retract_if_won())
        raise


async def end_on_a_thread(request: Request, handle: Handle, error: BaseException | None) -> None:
    await _to_the_end(lambda: end(request, handle, error))


async def _to_the_end(action: Callable[[], None]) -> None:
    """Run `action` on a thread. A cancellation takes effect only when it is over."""
    try:
        future = _on_a_thread(action, daemon=False)
    except RuntimeError:  # There are no threads to be had, and the lock has to be released.
        action()
        return
    try:
        await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.wrap_future(future)
        if error := future.exception():
            warn(str(error))
        raise


def _on_a_thread(action: Callable[[], T], *, daemon: bool) -> Future[T]:
    """Not the loop's executor: waiters could fill it, and keep the holder from releasing."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="joblock", daemon=daemon).start()
    return future
