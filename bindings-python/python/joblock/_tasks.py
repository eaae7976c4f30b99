"""Which asyncio task or greenlet is running, and how a greenlet sleeps."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

# A greenlet cannot block in the store, so it tries again after these many seconds.
_FIRST_DELAY, _LONGEST_DELAY = 0.001, 0.1

# Not id(): a lock can outlive the task that took it, and the next task would get the same address.
_numbers: WeakKeyDictionary[object, int] = WeakKeyDictionary()
_unused = itertools.count(1)


def this_task(loop: object) -> tuple[int, Callable[[], None] | None]:
    if loop and (task := sys.modules["asyncio"].current_task(loop)):
        return _number(task), None
    with suppress(KeyError, AttributeError):
        return _number(sys.modules["greenlet"].getcurrent()), green_sleep()
    return 0, None


def greenlet_ancestors() -> list[int]:
    """The greenlet that spawned this one, as far as gevent has kept track, and so on up."""
    numbers = []
    greenlet = sys.modules["greenlet"].getcurrent()
    while (spawner := getattr(greenlet, "spawning_greenlet", None)) is not None:
        greenlet = spawner()
        if greenlet is not None:
            numbers.append(_number(greenlet))
    # The thread's first greenlet has started all the others.
    first = sys.modules["greenlet"].getcurrent()
    while first.parent is not None:
        first = first.parent
    return [*numbers, _number(first)]


def green_sleep() -> Callable[[], None] | None:
    """A sleep for one wait that lets this thread's other greenlets run, if it can have any."""
    hub_sleep = _hub_sleep()
    if hub_sleep is None:
        return None
    delay = _FIRST_DELAY

    def sleep() -> None:
        nonlocal delay
        hub_sleep(delay)
        delay = min(2 * delay, _LONGEST_DELAY)

    return sleep


def _hub_sleep() -> Callable[[float], object] | None:
    """Only a thread with a hub has greenlets to run, patched or not. A hub cannot sleep."""
    modules = sys.modules
    with suppress(KeyError, AttributeError):
        hub = modules["gevent._hub_local"].get_hub_if_exists()
        if hub is not None and hub is not modules["greenlet"].getcurrent():
            return modules["gevent"].sleep  # type: ignore[no-any-return]
    with suppress(KeyError, AttributeError):
        hub = modules["eventlet.hubs"]._threadlocal.hub
        if hub.greenlet is not modules["greenlet"].getcurrent():
            return modules["eventlet"].sleep  # type: ignore[no-any-return]
    return None


def _number(task: object) -> int:
    return _numbers.setdefault(task, next(_unused))
