"""The libraries, on a directory."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblock
from measuring import (
    BUILT,
    HERE,
    LIBRARIES,
    PHP,
    Line,
    Result,
    Sample,
    ask,
    check_history,
    figures,
    medians,
    milliseconds,
    start,
    wall_time,
)


def c_program(store: Path) -> Line:
    flags = [f"-I{BUILT}/usr/include", f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-ljoblock"]
    subprocess.run(["cc", "-O2", HERE / "cycle.c", *flags, "-o", store / "cycle"], check=True)
    return [store / "cycle", store]


def cycles(store: Path, line: Line, *ways: str) -> list[float]:
    """Seconds per cycle for each of the program's ways, and last for the bare system calls."""
    with start(*line) as process, start(*c_program(store)) as bare:
        samples = [partial(ask, process, way) for way in ways]
        bare_samples = [partial(ask, bare, way) for way in ("bare", "bare unrecorded")]
        seconds = medians(101, *samples, *bare_samples)
    check_history(store)
    return seconds


def python(store: Path) -> Iterator[Result]:
    peers = ["filelock", "portalocker", "fasteners"]
    line = [sys.executable, HERE / "cycle.py", store]
    recorded, unrecorded, *theirs, bare, bare_unrecorded = cycles(
        store, line, "joblock", "unrecorded", *peers
    )
    fastest, peer = min(zip(theirs, peers))
    yield Result("Python: take, record, release", recorded, peer, fastest, 2.0)
    yield Result("its system calls alone", bare, peer, fastest)
    yield Result("Python: `record=False`", unrecorded, peer, fastest, 0.8)
    yield Result("its system calls alone", bare_unrecorded, peer, fastest)


def php(store: Path) -> Iterator[Result]:
    line = [*PHP, HERE / "cycle.php", store]
    recorded, unrecorded, recipe, symfony, _, bare_unrecorded = cycles(
        store, line, "joblock", "unrecorded", "recipe", "symfony"
    )
    yield Result("PHP: take, record, release", recorded, "the truncating recipe", recipe, 0.2)
    yield Result("PHP: `record: false`", unrecorded, "Symfony's FlockStore", symfony, 1.8)
    yield Result("its system calls alone", bare_unrecorded, "Symfony's FlockStore", symfony)


def node(store: Path) -> Iterator[Result]:
    """Each has a process of its own, since AsyncLocalStorage slows every promise in Node 20."""
    modules = f"NODE_PATH={BUILT}/node_modules:{HERE.parent}/bindings-node/node_modules"
    line, peer = ["env", modules, "node", HERE / "cycle.cjs", store], "proper-lockfile"
    with start(*line, "joblock") as own, start(*line, peer) as other:
        ours, theirs = medians(101, partial(ask, own), partial(ask, other))
    check_history(store)
    yield Result("Node: take, record, release", ours, peer, theirs, 0.5)


def c(store: Path) -> Iterator[Result]:
    ours, bare, _ = cycles(store, c_program(store), "joblock")
    yield Result("C: take, record, release", ours, "its system calls alone", bare)


def handoff(store: Path) -> Iterator[Result]:
    def sampler(way: str) -> Sample:
        return lambda: figures(sys.executable, HERE / "handoff.py", way, store)[0]

    ours, theirs = medians(41, sampler("joblock"), sampler("filelock"))
    yield Result("hand-off to a waiter", ours, "filelock", theirs, 0.05, milliseconds)
    hold = r"Joblock\with_lock('held', fn () => fgets(STDIN), store: $argv[1]);"
    with start(*PHP, "-r", hold, store):
        while joblock.status("held", store=store).status != "running":
            time.sleep(0.01)
        began = time.process_time()
        joblock.with_lock("held", int, store=store, wait=5)
        load = (time.process_time() - began) / 5
    yield Result("a waiter's load", load, "1% of a core", 0.01, 1.0, lambda part: f"{part:.2%}")


def waiters(store: Path) -> Iterator[Result]:
    sample = partial(figures, sys.executable, HERE / "waiters.py")
    ways = [("joblock", 200), ("joblock", 20), ("flock", 200)]
    rounds = [[it for way, count in ways for it in sample(way, store, count)] for _ in range(5)]
    wall, load, _, load_of_few, flocks_wall, _ = map(statistics.median, zip(*rounds))
    peer = "blocking `flock`"
    yield Result("600 runs by 200 waiters", wall, peer, flocks_wall, 3.0, milliseconds)
    yield Result("the CPU time of each run", load, "with 20 waiters", load_of_few, 1.5)


def importing(store: Path) -> Iterator[Result]:
    samples = [wall_time(sys.executable, "-c", source) for source in ("import joblock", "pass")]
    ours, theirs = medians(501, *samples)
    yield Result("`import joblock`", ours, "`python -c pass`", theirs, 1.15, milliseconds)
