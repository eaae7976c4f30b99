"""One name in one store has one holder."""

import re

import pytest

from harness.fronts import BUSY, FRONTS, await_server, names_holder


def test_every_pair_excludes(front, other, store, scratch):
    def elsewhere(name):
        (scratch / name).mkdir()
        return {"cwd": scratch / name, "env": {"TMPDIR": scratch / name, "JOBLOCK_STORE": store}}

    second = elsewhere("second")
    holder = front.hold("job", spawn=elsewhere("first"))

    refused = other.attempt("job", spawn=second)
    assert (refused.ran, refused.returncode) == (False, BUSY)
    assert names_holder(refused.stderr, holder.pid)
    assert other.runs("another", spawn=second)

    assert holder.finish() == 0
    assert other.runs("job", spawn=second)


def test_every_way_of_taking_excludes(library, how, store):
    holder = library.hold("job", how=how, store=store)
    refused = library.attempt("job", how=how, store=store)
    assert (refused.ran, refused.returncode) == (False, BUSY)
    assert names_holder(refused.stderr, holder.pid)
    holder.finish()
    await_server(store)
    assert library.runs("job", how=how, store=store)


def start_together(starters, place_of):
    racers = [front.start("job", gate=1, store=place_of(n)) for n, front in enumerate(starters)]
    assert [racer.hear() for racer in racers] == ["ready"] * len(racers)
    for racer in racers:
        racer.tell("go")
    winners = [racer for racer in racers if racer.entered()]
    return winners, [racer for racer in racers if racer not in winners]


def assert_one_winner(starters, store):
    (winner,), losers = start_together(starters, lambda _: store)
    for loser in losers:
        assert loser.wait() == BUSY
        # A loser waits only a moment for the winner to sign. It may name nobody, but nobody else.
        assert set(re.findall(r"pid (\d+)", loser.errors)) <= {str(winner.pid)}, loser.errors
    return winner


@pytest.mark.parametrize("after_a_crash", [False, True])
def test_simultaneous_starters_have_one_winner(front, store, after_a_crash):
    if after_a_crash:
        front.hold("job", store=store).kill()
        await_server(store)
    assert assert_one_winner([front] * 16, store).finish() == 0


def test_all_front_ends_start_together(store):
    assert assert_one_winner(FRONTS * 4, store).finish() == 0


def test_starters_that_share_no_lock_all_run(front, scratch):
    winners, _ = start_together([front] * 4, lambda number: scratch / str(number))
    assert len(winners) == 4


def test_a_lock_is_not_reentrant(library, how, store):
    holder = library.hold("job", how=how, store=store)
    assert holder.ask("again") == ("true" if how == "single_instance" else "false")
    assert not library.runs("job", store=store)


def test_the_option_outranks_the_environment(front, store, scratch):
    front.hold("job", store=store, spawn={"env": {"JOBLOCK_STORE": scratch / "ignored"}})
    assert not front.runs("job", store=store)
    assert not (scratch / "ignored").exists()
