"""Steps that many scenarios share."""

import contextlib
import os
import pty
import re
import select
from pathlib import Path

from harness import stage
from harness.fronts import BUSY, RUST, Shell, as_flags
from harness.process import open_files, until

INOTIFY = "anon_inode:inotify"


def wrapper(store, *flags, **options):
    """A `prefix` that puts a program under `joblock run job`."""
    return [stage.command(), "run", "job", *as_flags({"store": store, **options}), *flags, "--"]


def release_together(racers):
    """Opens the gate for processes that were started with `gate=1`."""
    assert [racer.hear() for racer in racers] == ["ready"] * len(racers)
    for racer in racers:
        racer.tell("go")


def race(fronts, **options):
    """Starts a run of each front end at one moment, and answers the winners and the losers."""
    racers = [front.start("job", gate=1, **options) for front in fronts]
    release_together(racers)
    winners = [racer for racer in racers if racer.entered()]
    return winners, [racer for racer in racers if racer not in winners]


def assert_refused(front, reason, name="job", **options):
    """What cannot give a reason keeps a period or a pause to itself, since cron would mail it."""
    result = front.attempt(name, **options)
    assert (result.ran, result.returncode) == (False, BUSY), result
    if front is RUST and options.get("how") == "single_instance" and reason != "busy":
        assert result.stderr == ""
    elif not isinstance(front, Shell):
        assert f"refusal: {reason}" in result.stderr.splitlines(), result.stderr
    elif reason == "busy":
        assert "already running" in result.stderr
    else:
        assert result.stderr == ""


def reason_in(errors):
    """Why a library's driver was refused."""
    (reason,) = re.findall(r"^refusal: (\w+)", errors, re.M)
    return reason


def await_waiting(pid):
    """Returns once a process has found a lock file busy, and has gone to sleep."""
    until(lambda: any(file.startswith((INOTIFY, "socket:")) for file in open_files(pid)))


def is_directory(store):
    return isinstance(store, os.PathLike)


class Trace:
    """A `prefix` that logs a program's system calls on one file, and can tamper with them."""

    def __init__(self, log: Path, file, *expressions):
        log.touch()
        self.log = log
        self.prefix = ["strace", "-o", log, "-P", file, *(f"-e{it}" for it in expressions)]

    @classmethod
    def stopping(cls, log, file, call):
        """Stops the program after its first such call, until its group is sent SIGCONT."""
        return cls(log, file, f"inject={call}:signal=STOP:when=1")

    def await_stop(self):
        until(lambda: self.lines("stopped by SIGSTOP"))

    def lines(self, word):
        return [line for line in self.log.read_text().splitlines() if word in line]


@contextlib.contextmanager
def terminal():
    """A `prefix` that sends standard error to a terminal, and a function that reads its screen."""
    screen, device = pty.openpty()

    def read():
        os.write(device, b"\0")
        shown = b""
        while not shown.endswith(b"\0") and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 1 << 16)
        return shown[:-1].decode()

    try:
        yield ["sh", "-c", f'exec "$@" 2>{os.ttyname(device)}', "-"], read
    finally:
        os.close(screen)
        os.close(device)
