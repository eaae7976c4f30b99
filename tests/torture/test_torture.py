"""All four front ends contend while holders are killed, files deleted and status polled."""

import contextlib
import os
import random
import signal
from pathlib import Path

import pytest

from harness import stage
from harness.fronts import FRONTS, SHELL
from harness.overlap import Log
from harness.process import Process, is_alive, until

SEED = int(os.environ.get("TORTURE_SEED", 1))


class Arena:
    def __init__(self, log, contenders, store_of):
        self.log, self.store_of, self.random = log, store_of, random.Random(SEED)
        self.contenders = [self.start(seat) for seat in range(contenders)]

    def start(self, seat):
        options = {"store": self.store_of(seat), "wait": self.random.choice([0, 0.05, 5])}
        front = FRONTS[seat % len(FRONTS)]
        return front.start("job", how="cycles", count=10**9, log=self.log.path, **options)

    def advance(self, entries):
        """A stuck lock fails here."""
        goal = self.log.read().entries + entries
        until(lambda: self.log.read().entries >= goal)
        for contender in self.contenders:
            assert contender.popen.poll() is None, contender.errors

    def kill_holder(self, store):
        """Locks change hands in microseconds, so this freezes the contenders to find the holder."""

        def signal_all(number):
            for contender in self.contenders:
                os.killpg(contender.pid, number)

        def killed_seat():
            signal_all(signal.SIGSTOP)
            try:
                status = SHELL.status("job", store=store)
                if status["status"] == "running" and is_alive(status.get("pid")):
                    group = os.getpgid(status["pid"])
                    seat = [contender.pid for contender in self.contenders].index(group)
                    os.killpg(group, signal.SIGKILL)
                    return [seat]
            except ProcessLookupError:  # It ended before the freeze had reached it.
                return None
            finally:
                signal_all(signal.SIGCONT)

        (seat,) = until(killed_seat)
        self.contenders[seat].close()
        self.contenders[seat] = self.start(seat)


@pytest.mark.timeout(7200)
def test_no_overlap_and_no_stuck_lock(store, scratch, long):
    if isinstance(store, Path):
        contenders, entries, kills = (16, 1_000_000, 1000) if long else (16, 10_000, 20)
    else:
        contenders, entries, kills = (32, 20_000, 200) if long else (32, 500, 10)
    arena = Arena(Log(scratch / "log"), contenders, lambda _: store)
    poll = 'while "$@" >/dev/null; do :; done'
    monitor = Process(["sh", "-c", poll, "-", stage.command(), "status", "--store", store])
    deletions = 0
    for _ in range(kills):
        arena.advance(entries // kills)
        arena.kill_holder(store)
        arena.advance(1)
        if isinstance(store, Path) and arena.random.random() < 0.5:
            with contextlib.suppress(FileNotFoundError):
                (store / "job.lock").unlink()
                deletions += 1
    arena.advance(1)
    assert monitor.popen.poll() is None, monitor.errors
    for contender in arena.contenders:
        # In a database, this is what two holders would do to each other's row.
        assert "row was deleted or replaced" not in contender.errors
        contender.close()

    tally = arena.log.read()
    print(f"\nseed {SEED}: {tally}, {kills} kills, {deletions} deletions")
    assert (tally.overlaps, tally.entries >= entries) == (0, True)
    assert SHELL.runs("job", store=store, wait=0 if isinstance(store, Path) else 5)


def test_the_detector_sees_overlaps_when_no_lock_is_shared(scratch):
    arena = Arena(Log(scratch / "log"), 8, lambda seat: scratch / str(seat))
    assert until(lambda: arena.log.read().overlaps) > 0
