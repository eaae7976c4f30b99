"""`shared`: side by side with each other, but never with an ordinary holder."""

import pytest

from harness.checks import assert_error
from harness.fronts import FRONTS, C, await_server
from harness.process import Process
from harness.scenes import assert_refused, await_waiting, release_together


@pytest.fixture(params=["file", "postgres"])
def store(request, directory, new_database):
    return directory if request.param == "file" else new_database(request.param).url()


def flock(kind, directory):
    return Process(["flock", "-n", kind, directory / "job.lock", "sh", "-c", "echo in flock; cat"])


def test_an_ordinary_run_is_kept_out_until_the_last_has_gone(store):
    readers = [front.hold("job", store=store, shared=1) for front in FRONTS]
    for reader in readers:
        assert C.status("job", store=store)["status"] == "running"
        assert_refused(C, "busy", store=store)
        reader.kill()
    await_server(store)
    assert C.status("job", store=store)["status"] == "never"
    assert C.runs("job", store=store)


def test_an_ordinary_holder_keeps_them_out(store):
    writer = C.hold("job", store=store)
    for front in FRONTS:
        assert_refused(front, "busy", store=store, shared=1)
    readers = [C.start("job", store=store, shared=1, wait="inf") for _ in range(3)]
    assert not C.runs("job", store=store, shared=1, wait=0.1)
    writer.finish()
    assert all(reader.entered() for reader in readers)


def test_a_shared_run_leaves_the_record_as_it_is(store):
    assert C.runs("job", store=store)
    before = C.status("job", store=store), C.history("job", store=store)
    reader = C.hold("job", store=store, shared=1)
    assert (reader.ask("held"), reader.ask("number")) == ("true", "0")
    assert (reader.ask("checkpoint"), reader.finish("exit 4"), reader.errors) == ("ok", 4, "")
    await_server(store)
    assert (C.status("job", store=store), C.history("job", store=store)) == before


def test_simultaneous_starters_of_both_kinds(store):
    for _ in range(5):
        racers = {C.start("job", gate=1, store=store, shared=n % 2): n % 2 for n in range(8)}
        release_together(racers)
        winners = [racer for racer in racers if racer.entered()]
        assert [racers[winner] for winner in winners] in ([0], [1, 1, 1, 1])
        for winner in winners:
            winner.finish()


@pytest.mark.parametrize(("first", "second"), [(1, 0), (0, 1)], ids=["reader", "writer"])
def test_a_holder_outlives_its_file(directory, first, second):
    holder = C.hold("job", store=directory, shared=first)
    (directory / "job.lock").unlink()
    assert not C.runs("job", store=directory, shared=second)
    assert C.runs("job", store=directory, shared=first) == bool(first)
    waiter = C.start("job", store=directory, shared=second, wait="inf")
    await_waiting(waiter.pid)
    holder.kill()
    assert waiter.entered()


def test_it_is_the_lock_of_flock_s(front, directory):
    ours = front.hold("job", store=directory, shared=1)
    assert not flock("-x", directory).entered()
    theirs = flock("-s", directory)
    assert theirs.entered()
    ours.finish()
    assert front.runs("job", store=directory, shared=1)
    assert not front.runs("job", store=directory)
    theirs.finish()
    assert flock("-x", directory).entered()
    assert not front.runs("job", store=directory, shared=1)


def test_shared_work_may_take_its_lock_again(library, directory):
    assert library.hold("job", store=directory, shared=1, wait="inf").ask("again") == "true"


def test_mysql_has_no_such_lock(new_database):
    result = C.attempt("job", store=new_database("mariadb").url(), shared=1, fail_open=1)
    assert_error(result, "shared")
