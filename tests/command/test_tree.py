"""Unless the job exits by itself, the lock is held until its last descendant has gone."""

import os
import re
import signal
import sys

import pytest

from harness.family import children, descendants
from harness.fronts import SHELL
from harness.marks import in_a_directory
from harness.process import is_alive, until
from harness.system import NOBODY

# Names each TERM, and ends only with its input.
WORKER = """
import os, select, signal
signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"TERM\\n"))
print(os.getpid(), flush=True)
# Python would not act on a signal that came just before a blocking read.
while not select.select([0], [], [], 0.05)[0]:
    pass
"""
SHELL_ROUND_WORKER = 'exec 9<&0; echo $$; "$0" -c "$1" <&9 & wait'
PATIENT = ["--kill-after=1h", "--time-limit=1d"]


def start(wrap, trap="", **how):
    """The wrapper, and the pids of its shell and of the worker beneath that."""
    wrapper = wrap("sh", "-c", trap + SHELL_ROUND_WORKER, sys.executable, WORKER, **how)
    return wrapper, int(wrapper.hear()), int(wrapper.hear())


def assert_held_for_the_worker(wrapper, store):
    assert not SHELL.runs("job", store=store, wait=0.2)
    assert wrapper.popen.poll() is None
    return wrapper.finish()


@pytest.mark.parametrize("target", ["wrapper", "group", "shell"])
def test_a_shell_that_dies_of_a_signal(wrap, store, target):
    wrapper, shell, worker = start(wrap, options=PATIENT)
    os.kill({"wrapper": wrapper.pid, "group": -wrapper.pid, "shell": shell}[target], signal.SIGTERM)
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == 143
    assert not is_alive(worker)


@in_a_directory
def test_a_shell_that_is_killed_in_a_run_with_no_limits(wrap, store):
    wrapper, shell, _ = start(wrap)
    os.kill(shell, signal.SIGKILL)
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == 137


def test_the_helper_for_output_is_not_taken_for_a_descendant(wrap, store):
    wrapper, shell, _ = start(wrap, options=[*PATIENT, "--keep-output"])
    os.kill(shell, signal.SIGKILL)
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == 137


@pytest.mark.parametrize("code", [0, 1])
def test_a_shell_that_traps_term_and_exits(wrap, store, code):
    wrapper, _, _ = start(wrap, trap=f"trap 'exit {code}' TERM; ", options=PATIENT)
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == code


@pytest.mark.parametrize(
    ("target", "name", "code"),
    [("wrapper", "HUP", 0), ("wrapper", "INT", 0), ("shell", "TERM", 143)],
)
@in_a_directory
def test_a_shell_that_exits_on_another_signal(wrap, store, target, name, code):
    wrapper, shell, _ = start(wrap, trap=f"trap 'exit {code}' {name}; ", options=PATIENT)
    os.kill({"wrapper": wrapper.pid, "shell": shell}[target], signal.Signals[f"SIG{name}"])
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == code


def test_a_worker_hears_the_groups_term_once_and_a_later_one_too(wrap, store):
    wrapper, _, _ = start(wrap, options=PATIENT)
    until(lambda: len(children(wrapper.pid, named="signal-probe")) == 2)
    os.killpg(wrapper.pid, signal.SIGTERM)
    assert wrapper.hear() == "TERM"
    until(lambda: not children(wrapper.pid, named="signal-probe"))
    assert not SHELL.runs("job", store=store, wait=0.3)
    os.kill(wrapper.pid, signal.SIGTERM)
    assert wrapper.hear() == "TERM"
    assert (wrapper.finish(), wrapper.hear()) == (143, None)


@pytest.mark.slow
def test_a_reaped_pid_is_sent_no_signal(wrap, scratch):
    trace = ["strace", "-fqq", "-etrace=kill,wait4", "-esignal=none", "-o", scratch / "trace"]
    script = "trap '' TERM; sleep 600 & trap - TERM; echo $$; wait"
    wrapper = wrap("sh", "-c", script, options=["--time-limit=2s", "--kill-after=1s"], prefix=trace)
    shell = wrapper.hear()
    assert wrapper.wait() == 124
    _, afterwards = re.split(rf"wait4.* = {shell}\n", (scratch / "trace").read_text())
    assert "SIGKILL" in afterwards and f"kill({shell}," not in afterwards


HIDDEN = {
    "missing": ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "-"],
    "foreign": ["unshare", "--pid", "--fork", "sh", "-c", '"$@"; exit $?', "-"],
}


@pytest.mark.root
@pytest.mark.parametrize("proc", HIDDEN)
@in_a_directory
def test_without_a_usable_proc(wrap, store, proc):
    wrapper, _, _ = start(wrap, options=PATIENT, prefix=HIDDEN[proc])
    (shell,) = descendants(wrapper.pid, named="sh")[-1:]
    os.kill(shell, signal.SIGKILL)
    assert wrapper.hear() == "TERM"
    assert assert_held_for_the_worker(wrapper, store) == 137


@pytest.mark.root
def test_the_time_limit_needs_no_proc(wrap):
    limits = ["--time-limit=1s", "--kill-after=0"]
    script = "trap '' TERM; setsid sh -c 'sleep 600 & echo $!; wait' & wait"
    wrapper = wrap("sh", "-c", script, options=limits, prefix=HIDDEN["missing"])
    grandchild = wrapper.hear()
    assert wrapper.wait() == 124
    assert not is_alive(grandchild)


@pytest.mark.root
@in_a_directory
def test_a_descendant_that_may_not_be_signalled_is_waited_for(wrap, store):
    other_user = f"setpriv --reuid {NOBODY} sh -c 'echo in work; read _' <&9"
    powerless = ["setpriv", "--bounding-set=-kill"]
    script = f"exec 9<&0; {other_user} & wait"
    options = ["--time-limit=1d", "--kill-after=0"]
    wrapper = wrap("sh", "-c", script, options=options, prefix=powerless)
    assert wrapper.entered()
    os.kill(wrapper.pid, signal.SIGTERM)
    assert assert_held_for_the_worker(wrapper, store) == 143
