"""The lock and the event loop leave each other alone."""

import shutil

import pytest

from harness import stage
from harness.fronts import SHELL, C, await_server
from harness.process import Process
from harness.scenes import await_waiting
from harness.servers import SERVERS

SPIN = """
    await withLock('job', (run) => {
        say(run.stopRequested() || 'in');
        while (!run.stopRequested()) busy(10);
        say('AbortError');
    });
"""
AWAIT_ABORT = """
    const work = async ({ signal }) => {
        say('in');
        await sleep(9e4, null, { signal }).catch(() => say(signal.reason.name));
    };
    await withLock('job', work).catch((error) => say(error.code));
"""


def test_waiters_leave_the_thread_pool_free_and_each_has_its_turn(start, directory):
    holder = C.hold("job", store=directory)
    waiters = start(
        """
        let inside = 0;
        const work = async () => { assert.equal(++inside, 1); await sleep(1); return inside--; };
        const calls = Array.from({ length: 20 }, () => withLock('job', work, { wait: Infinity }));
        await (await import('node:fs/promises')).stat('.');
        say((await status('job')).status);
        say((await Promise.all(calls)).join(''));
        """,
        UV_THREADPOOL_SIZE=1,
    )
    assert waiters.hear() == "running"
    holder.finish()
    assert (waiters.hear(), waiters.wait()) == ("1" * 20, 0)


def test_a_cancelled_wait_rejects_with_the_reason_and_takes_nothing(start, directory):
    holder = C.hold("job", store=directory)
    waiter = start("""
        const controller = new AbortController();
        const options = { wait: Infinity, signal: controller.signal };
        const calls = [withLock('job', assert.fail, options), singleInstance('job', options)];
        await hear();
        controller.abort('enough');
        calls.push(withLock('free', assert.fail, options));
        say((await Promise.allSettled(calls)).map((call) => call.reason).join());
        await hear();
    """)
    await_waiting(waiter.pid)
    assert waiter.ask("cancel") == "enough,enough,enough"
    holder.finish()
    assert C.hold("job", store=directory).ask("number") == "2"


@pytest.mark.parametrize("kind", SERVERS)
def test_a_database_lock_survives_a_blocked_loop(start, new_database, kind):
    store = new_database(kind).url("failover_after=6")
    source = """
        const { readSync } = await import('node:fs');
        await withLock('job', (run) => {
            say('in');
            readSync(0, Buffer.alloc(1));
            say(run.held());
        });
    """
    holder = start(source, store=store)
    assert holder.hear() == "in"
    assert not C.runs("job", store=store, wait=8)
    assert (holder.ask("go on"), holder.wait(), holder.errors) == ("true", 0, "")


def test_a_held_lock_does_not_keep_the_process_alive(node, store):
    node("await singleInstance('job'); assert(!current('job').signal.aborted)", store=store)
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "complete"


def stop(store):
    return Process([stage.command(), "stop", "job", "--store", store, "--kill-after=1h"])


@pytest.mark.parametrize(
    "source",
    [
        AWAIT_ABORT,
        SPIN,
    ],
    ids=["signal", "blocked-loop"],
)
def test_a_stop_reaches_the_work(start, store, source):
    holder = start(source, store=store)
    assert holder.hear() == "in"
    assert (stop(store).wait(), holder.hear(), holder.wait()) == (0, "AbortError", 0)
    assert SHELL.status("job", store=store)["error"].startswith("stopped by ")


@pytest.mark.parametrize("kind", SERVERS)
def test_the_signal_aborts_when_a_connection_is_lost(start, new_database, kind):
    database = new_database(kind)
    holder = start(AWAIT_ABORT, store=database.url())
    assert holder.hear() == "in"
    database.kill_sessions()
    assert (holder.hear(), holder.hear()) == ("LockLostError", "JOBLOCK_LOST")


def test_the_signal_aborts_when_the_directory_is_deleted(start, directory):
    holder = start(AWAIT_ABORT)
    assert holder.hear() == "in"
    shutil.rmtree(directory)
    assert (holder.hear(), holder.hear()) == ("LockLostError", "JOBLOCK_LOST")


def test_work_that_runs_unlocked_is_warned_of_and_not_aborted(start):
    result = start("""
        const warned = once(process, 'warning');
        const work = (run) => [run.held(), run.signal.aborted];
        const seen = await withLock('job', work, { store: '/dev/null/locks', failOpen: true });
        const [{ name, message }] = await warned;
        say(...seen, name, message.includes('without its lock'));
    """).result()
    assert result.stdout == "false false JoblockWarning true\n"


@pytest.mark.parametrize(
    "take", ["await singleInstance('job'); await work()", "await withLock('job', work)"]
)
@pytest.mark.parametrize("module", ["child_process", "cluster"])
def test_a_forked_child_does_not_keep_the_lock(start, directory, take, module):
    parent = start(f"""
        const {{ default: module }} = await import('node:{module}');
        module.setupPrimary?.({{ exec: 'worker.mjs' }});
        const work = () => never(module.fork('{module}' === 'cluster' ? {{}} : 'worker.mjs'));
        {take};
        """, worker="say(await withLock('job', () => 'ran')); busy(9e4)")  # fmt: skip
    assert parent.hear() == "undefined"
    parent.kill_alone()
    assert C.runs("job", store=directory)
