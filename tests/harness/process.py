"""Processes that a test talks to over pipes, and that never outlive it."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PATIENCE = 60  # Seconds. Only a failing test ever waits this long.
_started = []


class Process:
    """A child in a session of its own. Its standard error is kept for `errors`."""

    def __init__(self, arguments, *, env=None, **popen):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("JOBLOCK_")}
        environment.update({key: str(value) for key, value in (env or {}).items()})
        self._errors = tempfile.TemporaryFile()
        self.popen = subprocess.Popen(
            [part if isinstance(part, bytes) else str(part) for part in arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            env=environment,
            start_new_session=True,
            **popen,
        )
        self.pid = self.popen.pid
        _started.append(self)

    @property
    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 24, 0).decode(errors="replace")

    def tell(self, order):
        self.popen.stdin.write(f"{order}\n".encode())

    def hear(self):
        """The next line of its output, or None at the end."""
        assert select.select([self.popen.stdout], [], [], PATIENCE)[0], f"silence: {self.errors}"
        line = self.popen.stdout.readline()
        return line.decode().rstrip("\r\n") if line else None

    def ask(self, order):
        self.tell(order)
        return self.hear()

    def entered(self):
        """Whether a driver's work has begun. If not, the driver has exited."""
        line = self.hear()
        assert line is None or line.startswith("in "), line
        if line is None:
            self.wait()
        return line is not None

    def wait(self):
        return self.popen.wait(PATIENCE)

    def reported(self, code):
        """What `wait` answers if the program exits with `code`."""
        return code % 256

    def finish(self, order=None):
        """Gives a last order or the end of input, and answers the exit code."""
        if order:
            self.tell(order)
        self.popen.stdin.close()
        return self.wait()

    def result(self):
        """Runs it to its end, with no input."""
        output, _ = self.popen.communicate(timeout=PATIENCE)
        code = self.popen.returncode
        return subprocess.CompletedProcess(self.popen.args, code, output.decode(), self.errors)

    def kill_alone(self):
        self.popen.kill()
        self.wait()

    def kill(self):
        """kill -9 for it and its children. Returns when all have died."""
        if self.popen.returncode is not None and _stat(self.popen.pid):
            # Its pid has gone to another process, which happens only once its group is empty.
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.wait()
        until(lambda: not living_members(self.popen.pid))

    def close(self):
        self.kill()
        for stream in (self.popen.stdin, self.popen.stdout, self._errors):
            stream.close()
        _started.remove(self)


def run(arguments, **how):
    return run_to_end(Process(arguments, **how))


def run_to_end(process):
    """Its result. Its descriptors are closed at once, unless it has left children running."""
    result = process.result()
    if not living_members(process.pid):
        process.close()
    return result


@contextlib.contextmanager
def ending_all_started():
    """Ends the processes that were started inside the block."""
    earlier = list(_started)
    try:
        yield
    finally:
        for process in [process for process in _started if process not in earlier]:
            process.close()


def until(condition):
    """Polls for what no pipe announces, and answers the first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.002)
    return value


def is_alive(pid):
    """A process whose first thread is a zombie lives on until its other threads have gone."""
    fields = _stat(pid)
    return bool(fields) and (fields[0] not in "ZX" or fields[17] != "1")


def open_files(pid):
    """What a process's descriptors refer to, but for those that it closes meanwhile."""
    files = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.append(os.readlink(descriptor))
    return files


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    except OSError:
        return []


def living_members(group):
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return []
    pids = filter(str.isdigit, os.listdir("/proc"))
    return [pid for pid in pids if _stat(pid)[2:3] == [str(group)] and is_alive(pid)]
