"""Arguments, results, errors and types."""

import re

import pytest

from harness import stage
from harness.fronts import SHELL, C
from harness.process import Process, run

TOOLS = stage.ROOT / "bindings-node/node_modules"
GUIDE = re.findall(r"^```js\n(.*?)^```", (stage.ROOT / "docs/node.md").read_text(), re.M | re.S)


def test_what_with_lock_resolves_to(node, directory):
    holder = C.hold("held", store=directory)
    node(f"""
        assert.equal(await withLock('job', () => 17), 17);
        assert.equal(await withLock('job', () => ({{ then: (f) => f(current('job').slot()) }})), 1);
        assert.equal(await withLock('held', assert.fail), undefined);
        const onBusy = async ({{ pid, refusal }}) => [pid, refusal];
        assert.deepEqual(await withLock('held', assert.fail, {{ onBusy }}), [{holder.pid}, 'busy']);
    """)


def test_import_and_require_give_one_module(node):
    node("""
        const required = (await import('node:module')).createRequire(import.meta.url)('joblock');
        assert(Object.keys(required).length > 15);
        for (const name in required) assert.equal(joblock[name], required[name]);
    """)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("withLock('job', say, { once_per: '1h' })", "no option once_per.*oncePer"),
        ("withLock('job', say, { retryFailed: true })", "retryFailed needs oncePer"),
        ("withLock('job', say, { failOpen: 'false' })", "true or false"),
        ("withLock('job', say, { at: new Date(NaN) })", "invalid at"),
        ("withLock('job', say, { oncePer: '1h', at: Date.now() })", "at|time"),
        ("withLock('job', say, { slots: 1.5 })", "slots"),
        ("withLock('job', say, { signal: new AbortController() })", "AbortSignal"),
        ("withLock('job', say, { onBusy: 1 })", "functions"),
        ("withLock('job', say, '1h')", "an object"),
        ("withLock('job', Promise.resolve())", "functions"),
        ("withLock('job', { wait: 1 }, say)", "options come last"),
        ("withLock('job', say, { store: new URL('file:///locks') })", "invalid store.* URL$"),
        ("withLock(7, say)", "a string"),
        ("withLock('job\\0x', say)", "control"),
        ("singleInstance('job', { onBusy: say })", "onBusy"),
        ("status('job', { wait: 1 })", "no option wait"),
        ("joblock.pause()", "a string"),
        ("joblock.pause('job', { for: 'soon' })", "invalid for"),
        ("joblock.output('job', { run: -1 })", "invalid run"),
    ],
)
def test_a_bad_argument(node, directory, call, message):
    node(f"""
        const error = await {call}.then(assert.fail, (error) => error);
        assert(error instanceof joblock.InvalidArgumentError && error instanceof joblock.LockError);
        assert.equal(error.code, 'JOBLOCK_INVALID');
        assert.match(error.message, /{message}/);
    """)
    assert list(directory.iterdir()) == []


def test_a_store_error_has_the_systems_code(node):
    node("""
        const error = await withLock('job', say, { store: '/dev/null/x' }).catch((error) => error);
        assert(error instanceof joblock.StoreError);
        assert.equal((await import('node:util')).getSystemErrorName(error.errno), 'ENOTDIR');
    """)


def test_values_of_javascripts_own(node):
    node("""
        const options = { oncePer: 60, at: new Date(0), schedule: ['0 1 * * *', '0 2 * * *'] };
        await withLock('job', () => {}, { ...options, zone: 'UTC', wait: undefined, key: null });
        const { lastSuccess, schedule } = await status('job');
        assert(Math.abs(Date.now() - lastSuccess.getTime()) < 6e4);
        assert.deepEqual(schedule, options.schedule);
    """)


def test_a_worker_uses_its_own_process_env(node, directory, scratch):
    worker = f"process.env.JOBLOCK_STORE = '{scratch}/other'; await withLock('job', () => {{}})"
    node("new Worker('./worker.mjs')", worker=worker)
    assert SHELL.status("job", store=scratch / "other")["status"] == "complete"
    assert list(directory.iterdir()) == []


def test_current_is_the_callers_run_and_never_a_strangers(node):
    node("""
        let both, release;
        const inside = new Promise((resolve) => (both = resolve));
        const gate = new Promise((resolve) => (release = resolve));
        const work = async (run) => {
            if (run.slot() === 2) both();
            await gate;
            assert.equal(await withLock(`inner${run.slot()}`, () => current('job')), run);
            return { later: calls[0].then(() => calls[1]).then(() => current('job')), run };
        };
        const calls = [1, 2].map(() => withLock('job', work, { slots: 2 }));
        await inside;
        assert.equal(current('job'), undefined);
        release();
        for (const { later, run } of await Promise.all(calls)) {
            await run.fail('too late');
            assert.deepEqual([run.held(), await later], [false, undefined]);
        }
        assert.equal((await status('job')).status, 'complete');
    """)


def test_a_runs_functions_work_on_their_own(node):
    node("""
        await withLock('job', async (run) => {
            const { held, stopRequested, runNumber, slot, checkpoint, fail } = run;
            assert.deepEqual([held(), stopRequested(), runNumber(), slot()], [true, false, 1, 1]);
            await checkpoint();
            await Promise.reject('no').catch(fail);
        });
        assert.equal((await status('job')).error, 'no');
    """)


def test_work_does_not_wait_for_itself(node):
    node("""
        const again = () => withLock('job', assert.fail, { wait: Infinity, onBusy: () => 'busy' });
        assert.equal(await withLock('job', again), 'busy');
    """)


def test_a_refused_daemon_that_exits_at_once_has_said_why(start, directory):
    holder = C.hold("job", store=directory)
    result = start("if (!(await singleInstance('job'))) process.exit(0)").result()
    assert "JoblockWarning" in result.stderr and f"pid {holder.pid} " in result.stderr


def test_asking_again_for_a_single_instance_starts_no_more_threads(node):
    node("""
        const { readdirSync } = await import('node:fs');
        await singleInstance('job');
        const [run, threads] = [current('job'), readdirSync('/proc/self/task').length];
        for (let i = 0; i < 100; i++) assert(await singleInstance('job'));
        assert(current('job') === run && run.held());
        assert(readdirSync('/proc/self/task').length < threads + 20);
    """)


@pytest.mark.parametrize(
    "source", [it for it in GUIDE if "cluster" not in it], ids=lambda it: len(it)
)
def test_the_guides_examples(project, directory, source):
    (project / "example.mjs").write_text(source)
    result = run([*stage.node(), project / "example.mjs"], env={"JOBLOCK_STORE": directory})
    assert (result.returncode, result.stderr) == (0, "")
    assert [status["status"] for status in SHELL.statuses(store=directory)] == ["complete"]


@pytest.mark.slow
@pytest.mark.parametrize("is_locked", [True, False], ids=["once-per", "control"])
def test_the_guides_cluster_runs_each_tick_once(project, directory, is_locked):
    (source,) = [it for it in GUIDE if "cluster" in it]
    source = source.replace("*/5 * * * *", "* * * * * *").replace("'5m'", "'1s'")
    if not is_locked:
        source = source.replace("withLock('report', report,", "report(")
    (project / "node_modules/node-cron").symlink_to(TOOLS / "node-cron")
    (project / "app.mjs").write_text(source)
    app = Process([*stage.node(), project / "app.mjs"], env={"JOBLOCK_STORE": directory})
    reports = []
    while len(reports) < 5:
        if (line := app.hear()).startswith("the report"):
            reports.append(line)
    assert (len(set(reports)) == 5) == is_locked, reports


TYPED = """
import { current, history, LockError, singleInstance, status, withLock } from 'joblock';
import type { Options } from 'joblock';

export async function main(options: Options = { oncePer: '1h', at: new Date() }) {
  const onBusy = () => 'busy';
  const either: number | string = await withLock('job', async () => 1, { ...options, onBusy });
  // @ts-expect-error: it is undefined if the run is refused
  const always: number = await withLock('job', (run) => Number(run.signal.aborted));
  // @ts-expect-error: options are in camel case
  await singleInstance('job', { once_per: '1h' });
  // @ts-expect-error: a status does not wait
  await status('job', { wait: 1 });
  const started: Date | undefined = (await history('job'))[0].started;
  return [either, always, started, current('job')?.held(), new LockError().code];
}
"""


@pytest.mark.slow
def test_the_types_under_tsc_strict(project):
    for name in ("esm.mts", "commonjs.cts"):
        (project / name).write_text(TYPED)
    flags = ["--strict", "--noEmit", "--module", "node16", "--target", "es2022"]
    result = run([TOOLS / ".bin/tsc", *flags, "esm.mts", "commonjs.cts"], cwd=project)
    assert (result.returncode, result.stdout) == (0, "")
