"""The front ends, behind one interface. tests/drivers/README.md has the protocol."""

import json
import os

from harness import stage
from harness.process import Process, run, run_to_end, until

BUSY, ERROR = 75, 125


class Front:
    """Options are joblock's own. `spawn` is for `Process`, and `prefix` is a wrapping command."""

    def __init__(self, name, driver):
        self.name, self.driver = name, driver

    def __repr__(self):
        return self.name

    def arguments(self, how, name, options):
        return [*self.driver(), how, name, *(f"{key}={value}" for key, value in options.items())]

    def start(self, name, *, how="with_lock", prefix=(), spawn=None, **options):
        return Process([*prefix, *self.arguments(how, name, options)], **(spawn or {}))

    def hold(self, name, **options):
        """A process that is inside its work."""
        process = self.start(name, **options)
        assert process.entered(), process.errors
        return process

    def attempt(self, name, **options):
        """One whole run with empty work. The result's `ran` says whether the work did."""
        result = run_to_end(self.start(name, **options))
        result.ran = result.stdout.startswith("in ")
        return result

    def runs(self, name, **options):
        """True if the work ran and False if the lock was busy. Anything else fails the test."""
        result = self.attempt(name, **options)
        assert (result.ran, result.returncode) in [(True, 0), (False, BUSY)], result
        return result.ran

    def declare(self, name, **options):
        result = run_to_end(self.start(name, how="declare", **options))
        assert (result.returncode, result.stderr) == (0, ""), result

    def status(self, name, **options):
        (status,) = self._look("status", name, options)
        return status

    def statuses(self, **options):
        return self._look("statuses", "-", options)

    def history(self, name, **options):
        return self._look("history", name, options)

    def _look(self, how, name, options):
        result = run_to_end(self.start(name, how=how, **options))
        assert result.returncode == 0, result
        return [json.loads(line) for line in result.stdout.splitlines()]


def as_flags(options):
    """The command's spelling of a driver's options."""
    flags = []
    for key, value in options.items():
        flag = f"--{key.replace('_', '-')}"
        if key == "record":
            flags += [] if int(value) else ["--no-record"]
        elif key in ("fail_open", "retry_failed", "shared", "lend"):
            flags += [flag] if int(value) else []
        else:
            flags.append(f"{flag}={value}")
    return flags


class Shell(Front):
    """The command, wrapped round the C driver's bare work."""

    def __init__(self, name, driver, command):
        super().__init__(name, driver)
        self.command = command

    def arguments(self, how, name, options):
        options = dict(options)
        gate, log, count = (options.pop(key, None) for key in ("gate", "log", "count"))
        flags = as_flags(options)
        if how == "history":
            return [*self.command(), "history", "--json", *flags, name]
        if how in ("pause", "resume", "declare"):
            return [*self.command(), how, *flags, name]
        if how.startswith("status"):
            return [*self.command(), "status", "--json", *flags, *[name][: how == "status"]]
        line = [*self.command(), "run", name, "-E", BUSY, *flags, "--", *self.driver(), "job", "-"]
        if how == "cycles":
            again = f'"$@" || [ $? = {BUSY} ] || exit; n=$((n + 1))'
            loop = f"n=0; while [ $n -lt {count} ]; do {again}; done"
            return ["sh", "-c", loop, "-", *line, f"log={log}"]
        return ["sh", "-c", 'echo ready; read _; exec "$@"', "-", *line] if gate else line


PYTHON = Front("python", lambda: [*stage.python(), stage.stage() / "drivers/driver.py"])
PHP = Front("php", lambda: [*stage.php(), stage.stage() / "drivers/driver.php"])
C = Front("c", lambda: [stage.stage() / "drivers/driver"])
RUST = Front("rust", lambda: [stage.stage() / "tests/driver-rust"])
NODE = Front("node", lambda: [*stage.node(), stage.stage() / "drivers/driver.mjs"])
SHELL = Shell("shell", C.driver, lambda: [stage.command()])

FORKING = [PYTHON, PHP, C, RUST]
LIBRARIES = [*FORKING, NODE] if stage.npm_tarball() else FORKING
FRONTS = [*LIBRARIES, SHELL]


def joblock(*arguments, **how):
    """Runs the command."""
    return run([stage.command(), *arguments], **how)


def await_server(store, name="job"):
    """A database frees a dead holder's lock a moment after its death; the kernel does so first."""
    if not isinstance(store, os.PathLike):
        until(lambda: SHELL.status(name, store=store)["status"] != "running")


def names_holder(message, pid):
    return f"pid {pid} " in message.replace("\n", " ")
