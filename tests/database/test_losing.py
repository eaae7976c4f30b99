"""A database's lock can be lost in mid-run. It is never lost for nothing, and never in silence."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness import stage
from harness.family import children
from harness.fronts import ERROR, LIBRARIES, PYTHON, SHELL
from harness.process import Process, is_alive, until
from harness.proxies import Relay
from harness.servers import SERVERS, output

STUBBORN = """
trap '' TERM
(setsid sh -c 'echo $$; exec sleep 600' &)
echo $$
while :; do sleep 1; done
"""
# The keeper leaves its session between starting the job and naming it.
SLOW_KEEPER = ["strace", "-fqqo/dev/null", "-etrace=setsid", "-einject=setsid:delay_enter=2s"]


def running(store, script):
    return [stage.command(), "run", "job", "--store", store, "--", "sh", "-c", script]


@contextlib.contextmanager
def stubborn_job(store, *flags, prefix=()):
    """A wrapper, and the pids of a job that ignores TERM and of an orphan in another session."""
    run = [stage.command(), "run", "job", "--store", store, "--kill-after", "1h", *flags]
    wrapper = Process([*prefix, *run, "--", "sh", "-c", STUBBORN])
    pids = [int(wrapper.hear()) for _ in range(2)]
    try:
        yield wrapper, pids
    finally:
        for pid in filter(is_alive, pids):
            os.kill(pid, signal.SIGKILL)


def assert_successor_finds_none_alive(pids, store, **options):
    SHELL.hold("job", store=store, wait="inf", **options)
    assert not any(map(is_alive, pids))


@pytest.mark.every_language
def test_a_killed_connection_is_noticed(library, database, store):
    holder = library.hold("job", how="handle", store=store)
    assert holder.ask("held") == "true"
    database.kill_sessions()
    until(lambda: holder.ask("held") == "false")

    database.sql("UPDATE joblock_runs SET stops_within = 0")  # As if its time to stop were up.
    successor = SHELL.hold("job", store=store)
    assert holder.finish() == ERROR
    assert "lost the lock" in holder.errors and "s3cret" not in holder.errors
    status = SHELL.status("job", store=store)
    assert (status["status"], status["pid"], status["run"]) == ("running", successor.pid, 2)


def test_a_release_does_not_wait_for_the_heartbeat_to_tell(front, database, store):
    holder = front.hold("job", store=store)
    database.kill_sessions()
    until(lambda: not database.sessions())
    with contextlib.suppress(BrokenPipeError):
        holder.finish()
    assert holder.wait() == ERROR and "lost the lock" in holder.errors
    (ending,) = SHELL.history("job", store=store)
    assert (ending["status"], "lost the lock" in ending["error"]) == ("failed", True)


@pytest.mark.parametrize("flags", [(), ("--time-limit", "0.2")], ids=["running", "past its limit"])
def test_the_command_ends_a_job_that_lost_its_lock(database, store, flags):
    with stubborn_job(store, *flags) as (wrapper, pids):
        time.sleep(0.3)
        database.kill_sessions()
        assert wrapper.wait() == ERROR
        assert not any(map(is_alive, pids))


def test_a_restart_is_noticed(own_server):
    store = own_server.new_database().url()
    command = SHELL.hold("job", store=store)
    libraries = [library.hold(library.name, how="handle", store=store) for library in LIBRARIES]
    own_server.stop()
    own_server.start()
    assert command.wait() == ERROR
    for holder in libraries:
        until(lambda holder=holder: holder.ask("held") == "false")
    assert SHELL.hold("job", store=store).ask("number") == "2"


def test_short_timeouts_on_the_server_lose_nothing(own_server):
    database = own_server.new_database()
    if own_server.scheme == "mysql":
        database.sql("SET GLOBAL wait_timeout = 1, GLOBAL autocommit = 0")
    else:
        database.sql(f"ALTER ROLE {database.name} SET idle_session_timeout = '500ms'")
    holder = PYTHON.hold("job", how="handle", store=database.url())
    os.kill(holder.pid, signal.SIGSTOP)
    time.sleep(2.5)
    assert SHELL.status("job", store=database.url())["pid"] == holder.pid
    os.kill(holder.pid, signal.SIGCONT)
    assert (holder.ask("held"), holder.finish()) == ("true", 0)


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["alone", "with its group"])
def test_a_killed_wrapper_leaves_no_job_running_unlocked(store, kill):
    with stubborn_job(store) as (wrapper, pids):
        kill(wrapper.pid, signal.SIGKILL)
        assert_successor_finds_none_alive(pids, store)


def test_nor_does_one_that_is_killed_in_a_grace_period(store):
    script = """sh -c 'trap "echo $$" TERM; while :; do sleep 1; done' & echo $$; wait"""
    limits = ["--time-limit=1s", "--kill-after=1h"]
    wrapper = Process(
        [stage.command(), "run", "job", "--store", store, *limits, "--", "sh", "-c", script]
    )
    job, descendant = wrapper.hear(), wrapper.hear()
    until(lambda: not Path(f"/proc/{job}").exists())
    wrapper.kill_alone()
    assert_successor_finds_none_alive([descendant], store)


def test_a_killed_keeper_leaves_no_job_running_unlocked(store):
    with stubborn_job(store) as (wrapper, pids):
        (keeper,) = children(wrapper.pid, named="job-keeper")
        os.kill(keeper, signal.SIGKILL)
        assert_successor_finds_none_alive(pids, store)
        assert wrapper.wait() == ERROR


def test_nor_does_one_that_dies_before_it_has_named_the_job(store):
    script = "trap '' TERM; echo $$; kill -9 $PPID; exec sleep 600"
    wrapper = Process([*SLOW_KEEPER, *running(store, script)])
    assert_successor_finds_none_alive([wrapper.hear()], store)
    assert wrapper.wait() == ERROR and "keeper killed" in wrapper.errors


def test_a_job_is_told_when_the_wrapper_and_the_keeper_die_together(store):
    script = "trap 'echo told; exit' TERM; echo in job; while :; do sleep 0.1; done"
    wrapper = Process(running(store, script))
    assert wrapper.entered()
    (keeper,) = children(wrapper.pid, named="job-keeper")
    os.kill(wrapper.pid, signal.SIGSTOP)
    os.kill(keeper, signal.SIGKILL)
    wrapper.kill_alone()
    assert wrapper.hear() == "told"


def test_a_stopped_keeper_delays_no_signal(store):
    holder = SHELL.hold("job", store=store)
    (keeper,) = children(holder.pid, named="job-keeper")
    os.kill(keeper, signal.SIGSTOP)
    os.kill(holder.pid, signal.SIGTERM)
    assert holder.wait() == 128 + signal.SIGTERM


def test_nor_does_one_that_is_stopped_before_it_has_named_the_job(store):
    wrapper = Process([*SLOW_KEEPER, *running(store, "kill -STOP $PPID; echo in job; exec cat")])
    assert wrapper.entered()
    assert wrapper.finish() == 0


def test_a_server_that_is_slow_to_take_a_checkpoint_delays_no_limit(database):
    with Relay(database) as network:
        limits = ["--healthy-after=2s", "--time-limit=3s"]
        job = ["sh", "-c", "trap 'echo TERM; exit' TERM; echo in job; sleep 600 & wait"]
        store = network.url("failover_after=1h")
        wrapper = Process([stage.command(), "run", "job", "--store", store, *limits, "--", *job])
        assert wrapper.entered()
        network.flowing.clear()
        assert wrapper.hear() == "TERM"
        network.flowing.set()
        assert wrapper.wait() == 124


def test_a_stopped_wrappers_job_ends_before_a_short_failover(new_database):
    # Only MySQL frees the lock of a client that has stopped.
    store = new_database("mariadb").url("failover_after=10")
    with stubborn_job(store) as (wrapper, pids):
        os.kill(wrapper.pid, signal.SIGSTOP)
        assert_successor_finds_none_alive(pids, store)


def test_a_long_pause_ends_a_wrappers_job_but_not_a_librarys_lock(store):
    library = PYTHON.hold("paused", how="handle", store=store)
    with stubborn_job(store) as (wrapper, pids):
        for paused in (library, wrapper):
            os.kill(paused.pid, signal.SIGSTOP)
        until(lambda: not any(map(is_alive, pids)))
        assert not SHELL.runs("job", store=store)
        for paused in (library, wrapper):
            os.kill(paused.pid, signal.SIGCONT)
        assert wrapper.wait() == ERROR
    assert (library.ask("held"), library.finish()) == ("true", 0)


@pytest.fixture
def two_hosts():
    """The command prefixes of two network namespaces, 10.0.0.1 and 10.0.0.2, joined by a cable."""
    names = [f"joblock-{os.getpid()}-{number}" for number in (1, 2)]
    with contextlib.ExitStack() as undo:
        for name in names:
            output("ip", "netns", "add", name)
            undo.callback(output, "ip", "netns", "delete", name)
        cable = ["add", "cable", "type", "veth", "peer", "cable", "netns", names[1]]
        output("ip", "-n", names[0], "link", *cable)
        for number, name in enumerate(names, 1):
            setup = f"address add 10.0.0.{number}/24 dev cable\nlink set cable up\nlink set lo up"
            output("ip", "-n", name, "-batch", "-", input=setup)
        yield [["ip", "netns", "exec", name] for name in names]


@pytest.mark.root
def test_when_packets_are_dropped_the_job_ends_before_the_lock_moves(kind, two_hosts):
    near, far = two_hosts
    drop = """table inet cut {
        chain in { type filter hook input priority 0; policy drop; }
        chain out { type filter hook postrouting priority 0; policy drop; }
    }"""
    with SERVERS[kind](host="10.0.0.1", prefix=near) as server:
        store = server.new_database().url("failover_after=12")
        # These do nothing for longer than the server waits for a silent host.
        idle = [it.hold(it.name, how="handle", store=store, prefix=near) for it in LIBRARIES]
        cut_off = PYTHON.hold("cut off", how="handle", store=store, prefix=far)
        with stubborn_job(store, prefix=far) as (wrapper, pids):
            output(*far, "nft", "-f", "-", input=drop)
            until(lambda: cut_off.ask("held") == "false")
            assert not SHELL.runs("cut off", store=store, prefix=near)
            assert_successor_finds_none_alive(pids, store, prefix=near)
            assert wrapper.wait() == ERROR and "did not answer" in wrapper.errors
        for holder in idle:
            assert (holder.ask("held"), holder.finish()) == ("true", 0)
