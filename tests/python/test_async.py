"""`async with`, and the decorator on coroutine functions."""

import asyncio
import math
import threading
import time

import pytest

import joblock
from harness.process import until


async def never_enter(store=None):
    async with joblock.lock("job", store=store, wait=math.inf):
        pytest.fail("entered")


async def cancel_again_and_again(task):
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()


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


def test_a_cancelled_waiter_stops_waiting(store):
    async def main():
        async with joblock.lock("job", store=store):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.create_task(never_enter(store)), 0.05)

    asyncio.run(main())
    assert joblock.with_lock("job", lambda: "free", store=store) == "free"
    until(lambda: "joblock" not in [thread.name for thread in threading.enumerate()])
    status = joblock.status("job", store=store)
    assert (status.status, status.run, status.failures) == ("complete", 2, 0)


def test_a_waiter_that_wins_as_it_is_cancelled_leaves_no_trace(store):
    async def main():
        with joblock.lock("job", store=store):
            waiter = asyncio.create_task(never_enter(store))
            await asyncio.sleep(0)
        # The loop is blocked, so the task cannot hear that its thread has won.
        until(lambda: joblock.status("job", store=store).run == 2)
        await cancel_again_and_again(waiter)
        return joblock.status("job", store=store), joblock.history("job", store=store)

    status, history = asyncio.run(main())
    assert (status.status, status.run, status.alerts, len(history)) == ("complete", 1, [], 1)


def test_a_waiter_that_is_closed_lets_go():
    async def main():
        with joblock.lock("job"):
            waiter = asyncio.create_task(never_enter())
            await asyncio.sleep(0)
        until(lambda: joblock.status("job").run == 2)
        waiter.get_coro().close()
        until(lambda: joblock.status("job").status == "complete")
        await asyncio.gather(waiter, return_exceptions=True)

    asyncio.run(main())
    assert joblock.status("job").run == 1


def test_leaving_releases_however_often_the_task_is_cancelled(store):
    class Slow(Exception):
        def __str__(self):
            time.sleep(0.05)
            return "slow"

    async def work(leaving):
        async with joblock.lock("job", store=store):
            leaving.set()
            raise Slow

    async def main():
        leaving = asyncio.Event()
        task = asyncio.create_task(work(leaving))
        await leaving.wait()
        await cancel_again_and_again(task)
        return joblock.status("job", store=store)

    status = asyncio.run(main())
    assert (status.status, status.error) == ("failed", "Slow: slow")


def test_leaving_releases_when_no_thread_can_be_started(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    async def main():
        async with joblock.lock("job"):
            monkeypatch.setattr(threading.Thread, "start", refuse)

    asyncio.run(main())
    assert joblock.status("job").status == "complete"


def test_a_wait_that_its_holder_could_never_end_is_busy_at_once():
    async def block_the_loop():
        with joblock.lock("job", wait=math.inf):
            pytest.fail("entered")

    async def main():
        async with joblock.lock("job"):
            with pytest.raises(joblock.Busy):
                await never_enter()
            with pytest.raises(joblock.Busy):
                await asyncio.create_task(block_the_loop())

    asyncio.run(main())
    with joblock.lock("job"), pytest.raises(joblock.Busy):
        asyncio.run(never_enter())


def test_a_lock_that_outlives_its_task_can_be_waited_for():
    async def main():
        held = joblock.lock("job")
        await asyncio.create_task(held.__aenter__())
        await asyncio.sleep(0)  # The task is freed, and the next may get its address.
        waiter = asyncio.create_task(never_enter())
        assert (await asyncio.wait([waiter], timeout=0.1))[1] == {waiter}
        await cancel_again_and_again(waiter)
        await held.__aexit__(None, None, None)

    asyncio.run(main())


def test_each_task_finds_its_own_slot():
    inside = []

    @joblock.exclusive("job", slots=3)
    async def job():
        inside.append(slot := joblock.current("job").slot())
        while len(inside) < 3:
            await asyncio.sleep(0.001)
        return slot, joblock.current("job").slot()

    async def main():
        return await asyncio.gather(job(), job(), job())

    assert sorted(asyncio.run(main())) == [(1, 1), (2, 2), (3, 3)]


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


def test_another_event_loop_is_refused_before_the_store_is_touched(directory):
    with pytest.raises(joblock.InvalidArgument, match="needs asyncio"):
        never_enter().send(None)
    assert list(directory.iterdir()) == []
