"""Waits under gevent and eventlet."""

import textwrap

import pytest

from harness.files import record
from harness.fronts import SHELL

SETUPS = {
    "gevent": "import gevent as green; join = lambda greenlet: greenlet.get()",
    "gevent-patched": """
        from gevent import monkey; monkey.patch_all()
        import gevent as green; join = lambda greenlet: greenlet.get()
    """,
    "eventlet": "import gevent, eventlet as green; join = lambda greenlet: greenlet.wait()",
    "eventlet-patched-late": """
        import os; del os.environ["PYTEST_CURRENT_TEST"]  # Or eventlet keeps its complaints quiet.
        import joblock, eventlet as green; green.monkey_patch()
        join = lambda greenlet: greenlet.wait()
    """,
}

pytestmark = pytest.mark.slow


@pytest.fixture(params=SETUPS.values(), ids=SETUPS)
def green_script(request, script):
    """Answers the first line that the source prints."""
    setup = "import warnings; warnings.simplefilter('ignore')\n" + textwrap.dedent(request.param)
    complaints = ""
    if "joblock, " in setup:
        # On some versions of Python, eventlet complains even without joblock.
        alone = script(setup.replace("joblock, ", ""))
        assert alone.finish() == 0
        complaints = alone.errors

    def run(source):
        process = script(f"{setup}\n{textwrap.dedent(source)}")
        line = process.hear()
        assert (process.finish(), process.errors) == (0, complaints)
        return line

    return run


def test_the_holder_goes_on_while_others_wait(green_script, directory):
    source = """
        import math, joblock
        order = []
        def work():
            order.append("(")
            green.sleep(0.01)
            order.append(")")
        with joblock.lock("job"):
            waiters = [green.spawn(joblock.with_lock, "job", work, wait=math.inf) for _ in "abc"]
            work()
        for waiter in waiters:
            join(waiter)
        print("".join(order))
    """
    assert green_script(source) == "()" * 4
    assert record(directory)["run"] == 4


def test_waits_that_end_without_the_lock(green_script, directory):
    source = """
        import math, joblock
        def attempt(wait):
            return joblock.with_lock("job", lambda: "ran", on_busy=lambda _: "busy", wait=wait)
        with joblock.lock("job"):
            killed = green.spawn(attempt, math.inf)
            print(join(green.spawn(attempt, 0.05)), attempt(math.inf))
            killed.kill()
        green.sleep(0.15)
    """
    assert green_script(source) == "busy busy"
    assert (record(directory)["status"], record(directory)["run"]) == ("complete", 1)


def test_others_run_while_the_main_greenlet_waits_for_another_process(green_script, directory):
    holder = SHELL.hold("job", store=directory)
    source = f"""
        import math, os, signal, joblock
        green.spawn(os.kill, {holder.pid}, signal.SIGTERM)
        print(joblock.single_instance("job", wait=math.inf), joblock.current("job").run_number())
    """
    assert green_script(source) == "True 2"


@pytest.mark.parametrize(
    ("work", "ending"),
    [("green.sleep(0); sys.exit(0)", "complete"), ("green.spawn(sys.exit, 0)", "failed")],
    ids=["own", "anothers"],
)
def test_only_a_greenlets_own_exit_completes_its_work(green_script, directory, work, ending):
    source = f"""
        import sys, joblock
        with joblock.lock("job"):
            {work}
            green.sleep(600)
    """
    green_script(source)
    assert record(directory)["status"] == ending
