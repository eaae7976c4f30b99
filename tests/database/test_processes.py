"""The connection and its thread, among forks, daemonisers and signals."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import stage
from harness.fronts import ERROR, FORKING, PYTHON, SHELL, joblock
from harness.marks import without_node
from harness.process import Process, is_alive, run, until
from harness.proxies import Relay

WAITING = {
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'",
    "postgres": "SELECT 1 FROM pg_locks WHERE NOT granted",
}


def threads(pid):
    return sorted(Path(f"/proc/{pid}/task").iterdir(), key=lambda task: task.name != str(pid))


@pytest.mark.parametrize("front", [*FORKING, SHELL], ids=repr)
def test_a_file_lock_starts_no_thread(front, directory):
    """Node is left out, since it has threads of its own."""
    assert len(threads(front.hold("job", store=directory).pid)) == 1


def test_the_thread_takes_no_signals(front, store):
    pid = front.hold("job", store=store).pid
    # For a moment the command has a third, which records the job's pid.
    _, thread = until(lambda: len(found := threads(pid)) == 2 and found)
    blocked = int((thread / "status").read_text().split("SigBlk:")[1].split()[0], 16)
    catchable = set(range(1, 32)) - {signal.SIGKILL, signal.SIGSTOP}
    assert all(blocked >> (number - 1) & 1 for number in catchable)


def test_nothing_is_left_after_a_release(store):
    program = """if True:
        import joblock, os, sys
        def usage():
            joblock.with_lock("job", lambda: joblock.with_lock("job", int, **at), **at)
            return len(os.listdir("/proc/self/fd"))
        at = {"store": sys.argv[1]}
        print(len({usage() for _ in range(20)}))
    """
    assert run([*stage.python(), "-c", program, store]).stdout == "1\n"


def test_a_child_keeps_a_single_instance_until_it_ends(library, store):
    holder = library.hold("job", how="single_instance", store=store)
    child = int(holder.ask("fork-stay"))
    holder.kill_alone()
    assert not SHELL.runs("job", store=store, wait=0.3)
    os.kill(child, signal.SIGKILL)
    assert SHELL.runs("job", store=store, wait=30)


def test_a_program_that_was_started_does_not(store):
    holder = PYTHON.hold("job", how="single_instance", store=store)
    program = int(holder.ask("spawn"))
    assert holder.finish() == 0
    assert SHELL.runs("job", store=store, wait=30) and is_alive(program)
    assert [run["status"] for run in SHELL.history("job", store=store)] == ["complete"] * 2


def daemonise(library, store, **options):
    """A driver whose first process has exited, and the pid of the one that lives on."""
    holder = library.hold("job", how="single_instance", store=store, **options)
    daemon = int(holder.ask("daemonise"))
    assert (holder.wait(), holder.errors) == (0, "")
    return holder, daemon


@pytest.mark.parametrize("record", [1, 0])
@pytest.mark.every_language(kind="postgres", record=1)
@without_node
def test_a_daemon_that_never_adopts_keeps_others_out(library, store, record):
    holder, _ = daemonise(library, store, record=record)
    assert not SHELL.runs("job", store=store, wait=0.3)
    assert SHELL.status("job", store=store)["status"] == "running"
    assert holder.ask("again") == "false"
    assert not SHELL.runs("job", store=store)
    holder.finish()
    assert SHELL.runs("job", store=store, wait=30)


@pytest.mark.parametrize("kind", ["mariadb"])
def test_mysql_bears_a_silence_only_while_there_are_children(database):
    with Relay(database) as network:
        store = network.url("sslmode=disable&failover_after=6")
        parent = PYTHON.hold("parent", how="single_instance", store=store)
        parent.ask("fork-leave")
        restored = b"\x03SET wait_timeout = 6"
        until(lambda: any(request.endswith(restored) for request in network.requests))

        daemonise(PYTHON, database.url("failover_after=6"))
        network.flowing.clear()
        until(lambda: len(database.sessions()) == 1)
        network.flowing.set()
        time.sleep(1)
        assert SHELL.status("parent", store=database.url())["status"] == "crashed"
        assert not SHELL.runs("job", store=database.url())


def test_a_daemon_adopts_its_run_ahead_of_a_waiter(library, database, store):
    holder, daemon = daemonise(library, store)
    waiter = SHELL.start("job", store=store, wait="inf")
    until(lambda: database.sql(WAITING[database.server.scheme]))

    assert holder.ask("adopt") == "true"
    status = SHELL.status("job", store=store)
    assert (status["status"], status["pid"]) == ("running", daemon)
    assert (status["run"], status["failures"]) == (1, 0)
    holder.finish()
    assert waiter.entered()
    assert SHELL.history("job", store=store)[-1]["status"] == "complete"


def test_a_parent_does_not_end_the_run_that_its_child_is_waiting_to_adopt(store):
    program = """if True:
        import joblock, os, sys
        assert joblock.single_instance("job", store=sys.argv[1])
        asked, tell = os.pipe()
        if os.fork():
            sys.exit(not os.read(asked, 1))
        print(joblock.adopt("job"), flush=True)
        os.write(tell, b".")
        sys.stdin.read()
    """
    parent = Process([*stage.python(), "-c", program, store])
    assert (parent.hear(), parent.wait()) == ("False", 0)
    assert "last_success" not in SHELL.status("job", store=store)
    assert not SHELL.runs("job", store=store, wait=0.3)


def test_a_daemon_that_was_overtaken_is_told(store, scratch):
    (scratch / "data").touch()
    holder, _ = daemonise(PYTHON, store)
    assert holder.ask(f"reuse {scratch}/data") == "true"
    SHELL.hold("job", store=store, wait=30)
    assert (holder.ask("adopt"), holder.ask("reused")) == ("false", "true")


def test_a_reused_descriptor_is_neither_written_nor_closed(store, scratch):
    (scratch / "data").touch()
    holder = PYTHON.hold("job", how="handle", store=store)
    assert holder.ask(f"reuse {scratch}/data") == "true"
    until(lambda: holder.ask("held") == "false")
    assert holder.ask("reused") == "true"
    assert holder.finish() == ERROR and "descriptor was closed" in holder.errors
    assert (scratch / "data").read_bytes() == b""


def test_a_job_ends_as_it_does_under_a_file_lock(store, scratch):
    def code(*command):
        return joblock("run", "job", "--store", store, *command).returncode

    assert code("--", "sh", "-c", "exit 7") == 7
    assert code("--", "sh", "-c", "kill -USR1 $$") == 128 + signal.SIGUSR1
    assert code("--", scratch / "missing") == 127
    assert code("--", scratch) == 126
    assert code("--time-limit", "0.1", "--", "sleep", "600") == 124
    assert code("--", "sh", "-c", "sleep 600 >/dev/null & exit") == 0
    assert SHELL.runs("job", store=store)


def test_a_signal_to_the_wrapper_reaches_the_job(store):
    holder = SHELL.hold("job", store=store)
    os.kill(holder.pid, signal.SIGTERM)
    assert holder.wait() == 128 + signal.SIGTERM
    assert SHELL.status("job", store=store)["error"] == "killed by signal 15"


def test_a_wait_is_done_by_the_server_and_can_be_interrupted(database, store):
    logged_before = database.server.log.stat().st_size
    SHELL.hold("job", store=store)
    waiter = PYTHON.start("job", store=store, wait="inf")
    until(lambda: database.sql(WAITING[database.server.scheme]))
    os.kill(waiter.pid, signal.SIGINT)
    assert not waiter.entered() and "KeyboardInterrupt" in waiter.errors
    assert b"lock timeout" not in database.server.log.read_bytes()[logged_before:]
