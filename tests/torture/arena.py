"""Contenders that run one job as fast as they can, and victims that are killed inside it."""

import json
import os
import random
import signal
import time
from dataclasses import dataclass, field

from harness import stage
from harness.fronts import SHELL, Front, Shell, as_flags
from harness.overlap import Log
from harness.process import Process, living_members, until

SEED = int(os.environ.get("TORTURE_SEED", 1))

# Once it is told to stop, or its input ends, it is slow to leave: that is when a lock that was
# released too early shows.
WORKER = """
trap : TERM
echo "+$$" >>"$1"
echo "in $$"
read -r _
for _ in 1 2 3 4 5 6 7 8; do echo "=$$" >>"$1"; sleep 0.005; done
echo "-$$" >>"$1"
"""


@dataclass
class Role:
    """A front end, and the options that it takes the lock with."""

    front: Front
    options: dict = field(default_factory=dict)


class Arena:
    def __init__(self, scratch, store, roles):
        """Starts a contender in each role, and a monitor."""
        self.store, self.roles = store, roles
        self.log, self.random = Log(scratch / "log"), random.Random(SEED)
        self.killed, self.sharers, self.errors = set(), set(), []
        self.contenders = [self._contend(role) for role in roles]
        self._sightings = scratch / "sightings"
        poll = 'while [ ! -e "$0.stop" ]; do "$@" >>"$0" || exit; done'
        status = [stage.command(), "status", "--json", "--store", store]
        self._monitor = Process(["sh", "-c", poll, self._sightings, *status])

    def advance(self, entries):
        """A stuck lock fails here."""
        goal = self.log.read().entries + entries

        def is_reached():
            for contender in self.contenders:
                assert contender.popen.poll() is None, contender.errors
            return self.log.read().entries >= goal

        until(is_reached)

    def enter(self, role):
        """A victim that is inside its work, until it is given to `kill`."""
        options = {"store": self.store, "wait": "inf", **role.options}
        if role.front is SHELL:
            job = ["sh", "-c", '"$@"; true', "-", "sh", "-c", WORKER, "-", self.log.path]
            victim = Process([stage.command(), "run", "job", *as_flags(options), "--", *job])
            word, pid = (victim.hear() or victim.errors).split(" ", 1)
            assert word == "in", pid
            victim.worker = int(pid)
        else:
            victim = role.front.hold("job", **options)
            victim.worker = victim.pid
            self.log.note("+", victim.worker)
        victim.role = role
        if role.options.get("shared"):
            self.sharers.add(victim.worker)
        return victim

    def kill(self, victim):
        """Ends it in one of the ways that its front end promises to survive."""
        # Long enough for the contenders to get in beside it, if they can.
        time.sleep(self.random.uniform(0.005, 0.03))
        self.log.note("=", victim.worker)
        members = sorted(map(int, living_members(victim.pid)))
        self.killed.update(members)
        blows = [(-victim.pid, signal.SIGKILL)]
        if victim.role.front is SHELL:
            blows += [(-victim.pid, signal.SIGTERM), (victim.pid, signal.SIGTERM)]
            blows += [(member, signal.SIGKILL) for member in members]
        elif not isinstance(victim.role.front, Shell):
            blows += [(-victim.pid, signal.SIGTERM)]
        os.kill(*self.random.choice(blows))
        victim.finish()
        until(lambda: not living_members(victim.pid))
        victim.close()

    def kill_a_contender(self):
        """At any point at all: waiting, taking the lock, writing the record or releasing."""
        seat = self.random.randrange(len(self.contenders))
        self._end(self.contenders[seat])
        self.contenders[seat] = self._contend(self.roles[seat])

    def delete_a_lock_file(self):
        if files := sorted(self.store.glob("*.lock")):
            self.random.choice(files).unlink()

    def close(self):
        """Ends the contest, and answers each status that the monitor printed."""
        self._sightings.with_suffix(".stop").touch()
        assert self._monitor.wait() == 0, self._monitor.errors
        for line in self._monitor.errors.splitlines():
            assert "there are no jobs in" in line or line.endswith("does not exist"), line
        for contender in self.contenders:
            self._end(contender)
        return [json.loads(line) for line in self._sightings.read_text().splitlines()]

    def _contend(self, role):
        options = {"store": self.store, "wait": self.random.choice([0, 0.05, 5]), **role.options}
        contender = role.front.start("job", how="cycles", count=10**9, log=self.log.path, **options)
        if role.options.get("shared"):
            self.sharers.add(contender.pid)
        return contender

    def _end(self, contender):
        # Frozen, it starts no process that would be missing from the list.
        os.killpg(contender.pid, signal.SIGSTOP)
        self.killed.update(map(int, living_members(contender.pid)))
        self.errors.append(contender.errors)
        contender.close()
