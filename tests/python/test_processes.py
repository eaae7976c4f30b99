"""Python processes that fork, daemonise and exit."""

import os
import signal

import pytest

from harness.files import record
from harness.fronts import SHELL
from harness.process import is_alive, until


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers_neither_release_nor_keep_the_lock(script, directory, method):
    parent = script(
        """
        import multiprocessing, sys, time, joblock
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            with joblock.lock("job"):
                with context.Pool(2) as pool:
                    print(sum(pool.map(abs, [-1, -2])), flush=True)
                worker = context.Process(target=time.sleep, args=(600,))
                worker.start()
                print(worker.pid, flush=True)
                input()
        """,
        method,
    )
    assert parent.hear() == "3"
    worker = int(parent.hear())
    assert not SHELL.runs("job", store=directory)
    parent.kill_alone()
    assert SHELL.runs("job", store=directory, wait=60)
    assert is_alive(worker)


@pytest.mark.parametrize(("divisor", "ending"), [(1, "complete"), (0, "failed")])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_single_instance_in_a_worker(script, directory, method, divisor, ending):
    source = """
        import multiprocessing, sys, joblock
        def work(divisor):
            joblock.single_instance("job") / int(divisor)
        if __name__ == "__main__":
            multiprocessing.get_context(sys.argv[1]).Process(target=work, args=sys.argv[2:]).start()
    """
    assert script(source, method, divisor).finish() == 0
    assert record(directory)["status"] == ending


def test_forking_while_other_threads_take_locks(script, directory):
    source = """
        import os, threading, time, joblock
        def churn():
            while True:
                joblock.with_lock("job", int)
        threading.Thread(target=churn, daemon=True).start()
        for number in range(50):
            if not os.fork():
                os.write(1, b"%d\\n" % joblock.with_lock(f"child {number}", lambda: 1))
                time.sleep(600)
        input()
    """
    parent = script(source)
    assert [parent.hear() for _ in range(50)] == ["1"] * 50
    parent.kill_alone()
    assert SHELL.runs("job", store=directory)


def test_forking_while_another_thread_uses_the_same_run(script):
    source = """
        import os, threading, joblock
        def poll(run):
            while run.held():
                pass
        for _ in range(30):
            with joblock.lock("job", wait=60) as run:
                threading.Thread(target=poll, args=[run]).start()
                child = os.fork()
                assert run.held() == bool(child)
            if not child:
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """
    assert script(source).finish() == 0


def test_forking_while_another_thread_loads_a_part_of_joblock(script):
    source = """
        import os, sys, threading, time, joblock
        loading = threading.Event()
        def slow_down(event, arguments):
            if event == "import" and arguments[0] == "dataclasses":
                loading.set()
                time.sleep(0.2)
        sys.addaudithook(slow_down)
        threading.Thread(target=lambda: joblock.status("job")).start()
        loading.wait()
        if not os.fork():
            print(joblock.status("job").status, flush=True)
            os._exit(0)
        os.wait()
    """
    assert script(source).hear() == "never"


def test_a_signal_handlers_exception_ends_a_wait(script, directory):
    holder = SHELL.hold("job", store=directory)
    waiter = script("""
        import math, signal, joblock
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            joblock.with_lock("job", int, wait=math.inf)
        except KeyboardInterrupt:
            input("interrupted\\n")
    """)
    assert waiter.hear() == "interrupted"
    holder.finish()
    assert SHELL.runs("job", store=directory)
    assert record(directory)["run"] == 2


def test_ctrl_c_ends_a_single_instance_as_failed(script, directory):
    holder = script("""
        import time, joblock
        print(joblock.single_instance("job"), flush=True)
        while True:  # Python would sleep through a signal that came just before one long sleep.
            time.sleep(0.05)
    """)
    assert holder.hear() == "True"
    os.kill(holder.pid, signal.SIGINT)
    assert holder.wait() == -signal.SIGINT
    assert record(directory)["error"] == "KeyboardInterrupt"


def test_a_single_instance_lasts_through_exit_handlers(script, directory):
    holder = script("""
        import atexit, joblock
        atexit.register(input, "flushing\\n")
        joblock.single_instance("job")
        raise RuntimeError
    """)
    assert holder.hear() == "flushing"
    assert not SHELL.runs("job", store=directory)
    assert holder.finish("go on") == 1
    assert (record(directory)["error"], record(directory)["failures"]) == ("RuntimeError", 1)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("held = joblock.lock('job').__enter__(); raise SystemExit(3)", "exit code 3"),
        ("joblock.single_instance('job'); pool = forking.Pool(1); [][0]", "IndexError"),
    ],
    ids=["never-left", "workers-alive"],
)
def test_a_failure_is_recorded_at_the_very_end(script, directory, source, error):
    imports = "import multiprocessing.pool, joblock; forking = multiprocessing.get_context('fork')"
    assert script(f"{imports}; {source}").finish() != 0
    assert error in record(directory)["error"]


def test_an_exception_that_a_console_handled_is_no_failure(script, directory):
    holder = script("""
        import code, joblock
        joblock.single_instance("job")
        code.InteractiveInterpreter().runsource("1 / 0")
    """)
    assert (holder.finish(), record(directory)["status"]) == (0, "complete")


@pytest.mark.parametrize("detach", ["detach", "stay"])
def test_python_daemon(script, directory, scratch, detach):
    source = """
        import daemon, os, sys, joblock
        assert joblock.single_instance("job")
        streams = dict(stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
        with daemon.DaemonContext(detach_process=sys.argv[1] == "detach", **streams):
            logs = [open(sys.argv[2], "w") for _ in range(8)]
            print(joblock.adopt("job"), os.getpid(), flush=True)
            sys.stdin.read()
            for log in logs:
                log.close()
    """
    starter = script(source, detach, scratch / "log")
    adopted, pid = starter.hear().split()
    assert adopted == "True"
    status = SHELL.status("job", store=directory)
    assert (status["status"], status["pid"], status["failures"]) == ("running", int(pid), 0)
    assert not SHELL.runs("job", store=directory)

    starter.finish()
    until(lambda: not is_alive(pid))
    assert (record(directory)["status"], record(directory)["run"]) == ("complete", 1)
    assert ((scratch / "log").read_text(), starter.errors) == ("", "")


def test_importing_loads_nothing_else(script):
    source = """
        import sys
        before = {*sys.modules, *sys.builtin_module_names}
        import joblock
        print({name.partition(".")[0] for name in set(sys.modules) - before})
    """
    assert script(source).hear() == "{'joblock'}"
