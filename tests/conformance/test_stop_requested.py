"""`joblock stop` reaches work that asks."""

import signal

import pytest

from harness import stage
from harness.fronts import ERROR, PYTHON, RUST, SHELL, C, joblock
from harness.process import Process, until
from harness.scenes import wrapper

THREADED = """if True:
    import joblock, sys, threading
    def work():
        print("in", flush=True)
        for _ in iter(sys.stdin.readline, "return\\n"):
            print(str(joblock.current("job").stop_requested()).lower(), flush=True)
    thread = threading.Thread(target=joblock.with_lock, args=("job", work))
    thread.start()
    thread.join()
    print(input())
"""


def stop(store, kill_after="1h"):
    return Process([stage.command(), "stop", "job", "--store", store, "--kill-after", kill_after])


def await_request(holder):
    until(lambda: holder.ask("stopping") == "true")


def assert_stopped(store):
    status = SHELL.status("job", store=store)
    assert (status["status"], status["error"][:11]) == ("failed", "stopped by ")


def assert_it_is_told_and_not_signalled(library, how, store):
    holder = library.hold("job", how=how, store=store)
    assert holder.ask("stopping") == "false"
    stopping = stop(store)
    await_request(holder)
    assert (holder.finish(), stopping.wait(), stopping.errors) == (0, 0, "")
    assert_stopped(store)

    successor = library.hold("job", how=how, store=store)
    assert (successor.ask("stopping"), successor.finish()) == ("false", 0)
    assert SHELL.status("job", store=store)["alerts"] == []


def test_from_every_handle(library, how, directory):
    assert_it_is_told_and_not_signalled(library, how, directory)


def test_in_every_store(store):
    assert_it_is_told_and_not_signalled(RUST, "with_lock", store)


def test_work_that_asks_and_then_hangs_is_signalled_after_all(directory):
    holder = C.hold("job", store=directory)
    assert holder.ask("stopping") == "false"
    assert (stop(directory, "0.2").wait(), holder.wait()) == (0, -signal.SIGTERM)
    assert_stopped(directory)


def test_every_slot_is_told(directory):
    holders = [C.hold("job", store=directory, slots=2) for _ in range(2)]
    assert [holder.ask("stopping") for holder in holders] == ["false", "false"]
    stopping = stop(directory)
    for holder in holders:
        await_request(holder)
        assert holder.finish() == 0
    assert stopping.wait() == 0


@pytest.mark.parametrize("unrecorded", [{"record": 0}, {"shared": 1}], ids=str)
def test_an_unrecorded_run_heeds_only_a_request_of_its_own_time(new_database, unrecorded):
    store = new_database("postgres").url()
    holder = RUST.hold("job", store=store, **unrecorded)
    stopping = stop(store)
    await_request(holder)
    assert (holder.finish(), stopping.wait()) == (0, 0)
    assert RUST.hold("job", store=store, **unrecorded).ask("stopping") == "false"


def test_a_borrower_is_told_of_its_wrappers_stop(directory):
    deaf = ["sh", "-c", "trap '' TERM; exec \"$@\"", "-"]
    job = PYTHON.hold("job", store=directory, prefix=[*wrapper(directory, lend=1), *deaf])
    assert job.ask("stopping") == "false"
    stopping = stop(directory)
    await_request(job)
    assert (job.finish(), stopping.wait()) == (124, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("asks", "ending"), [(True, "failed"), (False, "complete")])
def test_a_threaded_server_is_never_signalled(directory, asks, ending):
    server = Process([*stage.python(), "-c", THREADED], env={"JOBLOCK_STORE": directory})
    assert server.hear() == "in"
    result = joblock("stop", "job", "--store", directory, "--kill-after=0")
    assert result.returncode == ERROR and "stop_requested()" in result.stderr
    if asks:
        await_request(server)
    server.tell("return")
    assert server.ask("still serving") == "still serving"
    assert SHELL.status("job", store=directory)["status"] == ending
