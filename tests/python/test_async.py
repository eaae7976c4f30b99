"""`async with`, and the decorator on coroutine functions."""

import asyncio
import math
import threading

import pytest

import joblock
from harness.process import until


def test_waiters_block_neither_the_loop_nor_each_other():
    async def visit(order):
        async with joblock.lock("job", wait=60):
            order.append("in")
            await asyncio.sleep(0)
            order.append("out")

    async def main():
        order = []
        await asyncio.gather(*(visit(order) for _ in range(40)))
        return order

    assert asyncio.run(main()) == ["in", "out"] * 40


def test_a_task_that_ran_unlocked_does_not_release_anothers_lock(scratch):
    (scratch / "blocked").write_text("not a directory")
    shared = joblock.lock("job", store=scratch / "blocked", fail_open=True)

    async def hold(entered, left):
        async with shared as run:
            entered.set()
            await left.wait()
            return run.held()

    async def main():
        entered, left = asyncio.Event(), asyncio.Event()
        async with shared as unlocked:
            assert not unlocked.held()
            (scratch / "blocked").unlink()
            holder = asyncio.create_task(hold(entered, left))
            await entered.wait()
        left.set()
        return await holder

    assert asyncio.run(main())


def test_a_cancelled_waiter_stops_waiting():
    async def main():
        async with joblock.lock("job"):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(joblock.lock("job", wait=math.inf).__aenter__(), 0.05)

    asyncio.run(main())
    until(lambda: "joblock" not in [thread.name for thread in threading.enumerate()])
    assert joblock.with_lock("job", lambda: "free") == "free"


def test_cancelled_work_has_failed():
    async def work(entered):
        async with joblock.lock("job"):
            entered.set()
            await asyncio.Event().wait()

    async def main():
        entered = asyncio.Event()
        task = asyncio.create_task(work(entered))
        await entered.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert joblock.status("job").error == "CancelledError"


def test_the_decorator_holds_the_lock_while_the_coroutine_runs():
    async def report(holder):
        return holder.status

    @joblock.exclusive("job", on_busy=report)
    async def job(again):
        await asyncio.sleep(0)
        return await job(False) if again else "ran"

    assert (asyncio.run(job(False)), asyncio.run(job(True))) == ("ran", "running")


def test_the_decorator_does_not_swallow_another_locks_busy():
    @joblock.exclusive("outer")
    async def job():
        async with joblock.lock("inner"):
            pass

    with joblock.lock("inner"), pytest.raises(joblock.Busy):
        asyncio.run(job())
    assert joblock.status("outer").status == "failed"


def test_tasks_that_the_work_returns_are_refused_and_never_run():
    paid = []

    async def pay():
        paid.append(1)

    async def main():
        with pytest.raises(joblock.InvalidArgument):
            joblock.with_lock("job", lambda: asyncio.ensure_future(pay()))
        await asyncio.sleep(0)

    asyncio.run(main())
    assert (paid, joblock.status("job").status) == ([], "failed")
