"""A signal reaches the job once, however it was sent."""

import fcntl
import functools
import os
import pty
import re
import signal
import sys
import termios
from pathlib import Path

import pytest

from harness.family import children, descendants
from harness.fronts import SHELL
from harness.marks import in_a_directory
from harness.process import is_alive, open_files, until

# Names each signal as it comes. USR1 is the full stop: the wrapper relays in order.
LISTENER = """
import os, signal, sys
heard = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
if "apart" in sys.argv:
    os.setpgid(0, 0)
print("in listener", flush=True)
while (number := signal.sigwait(heard)) != signal.SIGUSR1:
    print(number.name, flush=True)
sys.exit(7)
"""
SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]


def settle(wrapper, earlier=()):
    """Waits until the wrapper is idle with a new pair of probes, and answers their pids."""

    def new_pair():
        pair = set(children(wrapper.pid, named="signal-probe")) - set(earlier)
        return len(pair) == 2 and pair

    return until(new_pair)


def assert_heard_once(wrapper, send, number):
    assert wrapper.entered()
    probes = settle(wrapper)
    for _ in range(2):
        send()
        assert wrapper.hear() == number.name
        probes = settle(wrapper, probes)
    os.kill(wrapper.pid, signal.SIGUSR1)
    assert (wrapper.hear(), wrapper.wait()) == (None, 7)


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["wrapper", "group"])
@pytest.mark.parametrize("group", ["together", "apart"])
def test_a_signal_from_a_process(wrap, store, kill, group):
    for number in SIGNALS:
        wrapper = wrap(sys.executable, "-c", LISTENER, group)
        assert_heard_once(wrapper, functools.partial(kill, wrapper.pid, number), number)
        assert SHELL.status("job", store=store)["exit_code"] == 7


@in_a_directory
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_an_earlier_signal_to_a_probe_swallows_nothing(wrap, number):
    wrapper = wrap(sys.executable, "-c", LISTENER)
    assert wrapper.entered()
    probes = ()
    for index in range(2):
        probes = settle(wrapper, probes)
        victim = sorted(probes)[index]
        os.kill(victim, number)
        if number != signal.SIGSTOP:
            until(lambda victim=victim: victim not in children(wrapper.pid))
        os.kill(wrapper.pid, signal.SIGTERM)
        assert wrapper.hear() == "SIGTERM"


def signal_together(wrapper, pids):
    """The wrapper is stopped meanwhile, so that no delay of ours makes two moments of it."""
    os.kill(wrapper.pid, signal.SIGSTOP)
    for pid in [wrapper.pid, *pids]:
        os.kill(pid, signal.SIGTERM)
    os.kill(wrapper.pid, signal.SIGCONT)


def test_a_signal_to_every_process_called_joblock_reaches_the_job(wrap):
    def pkill():
        signal_together(wrapper, set(descendants(wrapper.pid)) - set(job))

    wrapper = wrap(sys.executable, "-c", LISTENER)
    job = until(lambda: descendants(wrapper.pid, named=os.path.basename(sys.executable)))
    assert_heard_once(wrapper, pkill, signal.SIGTERM)


@pytest.mark.parametrize("mode", ["control-group", "mixed"])
def test_a_signal_from_systemd(wrap, mode):
    def stop():
        signal_together(wrapper, descendants(wrapper.pid) if mode == "control-group" else [])

    service = {"INVOCATION_ID": "0" * 32, "MANAGERPID": os.getpid()}
    wrapper = wrap(sys.executable, "-c", LISTENER, "apart", env=service)
    assert_heard_once(wrapper, stop, signal.SIGTERM)


TRAPPER = ["sh", "-c", "trap 'exit 0' TERM INT HUP QUIT; sleep 600 & echo in job; wait"]


@in_a_directory
@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_job_that_traps_the_signal_and_exits_zero_was_cut_short(wrap, store, number):
    wrapper = wrap(*TRAPPER)
    assert wrapper.entered()
    os.kill(wrapper.pid, number)
    assert wrapper.wait() == 0
    status = SHELL.status("job", store=store)
    assert status["error"] == f'"job" was cut short by signal {number}'
    assert status["status"] == "failed"


def test_a_daemon_that_stops_cleanly_is_complete(wrap, store):
    wrapper = wrap(*TRAPPER, options=["--healthy-after=1h"])
    assert wrapper.entered()
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.wait() == 0
    assert SHELL.status("job", store=store)["status"] == "complete"


@in_a_directory
def test_a_hang_up_under_nohup_changes_nothing(wrap, store):
    wrapper = wrap("sh", "-c", "echo in job; read _", prefix=["nohup"])
    assert wrapper.entered()
    os.kill(wrapper.pid, signal.SIGHUP)
    assert wrapper.finish("go") == 0
    assert SHELL.status("job", store=store)["status"] == "complete"


@in_a_directory
@pytest.mark.root
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_waiting_wrapper_that_is_pid_1_stops(wrap, directory, number):
    SHELL.hold("job", store=directory)
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    waiter = wrap("echo", "ran", options=["--wait=inf"], prefix=container)
    (init,) = until(lambda: children(waiter.pid, named="joblock"))
    until(lambda: any("job.lock" in file for file in open_files(init)))
    os.kill(init, number)
    assert (waiter.hear(), waiter.wait()) == (None, 128 + number)


def test_a_job_that_dies_of_the_signal(wrap, store):
    wrapper = wrap("sh", "-c", "echo in job; exec sleep 600")
    assert wrapper.entered()
    settle(wrapper)
    family = descendants(wrapper.pid)
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.wait() == 143
    assert SHELL.status("job", store=store)["error"] == "killed by signal 15"
    assert not any(map(is_alive, family))


@pytest.fixture
def terminal():
    """The keyboard's end of a new terminal, and the `spawn` options that put a process on it."""
    keyboard, device = pty.openpty()

    def attach():
        fcntl.ioctl(device, termios.TIOCSCTTY, 0)
        os.dup2(device, 0)

    with open(keyboard, "wb", buffering=0) as keys:
        yield keys, {"preexec_fn": attach}
    os.close(device)


@pytest.mark.parametrize(("key", "number"), [(b"\x03", signal.SIGINT), (b"\x1c", signal.SIGQUIT)])
def test_a_key_on_the_terminal(wrap, terminal, key, number):
    keys, spawn = terminal
    wrapper = wrap(sys.executable, "-c", LISTENER, **spawn)
    assert_heard_once(wrapper, lambda: keys.write(key), number)


@in_a_directory
@pytest.mark.slow
def test_ctrl_c_just_before_the_job_starts_is_not_lost(wrap, terminal):
    keys, spawn = terminal
    # By this call the wrapper has caught its signals. -D leaves it as our own child.
    slowly = ["strace", "-DDqqo/dev/null", "-etrace=prctl", "-einject=prctl:delay_exit=2s:when=1"]
    wrapper = wrap("sleep", "600", prefix=slowly, **spawn)
    status = Path(f"/proc/{wrapper.pid}/status")
    until(lambda: re.search(r"Name:\tjoblock.*SigCgt:\t0*14a07", status.read_text(), re.S))
    keys.write(b"\x03")
    assert wrapper.wait() == 130


def test_a_hang_up_reaches_the_job_of_a_session_leader(wrap, terminal):
    keys, spawn = terminal
    wrapper = wrap(sys.executable, "-c", LISTENER, **spawn)
    assert wrapper.entered()
    keys.close()
    assert wrapper.hear() == "SIGHUP"


def test_the_job_reads_the_terminal(wrap, terminal):
    keys, spawn = terminal
    wrapper = wrap(
        "sh", "-c", 'read line </dev/tty; echo "$line"', options=["--time-limit=1h"], **spawn
    )
    keys.write(b"typed\n")
    assert (wrapper.hear(), wrapper.wait()) == ("typed", 0)


def test_ctrl_c_stops_the_calling_script_too(wrap, terminal, store):
    keys, spawn = terminal
    script = ["bash", "-c", '"$@"; echo went on', "-"]
    shell = wrap("sh", "-c", "echo in job; exec sleep 600", prefix=script, **spawn)
    assert shell.entered()
    keys.write(b"\x03")
    assert (shell.hear(), shell.wait()) == (None, -signal.SIGINT)
    assert SHELL.status("job", store=store)["exit_code"] == 130


def test_a_terminal_is_told_of_every_skip(wrap, terminal, store):
    SHELL.hold("job", store=store)
    keys, spawn = terminal
    to_terminal = ["sh", "-c", '"$@" 2>&0', "-"]
    assert wrap("true", options=["--stalled-after=1h"], prefix=to_terminal, **spawn).wait() == 0
    assert b"already running" in os.read(keys.fileno(), 1000)
