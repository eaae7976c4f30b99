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
        $lock = Joblock\Lock::acquire('job', stalledAfter: 5);
        $lock->fail('no');
        unset($lock);
        Joblock\with_lock('job', fn () => Joblock\with_lock('job', 'time', fn ($held) => $held));
    }
    echo "done\n";
}
"""
NODE = """
const { withLock } = require('joblock');
require('node:readline').createInterface({ input: process.stdin }).on('line', async (line) => {
    for (let cycle = 0; cycle < line / 4; cycle++) {
        await withLock('job', (run) => run.signal);
        await withLock('job', () => Promise.reject(Error('x'.repeat(100)))).catch(() => {});
        await withLock('job', (run) => run.fail('no'), { stalledAfter: 5 });
        await withLock('job', () => withLock('job', Date, { onBusy: String }));
    }
    gc();
    console.log('done');
});
"""
# V8's compilers take some 10 MB, on threads and at times of their own choosing.
STEADY_V8 = ["--jitless", "--expose-gc", "--max-semi-space-size=1"]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("language", ["python", "php", "node"])
def test_nothing_grows(language, directory, long):
    if language == "node" and not stage.npm_tarball():
        pytest.skip("needs `make node`")
    line = {
        "python": [*stage.python(), "-c", PYTHON],
        "php": [*stage.php(), "-r", PHP],
        "node": [*stage.node(), *STEADY_V8, "-e", NODE],
    }[language]
    # Each thread that happens to take a run would otherwise grow a heap of its own.
    environment = {"JOBLOCK_STORE": directory, "MALLOC_ARENA_MAX": "1"}
    process = Process(line, env=environment, cwd=stage.stage())

    # Each of Node's runs goes to another thread and back, twice.
    size = 2_000 if language == "node" else 10_000

    def after(batches):
        for _ in range(batches):
            assert process.ask(size) == "done", process.errors
        kilobytes = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4
        return len(os.listdir(f"/proc/{process.pid}/fd")), kilobytes

    batches = 100 if long else 2
    warm, later = after(2 if language == "node" else 1), after(batches)
    print(f"\n{language}: descriptors and KiB {warm}, then {later} after {batches * size:,}")
    assert later[0] == warm[0]
    # V8 does not hand all that it has collected back to the system.
    assert later[1] - warm[1] < (2048 if language == "node" else 256)
