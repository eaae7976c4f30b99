"""A pytest plugin that puts the Windows front ends, under Wine, in place of the native ones.

scripts/windows/test.sh sets Wine up and loads this.
"""

import os
import re
import signal
from pathlib import Path

from harness import fronts
from harness.process import Process
from harness.stage import ROOT

STAGE = ROOT / "build/windows/stage"
PYTHON_EXE = ROOT / "build/windows/python/python.exe"
JOBLOCK_EXE = STAGE / "bin/joblock.exe"  # The one that the wheel installs.


def spell(value):
    """A path as Windows has it. Anything else is left as it is."""
    return "Z:" + str(value).replace("/", "\\") if isinstance(value, Path) else value


class ExitCodeLost(Exception):
    """Wine's server kills a Unix process that outlives its Windows process by half a second.

    That can happen on a busy machine. It is the one failure for which a test is run again.
    """


class WineProcess(Process):
    """Once it has entered its work, `pid` is the holder's Windows pid."""

    _killed_by_the_test = False

    def __init__(self, arguments, *, env=None, prefix=(), **popen):
        env = {"PYTHONPATH": STAGE, "PYTHONUTF8": 1, **(env or {})}
        # Wine finds its server through TMPDIR. To a Windows program it is TEMP.
        env = {"TEMP" if key == "TMPDIR" else key: spell(value) for key, value in env.items()}
        # Under Wine, Python does not start with a Unix file for its standard error.
        read, write = os.pipe()
        os.set_blocking(read, False)
        self._pipe, self._said = open(read, "rb"), b""
        with open(write, "wb"):
            line = [*prefix, "wine", *map(spell, arguments)]
            super().__init__(line, env=env, preexec_fn=lambda: os.dup2(write, 2), **popen)

    @property
    def errors(self):
        """With paths and line endings spelled as the test knows them."""
        self._said += self._pipe.read() or b""
        said = self._said.decode(errors="replace").replace("\r\n", "\n")
        return re.sub(r"Z:(\\\S*)", lambda path: path[1].replace("\\", "/"), said)

    def reported(self, code):
        """Wine lets no failure be cut down to 0."""
        return super().reported(code) or int(code != 0)

    def wait(self):
        code = super().wait()
        self._insist_on_an_exit_code()
        return code

    def result(self):
        result = super().result()
        self._insist_on_an_exit_code()
        return result

    def _insist_on_an_exit_code(self):
        if self.popen.returncode == -signal.SIGKILL and not self._killed_by_the_test:
            raise ExitCodeLost(self.errors)

    def kill_alone(self):
        self._killed_by_the_test = True
        super().kill_alone()

    def kill(self):
        self._killed_by_the_test = True
        super().kill()

    def close(self):
        super().close()
        self._pipe.close()

    def hear(self):
        line = super().hear()
        if entry := re.fullmatch(r"in (\d+)", line or ""):
            self.pid = int(entry[1])
        return line


class UnderWine:
    def start(self, name, *, how="with_lock", spawn=None, **options):
        options = {key: spell(value) for key, value in options.items()}
        return WineProcess(self.arguments(how, name, options), **(spawn or {}))


class Library(UnderWine, fronts.Front):
    pass


class Shell(UnderWine, fronts.Shell):
    def start(self, name, *, gate=None, **options):
        if gate:
            options["spawn"] = {"prefix": ["sh", "-c", 'echo ready; read _; exec "$@"', "-"]}
        return super().start(name, **options)


def python(script, *arguments, **how):
    """Starts the Windows Python on a script, given as text."""
    return WineProcess([PYTHON_EXE, "-u", "-c", script, *arguments], **how)


def joblock(*arguments, **how):
    return WineProcess([JOBLOCK_EXE, *arguments], **how).result()


def interrupted(*command):
    """Runs `command` on a console, and presses Ctrl-C there once it has printed a line."""
    return WineProcess([PYTHON_EXE, Path(__file__).with_name("console.py"), *command]).result()


fronts.PYTHON = Library("python", lambda: [PYTHON_EXE, ROOT / "tests/drivers/driver.py"])
fronts.C = Library("c", lambda: [STAGE / "driver.exe"])
fronts.SHELL = Shell("shell", fronts.C.driver, lambda: [JOBLOCK_EXE])
fronts.LIBRARIES = [fronts.PYTHON, fronts.C]
fronts.FRONTS = [*fronts.LIBRARIES, fronts.SHELL]
fronts.joblock = joblock
