"""Work and native calls that are under way when the interpreter exits."""

import pytest

from harness.fronts import SHELL

CUT_OFF = {
    "thread": """
        import threading, time, joblock
        entered = threading.Event()
        def work():
            while True:
                entered.set()
                time.sleep(0.0001)
        threading.Thread(target=joblock.with_lock, args=("job", work), daemon=True).start()
        entered.wait()
    """,
    "task": """
        import asyncio, joblock
        async def work():
            async with joblock.lock("job"):
                loop.stop()
                await asyncio.sleep(600)
        loop = asyncio.new_event_loop()
        task = loop.create_task(work())
        loop.run_forever()
    """,
    "greenlet": """
        import gevent, joblock
        gevent.spawn(joblock.with_lock, "job", lambda: gevent.sleep(600))
        gevent.sleep(0)
    """,
    "generator": """
        import joblock
        def rows():
            with joblock.lock("job"):
                yield 1
        unfinished = rows()
        next(unfinished)
    """,
    "never-left": "import joblock; run = joblock.lock('job').__enter__()",
}


@pytest.mark.parametrize("source", CUT_OFF.values(), ids=CUT_OFF)
def test_work_that_is_cut_off_is_not_complete(script, directory, source):
    process = script(source)
    assert (process.finish(), "Exception ignored" in process.errors) == (0, False), process.errors
    assert SHELL.status("job", store=directory)["status"] in ("crashed", "failed")


def test_daemon_threads_inside_joblock_do_not_abort_the_exit(script, directory):
    source = """
        import contextlib, math, threading, time, joblock
        def fail():
            with contextlib.suppress(ZeroDivisionError), joblock.lock("other", record=False):
                1 / 0
        def repeat(call):
            while True:
                call()
        joblock.single_instance("job")
        look = lambda: joblock.status("job")
        wait = lambda: joblock.with_lock("job", int, wait=math.inf)
        for call in (look, wait, fail):
            threading.Thread(target=repeat, args=[call], daemon=True).start()
        time.sleep(0.002)
    """
    assert [script(source).finish() for _ in range(10)] == [0] * 10
    assert SHELL.status("job", store=directory)["alerts"] == []


def test_no_python_code_runs_inside_a_native_call(script, directory):
    """That is what aborts an exit. Here every allocation starts the collector, which has a hook."""
    (directory / "data.lock").write_text("not a record, so there is a warning")
    source = """
        import contextlib, datetime, gc, os, pathlib, sys, joblock
        from joblock import _native

        inside, called, intruders = [], set(), set()
        kept = []
        def prime():
            # Python packs the arguments before Rust is entered, and spare tuples serve for that.
            spares = [(0,) * size for size in range(1, 9)]
            del spares
            while gc.get_count()[0] < 1:
                kept.append(set())

        def watch(frame, event, function):
            if event == "call" and inside:
                intruders.add((inside[-1], frame.f_code.co_name))
            elif event.startswith("c_"):
                owner = getattr(function, "__self__", None)
                modules = (getattr(function, "__module__", None), type(owner).__module__)
                if _native.__name__ in modules and event == "c_call":
                    inside.append(function.__name__)
                    called.add(function.__name__)
                    prime()
                elif _native.__name__ in modules:
                    inside.pop()

        class Odd(Exception):
            def __str__(self):
                return "odd"

        def work():
            run = joblock.current("job")
            run.held(), run.checkpoint(), run.fail(Odd())
            joblock.with_lock("job", int, on_busy=repr)
            raise Odd

        store = pathlib.Path(os.environ["JOBLOCK_STORE"])
        gc.callbacks.append(lambda *_: None)
        gc.set_threshold(1)
        sys.setprofile(watch)
        for _ in range(2):
            with contextlib.suppress(Odd):
                joblock.with_lock("job", work, store=store, wait=datetime.timedelta(0))
            with contextlib.suppress(joblock.StoreError):
                joblock.with_lock("job", int, store="/dev/null/x")
            joblock.with_lock("data", int)
            joblock.status("job"), joblock.statuses(), joblock.history("job")
            joblock.pause("job"), joblock.resume("job")
            joblock.single_instance("daemon"), joblock.adopt("daemon")
        sys.setprofile(None)
        print(sorted(intruders), {"step", "abort", "finish", "status", "options"} <= called)
    """
    process = script(source)
    assert process.hear() == "[] True", process.errors
