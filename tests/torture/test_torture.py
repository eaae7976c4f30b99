"""Every front end contends while holders are killed, files deleted and status polled.

Of every five kills, four are of a holder that is inside its work.
"""

import itertools
import random
import time
from pathlib import Path

import pytest

from harness.fronts import BUSY, FRONTS, LIBRARIES, SHELL, C, await_server
from harness.overlap import Log
from torture.arena import SEED, Arena, Role

pytestmark = pytest.mark.timeout(7200)


def roles(fronts=FRONTS, **options):
    return [Role(front, options) for front in fronts]


def victims_among(roles):
    """The command has the most ways to die, so it is picked as often as all the rest."""
    commands = [role for role in roles if role.front is SHELL]
    return roles + commands * (len(roles) // len(commands))


@pytest.fixture
def fight(store, scratch, long):
    """Runs a contest, checks what every contest must show, and answers the arena."""
    is_directory = isinstance(store, Path)
    rounds = (1000 if long else 16) if is_directory else (200 if long else 8)

    def run(contenders, groups_of_victims, *, spacing=100):
        """At full length, `spacing` runs in a directory come between two rounds of kills."""
        in_directory, in_database = (spacing, spacing // 10) if long else (100, 5)
        entries = in_directory if is_directory else in_database
        arena = Arena(scratch, store, contenders * (2 if long else 1))
        for number in range(rounds):
            arena.advance(entries)
            victims = []
            for role in groups_of_victims(arena.random):
                if victims:
                    # There is room for this victim, so the contenders must be using it.
                    arena.advance(2)
                victims.append(arena.enter(role))
            if is_directory and arena.random.random() < 0.5:
                arena.delete_a_lock_file()
            for victim in victims:
                arena.kill(victim)
            if number % 4 == 0:
                arena.kill_a_contender()
        arena.advance(entries)
        arena.sightings = arena.close()
        print(f"\nseed {SEED}: {arena.log.read().entries} runs in {rounds} rounds of kills")

        assert_true_to_life(arena)
        assert SHELL.runs("job", store=store, wait=0 if is_directory else 60)
        return arena

    return run


def assert_true_to_life(arena):
    """Only a run that was killed is ever seen to have crashed or failed."""
    for status in arena.sightings:
        assert status["name"] in ("job", "job#2", "job#3"), status
        assert status["status"] in ("never", "running", "complete", "failed", "crashed"), status
        if status["status"] in ("failed", "crashed"):
            assert status["pid"] in arena.killed, status
    for errors in arena.errors:
        # In a database, this is what two holders would do to each other's row.
        assert "row was deleted or replaced" not in errors
        assert "lost the lock" not in errors


def test_one_at_a_time(fight):
    cast = roles() + roles(LIBRARIES[:1], record=0)
    victims = victims_among(cast)
    arena = fight(cast, lambda random: [random.choice(victims)], spacing=1000)
    assert (arena.log.read().overlaps, arena.log.peak()) == (0, 1)
    assert "running" in {status["status"] for status in arena.sightings}


def test_unrecorded(fight, store):
    cast = roles(record=0)
    arena = fight(cast, lambda random: [random.choice(victims_among(cast))])
    assert (arena.log.read().overlaps, arena.log.peak()) == (0, 1)
    assert arena.sightings == []


def test_slots(fight):
    slotted = roles(slots=3)

    def fill_every_slot(random):
        # A run without slots can have only the first, so it has to come first.
        return [random.choice(slotted + roles()), *random.choices(victims_among(slotted), k=2)]

    assert fight(slotted + roles([C, SHELL]), fill_every_slot).log.peak() == 3


@pytest.mark.parametrize("store", ["file", "postgres"], indirect=True)
def test_shared(fight):
    writers = roles()

    def a_writer_or_two_readers(random):
        if random.random() < 0.5:
            return [random.choice(victims_among(writers))]
        return random.choices(victims_among(roles(shared=1)), k=2)

    arena = fight(writers + roles(LIBRARIES, shared=1), a_writer_or_two_readers)
    whole_lock = 1000
    assert arena.log.peak(lambda pid: 1 if pid in arena.sharers else whole_lock) == whole_lock


def test_once_in_each_period(store, long):
    """Each front end is a host that fires late by up to 50 s. The periods are in the past."""
    choose, periods = random.Random(SEED), 300 if long else 8
    first = int(time.time()) // 60 - periods

    def winners(period, **options):
        options |= {"store": store, "once_per": "1m", "gate": 1}
        hosts = [
            front.start("job", at=period * 60 + choose.randrange(50), **options) for front in FRONTS
        ]
        assert [host.hear() for host in hosts] == ["ready"] * len(hosts)
        for host in hosts:
            host.tell("go")
        entered = [host for host in hosts if host.entered()]
        for host in set(hosts) - set(entered):
            assert host.wait() == BUSY, host.errors
            host.close()
        return entered

    for period, ending in zip(range(first, first + periods), itertools.cycle(ENDINGS)):
        (winner,) = winners(period)
        ending(winner)
        winner.close()
        await_server(store)
        is_done = ending is succeed
        if choose.random() < 0.25:
            is_done = SHELL.runs("job", store=store)
            assert is_done
        if isinstance(store, Path) and choose.random() < 0.5:
            (store / "job.lock").unlink()
        assert winners(period) == []

        retries = winners(period, retry_failed=1)
        assert [retry.finish() for retry in retries] == ([] if is_done else [0])
        for retry in retries:
            retry.close()
        await_server(store)


def succeed(holder):
    assert holder.finish() == 0


def fail(holder):
    assert holder.finish("exit 4") == 4


def crash(holder):
    holder.kill()


ENDINGS = [crash, succeed, crash, fail]


def test_the_detector_sees_overlaps_when_no_lock_is_shared(scratch):
    apart = [Role(front, {"store": scratch / front.name}) for front in FRONTS]
    arena = Arena(scratch, scratch / "store", apart)
    victim = arena.enter(Role(LIBRARIES[0]))
    arena.advance(2)
    arena.kill(victim)
    arena.close()
    assert arena.log.read().overlaps > 0
    assert arena.log.peak() > 1


@pytest.mark.parametrize(
    ("lines", "overlapped"),
    [("+1 -1 +2 -2", False), ("+1 =1 +2 -2", False), ("+1 +2 -2 =1", True), ("+1 +2 -1 -2", True)],
)
def test_the_detector_counts_an_overlap_whose_first_holder_is_killed(scratch, lines, overlapped):
    (scratch / "log").write_text(lines.replace(" ", "\n") + "\n")
    log = Log(scratch / "log")
    assert (log.read().overlaps > 0, log.peak()) == (overlapped, 1 + overlapped)
