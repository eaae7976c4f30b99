"""Measures joblock beside its peers and prints the ratios. docs/benchmarks.md has the method.

`make bench` builds what it measures, and then runs: python bench.py [BENCHMARK...]
"""

import sys
import tempfile
from pathlib import Path

import command
import databases
import libraries
from measuring import BUILT, Result

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(command.run, command.memory, command.output),
        *(command.status, command.report, command.watch),
        *(libraries.python, libraries.php, libraries.node, libraries.c, libraries.importing),
        *(libraries.handoff, libraries.waiters, databases.postgres, databases.mariadb),
    )
}


def row(result: Result) -> str:
    ratio = result.ours / result.theirs
    target = f"{result.target or ''}"
    if result.target and ratio > result.target:
        target += ", **missed**"
    figures = [result.show(result.ours), result.peer, result.show(result.theirs), f"{ratio:.2f}"]
    return f"| {' | '.join([result.work, *figures, target])} |"


def main(names: list[str]) -> None:
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"the benchmarks are: {' '.join(BENCHMARKS)}")
    print("| work | joblock | peer | its figure | ratio | target |\n|---|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory(dir=BUILT) as store:
            for result in BENCHMARKS[name](Path(store)):
                print(row(result), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
