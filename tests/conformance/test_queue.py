"""Waiters queue, so that a release wakes one of them. The queue never keeps the lock idle."""

import os
import signal

import pytest

from harness import stage
from harness.fronts import FRONTS, C
from harness.overlap import Log
from harness.process import Process, open_files, until
from harness.scenes import INOTIFY, await_waiting

GIVE_UP = """
import joblock, sys
print(joblock.with_lock("job", lambda: "ran", store=sys.argv[1], wait=0.3), flush=True)
sys.stdin.read()
"""


def line_up(fronts, directory, **options):
    waiters = []
    for front in fronts:
        waiters.append(front.start("job", store=directory, wait="inf", **options))
        await_waiting(waiters[-1].pid)
    return waiters


def watchers(waiters):
    return [waiter for waiter in waiters if INOTIFY in open_files(waiter.pid)]


def test_a_crowd_uses_one_inotify_instance_and_all_get_a_turn(directory, scratch):
    log = Log(scratch / "log")
    holder = C.hold("job", store=directory)
    mixed = line_up(FRONTS, directory)
    crowd = line_up([C] * 30, directory, how="cycles", count=1, log=log.path)
    assert until(lambda: watchers(mixed + crowd)) == mixed[:1]

    for waiter in mixed:
        waiter.popen.stdin.close()
    holder.finish()
    assert {waiter.wait() for waiter in mixed + crowd} == {0}
    assert (log.read().entries, log.read().overlaps) == (30, 0)
    assert C.status("job", store=directory)["run"] == 1 + len(mixed + crowd)


@pytest.mark.parametrize("killed", [0, 1], ids=["head", "second"])
def test_the_queue_outlives_a_killed_waiter(directory, killed):
    holder = C.hold("job", store=directory)
    waiters = line_up([C] * 4, directory)
    waiters.pop(killed).kill()
    assert len(until(lambda: watchers(waiters))) == 1
    for waiter in waiters:
        waiter.popen.stdin.close()
    holder.finish()
    assert [waiter.wait() for waiter in waiters] == [0, 0, 0]


def test_a_stopped_head_keeps_nobody_waiting(directory):
    holder = C.hold("job", store=directory)
    head, second = line_up([C, C], directory)
    os.kill(head.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, head.pid, os.WSTOPPED)
    holder.finish()
    assert second.entered()
    os.kill(head.pid, signal.SIGCONT)
    second.finish()
    assert head.entered()


def test_a_head_that_wins_lets_the_next_watch(directory):
    holder = C.hold("job", store=directory)
    waiters = line_up([C] * 3, directory)
    holder.finish()
    winner = until(lambda: {C.status("job", store=directory).get("pid")} - {holder.pid, None})
    assert until(lambda: watchers([waiter for waiter in waiters if waiter.pid not in winner]))


def test_a_waiter_that_has_given_up_makes_no_run_skip(store):
    holder = C.hold("job", store=store)
    quitter = Process([*stage.python(), "-c", GIVE_UP, store])
    assert quitter.hear() in ("None", "False")
    left_open = (INOTIFY, "socket:", str(store))
    until(lambda: not any(file.startswith(left_open) for file in open_files(quitter.pid)))
    holder.finish()
    assert C.runs("job", store=store)
    assert C.status("job", store=store)["run"] == 2
