"""A signal reaches the job once, however it was sent."""

import fcntl
import os
import pty
import signal
import sys
import termios
from pathlib import Path

import pytest

from harness.fronts import SHELL
from harness.process import is_alive, until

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


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def settle(wrapper, earlier=()):
    """Waits until the wrapper is idle, with a new witness beside the job."""
    return until(lambda: len(now := children(wrapper.pid)) == 2 and now != earlier and now)


def assert_heard_once(wrapper, send, number):
    assert wrapper.entered()
    family = settle(wrapper)
    for _ in range(2):
        send()
        assert wrapper.hear() == number.name
        family = settle(wrapper, family)
    os.kill(wrapper.pid, signal.SIGUSR1)
    assert (wrapper.hear(), wrapper.wait()) == (None, 7)


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["wrapper", "group"])
@pytest.mark.parametrize("group", ["together", "apart"])
def test_a_signal_from_a_process(wrap, store, number, kill, group):
    wrapper = wrap(sys.executable, "-c", LISTENER, group)
    assert_heard_once(wrapper, lambda: kill(wrapper.pid, number), number)
    assert SHELL.status("job", store=store)["exit_code"] == 7


def test_a_job_that_dies_of_the_signal(wrap, store):
    wrapper = wrap("sh", "-c", "echo in job; exec sleep 600")
    assert wrapper.entered()
    family = settle(wrapper)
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
