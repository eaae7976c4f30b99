"""`current` is the caller's run, or that of whoever started the caller."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import joblock


def slot():
    run = joblock.current("job")
    return run and run.slot()


def test_a_child_task_has_its_parents_run_and_a_stranger_has_none():
    inside, asked = [], []

    async def ask():
        return slot()

    async def after(condition):
        while not condition():
            await asyncio.sleep(0.001)

    async def job():
        async with joblock.lock("job", slots=2) as run:
            inside.append(run)
            await after(lambda: asked)
            return run.slot(), await asyncio.create_task(ask()), await asyncio.to_thread(slot)

    async def stranger():
        await after(lambda: len(inside) == 2)
        asked.append(slot())

    async def main():
        return await asyncio.gather(job(), job(), stranger())

    assert sorted(asyncio.run(main())[:2]) == [(1, 1, 1), (2, 2, 2)]
    assert asked == [None]


def test_the_main_threads_run_is_that_of_the_threads_and_tasks_it_starts():
    async def ask():
        return slot()

    with joblock.lock("job"), ThreadPoolExecutor() as pool:
        assert (pool.submit(slot).result(), asyncio.run(ask())) == (1, 1)


def test_one_request_does_not_get_anothers_run():
    entered, asked = threading.Event(), threading.Event()

    def work():
        entered.set()
        asked.wait()
        return slot()

    with ThreadPoolExecutor(2) as pool:
        request = pool.submit(joblock.with_lock, "job", work)
        entered.wait()
        answers = [pool.submit(slot).result(), slot()]
        asked.set()
        assert (answers, request.result()) == ([None, None], 1)


def test_a_greenlet_has_the_run_of_the_one_that_spawned_it(script):
    source = """
        import gevent, joblock

        def slot():
            run = joblock.current("job")
            return run and run.slot()

        def job():
            with joblock.lock("job", slots=2) as run:
                gevent.sleep(0)
                return run.slot(), gevent.spawn(slot).get()

        print([greenlet.get() for greenlet in list(map(gevent.spawn, (job, job, slot)))])
    """
    process = script(source)
    assert process.hear() == "[(1, 1), (2, 2), None]", process.errors
