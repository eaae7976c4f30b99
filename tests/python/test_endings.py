"""Python's own ways of ending."""

import asyncio
import contextlib
import io
import subprocess
import sys
import threading
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pytest

import joblock
from harness.process import until


async def coroutine():
    pytest.fail("ran")


async def async_generator():
    yield


class Query:
    def __await__(self):
        yield


class Transaction:
    def __enter__(self): ...
    def __exit__(self, *_): ...


DEFERRED = {
    "coroutine": coroutine,
    "generator": lambda: (x for x in [1]),
    "async-generator": async_generator,
    "awaitable": Query,
    "future": Future,
    "contextmanager": contextlib.contextmanager(lambda: (yield)),
    "asynccontextmanager": contextlib.asynccontextmanager(async_generator),
    "context-class": Transaction,
    "map": lambda: map(pytest.fail, ["ran"]),
    "list-of-futures": lambda: [1, Future()],
    "dict-of-futures": lambda: {Future(): "user"},
    "dict-of-coroutines": lambda: {"user": coroutine()},
    "tuple-of-coroutines": lambda: (coroutine(), coroutine()),
}


@pytest.mark.parametrize("work", DEFERRED.values(), ids=DEFERRED)
def test_work_that_would_run_after_the_release(work):
    with warnings.catch_warnings(record=True) as caught:
        with pytest.raises(joblock.InvalidArgument, match="after the lock is released"):
            joblock.exclusive("job")(lambda: work())()
    assert (joblock.status("job").status, caught) == ("failed", [])


def test_a_thread_or_a_pools_task_that_is_still_at_work_is_not_complete():
    go = threading.Event()
    thread = threading.Thread(target=go.wait, daemon=True)
    thread.start()
    with ThreadPool(1) as pool:
        result = pool.apply_async(lambda: go.wait() and {}["rate"])
        for unfinished in thread, result:
            with pytest.raises(joblock.InvalidArgument):
                joblock.with_lock("job", lambda: [unfinished])  # noqa: B023
        go.set()
        thread.join()
        result.wait()
    assert joblock.with_lock("job", lambda: thread) is thread
    assert joblock.status("job").status == "complete"
    assert joblock.with_lock("job", lambda: result) is result
    assert joblock.status("job").error == "KeyError: 'rate'"


def test_a_list_of_results_is_not_taken_for_work():
    joblock.with_lock("job", lambda: [Query(), Transaction(), {"rows": 3}])
    assert joblock.status("job").status == "complete"


def exited():
    with subprocess.Popen(["true"]) as process:
        return process


@pytest.mark.parametrize("work", [io.StringIO, Path, exited, lambda: memoryview(b"")])
def test_a_result_may_happen_to_be_a_context_manager(work):
    joblock.with_lock("job", work)
    assert joblock.status("job").status == "complete"


def test_a_future_that_has_begun_keeps_the_lock_until_it_is_done():
    begun, asked = threading.Event(), threading.Event()

    def job():
        begun.set()
        asked.wait()
        return joblock.status("job").status

    def submit():
        future = pool.submit(job)
        begun.wait()
        future.cancel = lambda: asked.set() or Future.cancel(future)
        futures.append(future)
        return future

    futures = []
    with ThreadPoolExecutor() as pool, pytest.raises(joblock.InvalidArgument):
        joblock.with_lock("job", submit)
    assert futures[0].result() == "running"


@pytest.mark.parametrize(("job", "error"), [(int, None), (lambda: {}["rate"], "KeyError: 'rate'")])
def test_a_future_that_is_done_gives_the_run_its_ending(job, error):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(job)
        until(future.done)
    for value in future, [future]:
        assert joblock.with_lock("job", lambda: value) is value  # noqa: B023
        assert joblock.status("job").error == error


SIGNALLED = "cut short by an exit in a signal handler"
HANDLERS = {
    "lambda": "lambda *_: sys.exit(0)",
    "partial": "functools.partial(leave, 'why')",
    "unused-arguments": "tidy",
    "method": "Server().stop",
}


@pytest.mark.parametrize("handler", HANDLERS.values(), ids=HANDLERS)
def test_exit_0_in_a_signal_handler_is_not_complete(script, handler):
    source = f"""
        import functools, joblock, signal, sys
        def leave(why, number, frame):
            signal.signal(number, signal.SIG_DFL)
            raise SystemExit
        def tidy(number, frame):
            del number, frame
            sys.exit()
        class Server:
            def stop(self, *_): self.close()
            def close(self): sys.exit(0)
        signal.signal(signal.SIGTERM, {handler})
        joblock.with_lock("job", lambda: signal.raise_signal(signal.SIGTERM))
    """
    assert (script(source).wait(), joblock.status("job").error) == (0, SIGNALLED)


def test_nor_is_exit_0_after_ctrl_c():
    with pytest.raises(SystemExit), joblock.lock("job"):
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt:
            sys.exit(0)
    assert joblock.status("job").error == SIGNALLED


@pytest.mark.parametrize(
    ("step", "ending"),
    [
        ("loop.add_signal_handler(15, sys.exit); signal.raise_signal(15)", "failed"),
        ("await asyncio.sleep(0.001); sys.exit(0)", "complete"),
    ],
    ids=["handler", "own"],
)
def test_an_exit_that_leaves_an_event_loop(script, step, ending):
    source = f"""
        import asyncio, joblock, signal, sys
        async def main():
            loop = asyncio.get_running_loop()
            {step}
            await asyncio.sleep(600)
        joblock.with_lock("job", lambda: asyncio.run(main()))
    """
    assert (script(source).wait(), joblock.status("job").status) == (0, ending)


@pytest.mark.parametrize("code", [lambda error: 3, lambda error: error])
def test_an_exit_for_an_exception_names_that_exception(code):
    with pytest.raises(SystemExit), joblock.lock("job"):
        try:
            {}["rate"]
        except KeyError as error:
            sys.exit(code(error))
    assert joblock.status("job").error == "KeyError: 'rate'"
    assert joblock.status("job").exit_code in (1, 3)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exception groups came in 3.11")
def test_a_group_is_named_by_its_first_exception():
    async def fetch():
        raise OSError("offline")

    async def work():
        async with joblock.lock("job"), asyncio.TaskGroup() as tasks:
            tasks.create_task(fetch())

    with pytest.raises(Exception, match="TaskGroup"):
        asyncio.run(work())
    assert joblock.status("job").error == "OSError: offline"
