"""What the benchmarks share: the files under test, and ways to take samples."""

from __future__ import annotations

import os
import platform
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblock

HERE = Path(__file__).resolve().parent
BUILT = HERE.parent / "build/bench"
COMMAND = BUILT / f"joblock-{platform.machine()}-linux"
LIBRARIES = BUILT / f"usr/lib/{platform.machine()}-linux-gnu"
PHP = ["php", f"-dextension={next(BUILT.glob('usr/lib/php/*/joblock.so'))}"]

Line = Sequence[object]
Sample = Callable[[], float]


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.1f} µs"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


@dataclass
class Result:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    show: Callable[[float], str] = microseconds


def medians(rounds: int, *samples: Sample) -> list[float]:
    """Takes one sample of each in turn, so that a change in the machine's mood hits all alike."""
    for warm_up in samples:
        warm_up()
    taken = [[sample() for sample in samples] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken)]


def check_history(store: Path | str) -> None:
    """A figure for recorded runs counts only if none of the latest is missing from the history."""
    latest = joblock.status("job", store=store).run or 0
    kept = [past.run for past in joblock.history("job", store=store)[:100]]
    assert kept == list(range(latest, latest - 100, -1)), "runs are missing from the history"


def start(*line: object) -> subprocess.Popen[str]:
    words = [str(word) for word in line]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process: subprocess.Popen[str], question: str = "") -> float:
    assert process.stdin and process.stdout
    print(question, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def figures(*line: object) -> list[float]:
    """The numbers that a program prints."""
    return [float(word) for word in subprocess.check_output([str(word) for word in line]).split()]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    """Of the process and of all those that it has waited for."""


def cost(*line: object) -> Cost:
    """Runs a program in a bare environment, and discards its output."""
    words = [str(word) for word in line]
    program = shutil.which(words[0]) or words[0]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    pid = os.posix_spawn(program, words, {"PATH": "/usr/bin:/bin"}, file_actions=quiet)
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, words[:4]
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime)


def wall_time(*line: object) -> Sample:
    return lambda: cost(*line).seconds


def cpu_time(*line: object) -> Sample:
    return lambda: cost(*line).cpu_seconds
