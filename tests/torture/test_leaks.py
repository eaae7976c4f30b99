"""Descriptors and memory stay flat, on the failing and the busy paths too.

Memory is the bytes in use. The resident size would not do: V8 takes pages by the megabyte, at
times of its own choosing, and the kernel takes back those of files.
"""

import os
import socket
import subprocess

import pytest

from harness import stage
from harness.process import PATIENCE, Process

# Each program makes as many runs as a line asks for. It answers with the bytes that it uses
# outside malloc's heap, which the meter counts.
PYTHON = """
import gc, sys, joblock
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
    gc.collect()
    print(0, flush=True)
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
    gc_collect_cycles();
    echo "0\n";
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
    // An addon's objects are freed on the turn after they are collected.
    for (let turn = 0; turn < 2; turn++) {
        gc();
        await new Promise(setImmediate);
    }
    console.log(require('node:v8').getHeapStatistics().used_heap_size);
});
"""
# Compiled code would count as growth, and so would a collection that is still under way.
STEADY_V8 = ["--jitless", "--single-threaded", "--expose-gc"]
THROUGH_MALLOC = {"PYTHONMALLOC": "malloc", "USE_ZEND_ALLOC": "0"}
# What glibc's cache of freed blocks holds would count as in use.
NO_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}

BATCH = 1_000


@pytest.fixture
def meter(scratch):
    source, library = stage.ROOT / "tests/c/heap_meter.c", scratch / "heap_meter.so"
    flags = [*stage.C_FLAGS, "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return library


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("language", ["python", "php", "node"])
def test_nothing_grows(language, directory, meter, long):
    if language == "node" and not stage.npm_tarball():
        pytest.skip("needs `make node`")
    line = {
        "python": [*stage.python(), "-c", PYTHON],
        "php": [*stage.php(), "-r", PHP],
        "node": [*stage.node(), *STEADY_V8, "-e", NODE],
    }[language]
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE)
    metered = {"LD_PRELOAD": meter, "HEAP_METER": theirs.fileno(), **THROUGH_MALLOC, **NO_CACHE}
    environment = {"JOBLOCK_STORE": directory, **metered}
    with theirs:
        process = Process(line, env=environment, cwd=stage.stage(), pass_fds=[theirs.fileno()])

    def use_after(runs):
        outside_malloc = process.ask(runs)
        assert outside_malloc, process.errors
        ours.sendall(b"?")
        kilobytes = (int(ours.recv(32)) + int(outside_malloc)) // 1024
        return len(os.listdir(f"/proc/{process.pid}/fd")), kilobytes

    def least_use_after(runs):
        """Garbage raises one reading, and a leak raises them all."""
        for _ in range(runs // BATCH):
            use_after(BATCH)
        return min(use_after(4) for _ in range(5))

    # Each of Node's runs goes to another thread and back, twice.
    warm_up = 2_000 if language == "node" else 10_000
    runs = warm_up * (100 if long else 3)
    with ours:
        warm, later = least_use_after(warm_up), least_use_after(runs)
    print(f"\n{language}: descriptors and KiB {warm}, then {later} after {runs:,}")
    assert later[0] == warm[0]
    assert later[1] - warm[1] < (512 if language == "node" else 64)
