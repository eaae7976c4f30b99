import pytest

from harness import stage
from harness.process import Process

PRELUDE = """
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import * as joblock from 'joblock';
const { withLock, singleInstance, current, status } = joblock;
const say = console.log;
const hear = () => once(process.stdin.resume(), 'data').finally(() => process.stdin.pause());
const never = () => new Promise(() => {});
const busy = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
"""


@pytest.fixture
def project(scratch):
    """A directory in which the package is installed."""
    if not stage.npm_tarball():
        pytest.skip("needs `make node`")
    (scratch / "node_modules").mkdir()
    (scratch / "node_modules/joblock").symlink_to(stage.stage() / "node_modules/joblock")
    return scratch


@pytest.fixture
def start(project, directory):
    """Starts a module that has the prelude's names. `worker` is the source of worker.mjs."""

    def start(source, *, worker="", store=directory, **env):
        (project / "main.mjs").write_text(PRELUDE + source)
        (project / "worker.mjs").write_text(PRELUDE + worker)
        line = [*stage.node(), "main.mjs"]
        return Process(line, env={"JOBLOCK_STORE": store, **env}, cwd=project)

    return start


@pytest.fixture
def node(start):
    """Runs such a module, which must succeed in silence, and answers its output."""

    def run(source, **how):
        result = start(source, **how).result()
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.strip()

    return run
