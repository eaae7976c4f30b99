"""`joblock stop`."""

import os
import re
import signal
import socket
import time

import pytest

from harness import stage
from harness.family import children
from harness.fronts import ERROR, PYTHON, SHELL, joblock
from harness.marks import in_a_directory
from harness.process import Process, is_alive, until
from harness.system import NOBODY, as_user

# Tidies up at TERM for as long as its input lasts.
TIDY = "trap 'echo tidying; read _; exit 0' TERM; sleep 600 & echo $!; wait"
STUBBORN = "trap '' TERM; echo $$; exec sleep 600"


@pytest.fixture
def stop(store):
    def start(*flags, prefix=(), **spawn):
        return Process([*prefix, stage.command(), "stop", "job", "--store", store, *flags], **spawn)

    return start


def assert_stopped(store, name="job"):
    status = SHELL.status(name, store=store)
    assert status["status"] == "failed"
    assert re.search(rf"stopped by \S+@{re.escape(socket.gethostname())}$", status["error"])


def test_it_ends_the_run_and_returns_when_the_lock_is_free(wrap, stop, store):
    wrapper = wrap("sh", "-c", TIDY, options=["--time-limit=1d", "--kill-after=1h"])
    descendant = wrapper.hear()
    stopping = stop()
    assert wrapper.hear() == "tidying"
    assert not SHELL.runs("job", store=store, wait=0.2) and stopping.popen.poll() is None
    assert (wrapper.finish(), stopping.wait(), stopping.errors) == (124, 0, "")
    assert not is_alive(descendant)
    assert_stopped(store)


def test_kill_after_is_the_stoppers_to_choose(wrap, stop, store):
    wrapper = wrap("sh", "-c", STUBBORN, options=["--time-limit=1d", "--kill-after=1h"])
    job = wrapper.hear()
    assert stop("--kill-after=0.1").wait() == 0
    assert not is_alive(job)
    assert_stopped(store)


@pytest.mark.slow
def test_the_request_is_for_one_run_only(wrap, stop, store):
    SHELL.hold("job", store=store)
    successor = wrap("sleep", "2.5", options=["--wait=inf"])
    assert (stop().wait(), successor.wait()) == (0, 0)


def test_a_job_that_is_not_running(stop, store):
    assert SHELL.runs("job", store=store)
    result = stop().result()
    assert result.returncode == 0 and '"job" is not running' in result.stderr
    assert SHELL.status("job", store=store)["status"] == "complete"


def test_every_slot_is_stopped(stop, store):
    wrappers = [SHELL.hold("job", store=store, slots=3) for _ in range(3)]
    assert wrappers.pop(0).finish() == 0
    assert stop().wait() == 0
    assert [wrapper.wait() for wrapper in wrappers] == [124, 124]


@pytest.mark.root
def test_it_reaches_a_wrapper_that_it_cannot_see(stop, store):
    wrapper = SHELL.hold("job", store=store)
    elsewhere = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert (stop(prefix=elsewhere).wait(), wrapper.wait()) == (0, 124)


@in_a_directory
def test_a_suspended_run(stop, store):
    wrapper = SHELL.hold("job", store=store)
    until(lambda: "job_pid" in SHELL.status("job", store=store))
    os.killpg(wrapper.pid, signal.SIGSTOP)
    assert (stop().wait(), wrapper.wait()) == (0, 124)


@in_a_directory
def test_a_run_that_is_suspended_as_its_helpers_are_born(wrap, stop, store):
    cores = os.sched_getaffinity(0)
    # On one core, and behind this process, a helper can be stopped before it has run at all.
    os.sched_setaffinity(0, {min(cores)})
    try:
        wrapper = wrap("sleep", "600")
        os.setpriority(os.PRIO_PROCESS, wrapper.pid, 19)
        while len(children(wrapper.pid)) < 3:
            time.sleep(0.00003)
        os.killpg(wrapper.pid, signal.SIGSTOP)
    finally:
        os.sched_setaffinity(0, cores)
    assert (stop().wait(), wrapper.wait()) == (0, 124)


@in_a_directory
def test_a_daemon_that_kept_a_killed_wrappers_lock(wrap, stop, store):
    script = "exec 9<&0; trap '' TERM; setsid cat <&9 & echo $!; exec sleep 600"
    wrapper = wrap("sh", "-c", script)
    daemon = int(wrapper.hear())
    until(lambda: os.getsid(daemon) == daemon)
    wrapper.kill()
    assert SHELL.status("job", store=store)["holders"] == [daemon]
    assert re.search(rf"\b{daemon}\b", wrap("true").result().stderr)

    assert stop("--kill-after=0.2").wait() == 0
    assert not is_alive(daemon)
    assert_stopped(store)
    assert SHELL.runs("job", store=store)


@in_a_directory
def test_a_librarys_run(stop, store):
    holder = PYTHON.hold("job", store=store)
    assert (stop().wait(), holder.wait()) == (0, -signal.SIGTERM)
    assert_stopped(store)


@in_a_directory
@pytest.mark.parametrize("holder", ["flock", "--no-record", "--shared"])
def test_a_holder_with_no_record(wrap, stop, store, holder):
    job = ["sh", "-c", STUBBORN]
    flock = ["flock", "--close", store / "job.lock"]
    pid = (Process([*flock, *job]) if holder == "flock" else wrap(*job, options=[holder])).hear()
    assert stop("--kill-after=0.2").wait() == 0
    assert not is_alive(pid)
    assert SHELL.runs("job", store=store)


@in_a_directory
def test_a_recorded_pid_that_is_now_a_strangers_is_left_alone(stop, store):
    stranger = Process(["cat"])
    SHELL.hold("job", store=store).kill()
    lock_file = store / "job.lock"
    lock_file.write_text(re.sub(r'pid":\d+', f'pid":{stranger.pid}', lock_file.read_text()))
    assert "not running" in stop().result().stderr
    holder = Process(["flock", lock_file, "sh", "-c", "echo in flock; exec cat"])
    assert holder.entered()
    assert (stop().wait(), holder.wait()) == (0, -signal.SIGTERM)
    assert stranger.ask("alive") == "alive"


@pytest.mark.slow
def test_a_library_in_a_database_is_named_but_not_signalled(new_database):
    store = new_database("postgres").url()
    holder = PYTHON.hold("job", store=store)
    result = joblock("stop", "job", "--store", store, "--kill-after=0")
    assert result.returncode == ERROR and "stop_requested()" in result.stderr
    assert f"on {socket.gethostname()}, check that pid {holder.pid} " in result.stderr
    assert holder.finish() == 0


@pytest.mark.root
@in_a_directory
@pytest.mark.parametrize("mode", [0o755, 0o1777], ids=oct)
def test_another_users_run_is_not_ours_to_stop(stop, store, mode):
    store.chmod(mode)
    wrapper = SHELL.hold("job", store=store)
    result = stop(**as_user(NOBODY)).result()
    assert result.returncode == ERROR and f"pid {wrapper.pid} " in result.stderr
    assert wrapper.finish() == 0


def test_a_library_that_exits_tidily_at_term_has_not_finished(directory):
    program = """if True:
        import joblock, signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        joblock.with_lock("job", lambda: (print("in", flush=True), time.sleep(600)))
    """
    holder = Process([*stage.python(), "-c", program], env={"JOBLOCK_STORE": directory})
    assert holder.hear() == "in"
    assert (joblock("stop", "job", "--store", directory).returncode, holder.wait()) == (0, 0)
    assert_stopped(directory)


def test_it_finds_a_slot_that_keeps_no_record(directory):
    first, second = (PYTHON.hold("job", store=directory, slots=2, record=0) for _ in range(2))
    first.finish()
    assert joblock("stop", "job", "--store", directory).returncode == 0
    assert second.wait() == -signal.SIGTERM
