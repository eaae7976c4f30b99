"""`slots`: never more than that many at once, and none idle while a run waits."""

import pytest

from harness.fronts import FRONTS, SHELL, C, await_server
from harness.process import until
from harness.scenes import assert_refused, await_waiting, is_directory, race
from harness.servers import SERVERS


def fill(store, slots):
    return [C.hold("job", store=store, slots=slots) for _ in range(slots)]


def test_a_run_takes_the_lowest_free_slot(store):
    slots = len(FRONTS)
    holders = [front.hold("job", store=store, slots=slots) for front in FRONTS]
    assert [int(holder.ask("slot")) for holder in holders] == list(range(1, slots + 1))
    for front in FRONTS:
        assert_refused(front, "busy", store=store, slots=slots)

    holders[3].finish()
    holders[1].kill()
    await_server(store, "job#2")
    for slot in ("2", "4"):
        holder = C.hold("job", store=store, slots=slots)
        assert (holder.ask("slot"), holder.ask("number")) == (slot, "2")


def test_every_way_of_taking_knows_its_slot(library, how, directory):
    C.hold("job", store=directory)
    holder = library.hold("job", how=how, store=directory, slots=2)
    assert holder.ask("slot") == "2"
    assert holder.finish() == 0
    assert C.status("job#2", store=directory)["status"] == "complete"


def test_simultaneous_starters_fill_every_slot_and_no_more(store):
    for _ in range(3):
        winners, _ = race([C] * 9, store=store, slots=3)
        assert sorted(winner.ask("slot") for winner in winners) == ["1", "2", "3"]
        assert [winner.finish() for winner in winners] == [0, 0, 0]


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_a_waiter_gets_whichever_slot_comes_free(store, end):
    holders = fill(store, 3)
    for slot in (3, 1, 2):
        waiter = C.start("job", store=store, slots=3, wait="inf")
        assert not C.runs("job", store=store, slots=3, wait=0.1)
        getattr(holders[slot - 1], end)()
        assert waiter.entered()
        assert waiter.ask("slot") == str(slot)


def test_slots_that_come_free_together_all_find_a_waiter(store):
    holders = fill(store, 3)
    waiters = [C.start("job", store=store, slots=3, wait="inf") for _ in holders]
    for waiter in waiters if is_directory(store) else []:
        await_waiting(waiter.pid)
    for holder in holders:
        holder.kill()
    assert all(waiter.entered() for waiter in waiters)


def test_deleting_every_file_frees_no_slot(directory):
    holders = fill(directory, 3)
    for file in directory.iterdir():
        file.unlink()
    assert not any(front.runs("job", store=directory, slots=3) for front in FRONTS)
    waiter = C.start("job", store=directory, slots=3, wait="inf")
    await_waiting(waiter.pid)
    holders[1].kill()
    assert waiter.entered()
    assert waiter.ask("slot") == "2"
    assert not C.runs("job", store=directory, slots=3)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_run_has_one_connection(new_database, kind):
    database = new_database(kind)
    fill(database.url(), 4)
    until(lambda: len(database.sessions()) == 4)


def test_the_slots_are_one_job(store):
    def alerts():
        return C.status("job", store=store)["alerts"]

    first, second, third = fill(store, 3)
    first.finish()
    assert C.status("job", store=store)["status"] == "running"
    third.finish("exit 4")
    await_server(store, "job#3")
    assert alerts() == ["failed"]
    second.finish()
    assert alerts() == []

    runs = [(run["slot"], run["status"]) for run in C.history("job", store=store)]
    assert runs == [(3, "failed"), (2, "complete"), (1, "complete")]
    listed = [(status["name"], status["slot"]) for status in SHELL.statuses(store=store)]
    assert listed == [("job", 1), ("job#2", 2), ("job#3", 3)]


def test_a_job_that_only_looks_like_a_slot_is_its_own(store):
    assert C.runs("job", store=store)
    C.hold("job#2", store=store).finish("exit 4")
    assert C.status("job", store=store)["alerts"] == []
    assert len(C.history("job", store=store)) == 1
