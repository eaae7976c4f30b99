"""`async with joblock.lock(...)`: whatever may block happens on another thread."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from joblock._native import Run, lock

T = TypeVar("T")


async def enter(wanted: lock) -> Run:
    task = id(asyncio.current_task())
    given_up = threading.Event()

    def check() -> None:
        if given_up.is_set():
            raise asyncio.CancelledError

    attempt = _on_a_thread(lambda: wanted._enter(task, check), daemon=True)
    try:
        return await asyncio.wrap_future(attempt)
    except BaseException as error:
        given_up.set()
        reason = error

        def undo(late: Future[Run]) -> None:
            if late.exception() is None:
                wanted._exit(task, reason)

        attempt.add_done_callback(undo)
        raise


async def leave(held: lock, error: BaseException | None) -> None:
    if isinstance(error, GeneratorExit):
        held._exit(None, error)  # A coroutine that is being closed may not await.
    else:
        task = id(asyncio.current_task())
        await asyncio.wrap_future(_on_a_thread(lambda: held._exit(task, error), daemon=False))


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
