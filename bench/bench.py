"""Measures joblock beside its peers and prints the ratios. docs/benchmarks.md has the method.

python bench.py DIST SCRATCH [BENCHMARK...]
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import joblock

HERE = Path(__file__).resolve().parent
DIST = Path(sys.argv[1]).resolve()
COMMAND = DIST / "bin/joblock"

Line = Sequence[object]
Sample = Callable[[], float]


@dataclass
class Result:
    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    show: Callable[[float], str] = lambda seconds: f"{seconds * 1e6:,.1f} µs"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms"


def medians(rounds: int, *samples: Sample) -> list[float]:
    """Takes one sample of each in turn, so that a change in the machine's mood hits all alike."""
    for warm_up in samples:
        warm_up()
    taken = [[sample() for sample in samples] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken)]


def start(*line: object) -> subprocess.Popen[str]:
    words = [str(word) for word in line]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process: subprocess.Popen[str], question: str = "") -> float:
    assert process.stdin and process.stdout
    print(question, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def c_program(store: Path) -> Line:
    flags = [f"-I{HERE.parent}/include", f"-L{DIST}/lib", f"-Wl,-rpath,{DIST}/lib", "-ljoblock"]
    subprocess.run(["cc", "-O2", HERE / "cycle.c", *flags, "-o", store / "cycle"], check=True)
    return [store / "cycle", store]


def cycles(store: Path, line: Line, *ways: str) -> list[float]:
    """Seconds per cycle for each of the program's ways, and last for the bare system calls."""
    with start(*line) as process, start(*c_program(store)) as bare:
        samples = [partial(ask, process, way) for way in ways]
        return medians(101, *samples, partial(ask, bare, "bare"))


def whole_run(*line: object) -> Sample:
    words = [str(word) for word in line]
    program = shutil.which(words[0]) or words[0]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    environment = {"PATH": "/usr/bin:/bin"}

    def sample() -> float:
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(program, words, environment, file_actions=quiet), 0)
        assert status == 0, words[:4]
        return time.perf_counter() - began

    return sample


def python(store: Path) -> Iterator[Result]:
    peers = ["filelock", "portalocker", "fasteners"]
    line = [sys.executable, HERE / "cycle.py", store]
    ours, *theirs, bare = cycles(store, line, "joblock", *peers)
    fastest, peer = min(zip(theirs, peers))
    yield Result("Python: take, record, release", ours, peer, fastest, 0.8)
    yield Result("its system calls alone", bare, peer, fastest)


def php(store: Path) -> Iterator[Result]:
    line = ["php", f"-dextension={DIST}/php/joblock.so", HERE / "cycle.php", store]
    ours, recipe, symfony, bare = cycles(store, line, "joblock", "recipe", "symfony")
    yield Result("PHP: the same", ours, "flock + ftruncate + fwrite", recipe, 0.2)
    yield Result("PHP: the same", ours, "Symfony FlockStore", symfony, 2.0)
    yield Result("its system calls alone", bare, "Symfony FlockStore", symfony)


def c(store: Path) -> Iterator[Result]:
    ours, bare = cycles(store, c_program(store), "joblock")
    yield Result("C: the same", ours, "the bare system calls", bare, 1.25)


def command(store: Path) -> Iterator[Result]:
    # How a program's file lies in the page cache moves this by several percent, so both are copied.
    programs = [
        shutil.copy(path, store) for path in (COMMAND, Path(shutil.which("flock") or "flock"))
    ]
    run = [programs[0], "run", "j", "--store", store, "--"]
    flock = whole_run(programs[1], "-n", store / "f", "true")
    ours, theirs = medians(2001, whole_run(*run, "true"), flock)
    yield Result("`joblock run j -- true`", ours, "`flock -n f true`", theirs, 1.0)
    with start(
        *run, "sh", "-c", "read _; sleep 1; grep VmHWM /proc/$PPID/status | tr -dc 0-9"
    ) as job:
        peak = ask(job) * 1024
    yield Result("the wrapper's peak memory", peak, "5 MB", 5e6, 1.0, lambda n: f"{n / 1e6:.1f} MB")


def handoff(store: Path) -> Iterator[Result]:
    def sampler(way: str) -> Sample:
        line = [sys.executable, HERE / "handoff.py", way, store]
        return lambda: float(subprocess.check_output([str(word) for word in line]))

    ours, theirs = medians(41, sampler("joblock"), sampler("filelock"))
    yield Result("hand-off to a waiter", ours, "filelock", theirs, 0.05)
    with joblock.lock("held", store=store):
        began = time.process_time()
        joblock.with_lock("held", int, store=store, wait=5)
        load = (time.process_time() - began) / 5
    yield Result("a waiter's load", load, "1% of a core", 0.01, 1.0, lambda part: f"{part:.2%}")


def waiters(store: Path) -> Iterator[Result]:
    def sample(way: str, count: int) -> list[float]:
        line = [sys.executable, HERE / "waiters.py", way, store, count]
        return list(map(float, subprocess.check_output([str(word) for word in line]).split()))

    rounds = [
        [*sample("joblock", 200), *sample("joblock", 20), *sample("flock", 200)] for _ in range(5)
    ]
    wall, load, _, load_of_few, flocks_wall, _ = map(statistics.median, zip(*rounds))
    yield Result(
        "600 runs by 200 waiters", wall, "blocking `flock`", flocks_wall, 3.0, milliseconds
    )
    yield Result("the CPU time of each run", load, "with 20 waiters", load_of_few, 1.5)


def importing(store: Path) -> Iterator[Result]:
    ours, theirs = medians(
        501, *(whole_run(sys.executable, "-c", s) for s in ("import joblock", "pass"))
    )
    yield Result("`python -c 'import joblock'`", ours, "`python -c pass`", theirs, 1.15)


def status(store: Path) -> Iterator[Result]:
    def filled(jobs: int) -> Path:
        for number in range(jobs):
            joblock.with_lock(f"job-{number}", int, store=store / str(jobs))
        return store / str(jobs)

    small, large = filled(10_000), filled(100_000)
    os.sync()
    os.chdir(small)
    listings = [whole_run(COMMAND, "status", "--json", "--store", jobs) for jobs in (small, large)]
    ours, larger, cat = medians(21, *listings, whole_run("cat", *os.listdir(small)))
    os.chdir(HERE)

    yield Result(
        "`status --json`, 10,000 jobs", ours, "`cat` of those files", cat, 1.0, milliseconds
    )
    yield Result("the same, 100,000 jobs", larger, "10 × 10,000 jobs", 10 * ours, 1.2, milliseconds)


def main() -> None:
    print("| work | joblock | peer | its figure | ratio | target |\n|---|---|---|---|---|---|")
    for benchmark in (python, php, c, command, handoff, waiters, importing, status):
        if sys.argv[3:] and benchmark.__name__ not in sys.argv[3:]:
            continue
        with tempfile.TemporaryDirectory(dir=Path(sys.argv[2]).resolve()) as store:
            for result in benchmark(Path(store)):
                ratio = result.ours / result.theirs
                missed = result.target and ratio > result.target
                verdict = f"{result.target or ''}" + (" MISSED" if missed else "")
                figures = [result.show(result.ours), result.peer, result.show(result.theirs)]
                print(
                    "|",
                    " | ".join([result.work, *figures, f"{ratio:.2f}", verdict]),
                    "|",
                    flush=True,
                )


if __name__ == "__main__":
    main()
