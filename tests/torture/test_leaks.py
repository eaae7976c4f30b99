"""Descriptors and memory stay flat, on the failing and the busy paths too."""

import os
from pathlib import Path

import pytest

from harness import stage
from harness.process import Process

PYTHON = """
import sys, joblock
def fail():
    raise ValueError("x" * 100)
for line in sys.stdin:
    for cycle in range(int(line) // 4):
        joblock.with_lock("job", list)
        try:
            joblock.with_lock("job", fail)
        except ValueError:
            pass
        with joblock.lock("job", stalled_after=5) as run:
            run.fail("no")
        joblock.with_lock("job", lambda: joblock.with_lock("job", list, on_busy=repr))
    print("done", flush=True)
"""
PHP = r"""
while ($line = fgets(STDIN)) {
    for ($cycle = 0; $cycle < $line / 4; $cycle++) {
        Joblock\with_lock('job', fn () => [$cycle]);
        try {
            Joblock\with_lock('job', fn () => throw new Exception(str_repeat('x', 100)));
        } catch (Exception) {
        }
        Joblock\Lock::acquire('job', stalledAfter: 5)->fail('no');
        Joblock\with_lock('job', fn () => Joblock\with_lock('job', 'time', fn ($held) => $held));
    }
    echo "done\n";
}
"""


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("language", ["python", "php"])
def test_nothing_grows(language, directory, long):
    line = [*stage.php(), "-r", PHP] if language == "php" else [*stage.python(), "-c", PYTHON]
    process = Process(line, env={"JOBLOCK_STORE": directory})

    def after(batches):
        for _ in range(batches):
            assert process.ask(10_000) == "done", process.errors
        kilobytes = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4
        return len(os.listdir(f"/proc/{process.pid}/fd")), kilobytes

    batches = 100 if long else 5
    warm, later = after(1), after(batches)
    print(f"\n{language}: descriptors and KiB {warm}, then {later} after {batches * 10_000:,}")
    assert later[0] == warm[0]
    assert later[1] - warm[1] < 256
