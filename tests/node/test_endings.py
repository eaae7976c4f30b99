"""Only a promise that fulfils is complete."""

import os
import signal

import pytest

from harness.fronts import SHELL, C, await_server, joblock
from harness.scenes import await_waiting

OTHER_WORK = "cut off by an exit that was not the work's own"
IN_A_HANDLER = "cut short by an exit in a signal handler"
NEVER_SETTLED = "the work's promise never settled, and Node had nothing left to do"
THROW_SOON = "setTimeout(() => { throw new RangeError('boom'); })"
REJECT = "Promise.reject(Error('boom'))"
ON_REJECTION = "process.on('unhandledRejection', () => process.exit());"


def ending(store, name="job"):
    status = SHELL.status(name, store=store)
    return status["status"], status.get("error")


@pytest.mark.parametrize(
    ("source", "code", "error"),
    [
        ("withLock('job', never)", 0, "never settled"),
        ("await withLock('job', never)", 13, "never settled"),
        (f"withLock('job', () => {{ {THROW_SOON}; return sleep(9e4); }})", 1, "RangeError: boom"),
        ("withLock('job', () => { Promise.reject(Error('boom')); return sleep(9e4); })", 1, "boom"),
        (
            "process.on('uncaughtException', () => sleep(1).then(() => process.exit(0)));"
            f"withLock('job', () => {{ {THROW_SOON}; return sleep(9e4); }})",
            0,
            "RangeError: boom",
        ),
        (
            "process.on('uncaughtException', () => {});"
            f"await singleInstance('job'); {THROW_SOON}",
            0,
            "RangeError: boom",
        ),
        (f"{ON_REJECTION} await withLock('job', () => sleep(9e4, {REJECT}))", 0, "boom"),
        (f"await withLock('job', () => {{ {ON_REJECTION} {REJECT}; return never(); }})", 0, "boom"),
        (f"await singleInstance('job'); {ON_REJECTION} {REJECT}", 0, "boom"),
        (
            "process.on('uncaughtException', () => sleep(1100).then(() => process.exit(0)));"
            f"withLock('job', () => sleep(9e4, {THROW_SOON}))",
            0,
            "RangeError: boom",
        ),
        ("await new Promise((go) => withLock('job', () => never(go()))); process.exit()", 0, "cut"),
        ("withLock('job', (run) => { run.fail('no'); process.exit(0); })", 0, "no"),
        (
            "withLock('job', () => process.on('exit', () => (process.exitCode = 3)).exit())",
            3,
            "exit code 3",
        ),
        ("await singleInstance('job'); process.exitCode = 5", 5, "exit code 5"),
        ("await withLock('job', () => Promise.reject())", 1, "undefined"),
        ("await withLock('job', () => Promise.reject({ code: 7 }))", 1, "{ code: 7 }"),
        ("await withLock('job', () => Promise.any([Promise.reject(Error('first'))]))", 1, "first"),
        (
            "await withLock('job', () => { throw new (class No extends Error {})('x'); })",
            1,
            "No: x",
        ),
        ("await withLock('job', async function* () {})", 1, "generator"),
        ("await withLock('job', () => [1, { then: (_, no) => no('query') }])", 1, "query"),
        ("await withLock('job', () => spawn('no-such-program'))", 1, "ENOENT"),
        ("await withLock('job', () => [spawn('true'), spawn('false')])", 1, "false ended with 1"),
        ("await withLock('job', () => new Worker('process.exit(3)', { eval: true }))", 1, "with 3"),
        ("await withLock('job', () => new Worker('boom', { eval: true }))", 1, "ReferenceError"),
        ("await withLock('job', () => Readable.from('x').pipe(process.stdout))", 1, "pipeline"),
    ],
)
def test_a_failure(start, directory, source, code, error):
    assert start(source).result().returncode == code
    status = SHELL.status("job", store=directory)
    assert (status["status"], status["failures"]) == ("failed", 1)
    assert error in status["error"]
    assert len(SHELL.history("job", store=directory)) == 1


def test_an_exit_completes_the_work_that_called_it_and_no_other(node, directory):
    node("""
        await new Promise((begin) => withLock('beside', () => never(begin())));
        await withLock('outer', () => withLock('job', () => sleep(1).then(() => process.exit(0))));
    """)
    assert ending(directory) == ending(directory, "outer") == ("complete", None)
    assert ending(directory, "beside") == ("failed", OTHER_WORK)


def test_an_exit_waits_for_a_release_that_is_on_its_way(node, store):
    node("withLock('job', () => void setImmediate(process.exit))", store=store)
    await_server(store)
    assert ending(store) == ("complete", None)


@pytest.mark.parametrize(("is_inside", "error"), [(True, IN_A_HANDLER), (False, OTHER_WORK)])
def test_an_exit_long_after_a_signal(start, directory, is_inside, error):
    trap = "process.once('SIGTERM', () => sleep(10).then(() => process.exit(0)));"
    before, inside = ("", trap) if is_inside else (trap, "")
    holder = start(f"{before} withLock('job', () => {{ {inside} say('in'); return sleep(9e4); }})")
    assert holder.hear() == "in"
    os.kill(holder.pid, signal.SIGTERM)
    assert (holder.wait(), ending(directory)) == (0, ("failed", error))


def test_work_that_has_a_signal_handler_may_still_exit_by_itself(node, directory):
    node("withLock('job', () => sleep(1, process.on('SIGTERM', say)).then(() => process.exit()))")
    assert ending(directory) == ("complete", None)


def test_a_rejection_goes_on_unchanged_and_its_stack_is_kept(node, directory):
    node("""
        const error = new Error('no route', { cause: new TypeError('bad host') });
        error.token = 's3cret';
        await assert.rejects(withLock('job', () => Promise.reject(error)), (it) => it === error);
    """)
    log = joblock("log", "job", "--store", directory).stdout
    assert "main.mjs" in log and "Caused by: TypeError: bad host" in log and "s3cret" not in log


@pytest.mark.parametrize(
    "handle",
    [
        "process.on(event, say).off(event, say)",
        "process.on(event, say).on(event, say).removeAllListeners(event)",
        f"await once(process, event, {{}}, {REJECT})",
    ],
    ids=["off", "all-off", "once"],
)
def test_a_rejection_still_ends_a_process_that_has_no_handler_left(start, handle):
    source = f"""
        await singleInstance('job');
        const event = 'unhandledRejection';
        {handle};
        Promise.reject(Error('fatal'));
    """
    result = start(source).result()
    assert result.returncode == 1 and "fatal" in result.stderr


def test_work_that_outlives_a_handled_rejection_is_complete(node, directory):
    node(f"""
        process.on('unhandledRejection', () => {{}});
        await withLock('job', async () => {{ {REJECT}; await sleep(1); }});
    """)
    assert ending(directory) == ("complete", None)


def test_the_lock_lasts_until_an_aborted_child_has_ended(node):
    node("""
        const controller = new AbortController();
        const script = 'trap "" TERM; echo ready; read line';
        const child = spawn('sh', ['-c', script], { signal: controller.signal });
        await once(child.stdout, 'data');
        const call = withLock('job', () => (setImmediate(() => controller.abort()), child));
        await once(child, 'error');
        assert.equal(await withLock('job', assert.fail, { wait: 0.3 }), undefined);
        child.stdin.end('\\n');
        await assert.rejects(call, { name: 'AbortError' });
    """)


def test_finished_work_and_open_resources_are_only_results(node, directory):
    node("""
        const { pipeline } = await import('node:stream/promises');
        const file = (await import('node:fs')).createWriteStream('copy');
        await withLock('job', async () => {
            await pipeline(Readable.from('x'), file);
            const worker = new Worker('', { eval: true });
            await once(worker, 'exit');
            return [file, worker, process, null, new Worker('', { eval: true })];
        });
    """)
    assert ending(directory) == ("complete", None)


def test_the_lock_lasts_for_what_the_work_hands_back(node, directory):
    node("""
        let wasHeld;
        const slow = (run) => sleep(50).then(() => (wasHeld = run.held()));
        const two = (run) => [Promise.reject(Error('no')), slow(run)];
        await assert.rejects(withLock('job', two), /no/);
        assert(wasHeld);
        await assert.rejects(withLock('child', () => spawn('sh', ['-c', 'sleep 0.05; exit 3'])));
        assert.equal((await withLock('good', () => spawn('true'))).exitCode, 0);
    """)
    assert ending(directory) == ("failed", "Error: no")
    assert ending(directory, "child") == ("failed", "Error: sh ended with 3")


@pytest.mark.parametrize(
    ("work", "order", "expected"),
    [
        ("sleep(9e4)", "terminate()", ("failed", "its worker thread was terminated")),
        ("{ for (;;); }", "terminate()", ("failed", "its worker thread was terminated")),
        ("never()", "ref()", ("failed", NEVER_SETTLED)),
        (f"sleep(9e4, {THROW_SOON})", "ref()", ("failed", "RangeError: boom")),
        ("process.exit(4)", "ref()", ("failed", "exit code 4")),
        ("process.exit(0)", "ref()", ("complete", None)),
    ],
)
def test_a_worker_leaves_no_lock_behind(start, directory, work, order, expected):
    worker = f"""
        const {{ parentPort }} = await import('node:worker_threads');
        const work = () => {work};
        withLock('job', () => work(parentPort.postMessage('in')));
    """
    server = start(
        f"""
        const worker = new Worker('./worker.mjs').on('error', () => {{}});
        worker.on('message', () => worker.{order}).on('exit', () => say('gone'));
        await hear();
        """,
        worker=worker,
    )
    assert server.hear() == "gone"
    assert ending(directory) == expected
    assert C.runs("job", store=directory)
    assert (server.finish("bye"), server.errors) == (0, "")


def test_an_exit_of_the_main_thread_fails_a_workers_run(node, store):
    worker = "withLock('job', async () => { say('in'); await sleep(9e4); })"
    main = "await once(new Worker('./worker.mjs', { stdout: true }).stdout, 'data'); process.exit()"
    node(main, worker=worker, store=store)
    await_server(store)
    assert ending(store) == ("failed", "its worker thread was terminated")


def test_a_single_instance_outlasts_the_worker_that_took_it(start, directory):
    main = "await once(new Worker('./worker.mjs'), 'exit'); say('gone'); await hear();"
    daemon = start(main, worker="assert(await singleInstance('job'))")
    assert daemon.hear() == "gone"
    assert not C.runs("job", store=directory)
    assert (daemon.finish("bye"), ending(directory)) == (0, ("complete", None))


@pytest.mark.parametrize("leave", ["worker.terminate()", "process.exit()"])
def test_a_wait_ends_with_its_thread(start, directory, leave):
    holder = C.hold("job", store=directory)
    waiter = start(
        f"const worker = new Worker('./worker.mjs'); await hear(); await {leave}",
        worker="await withLock('job', () => say('ran'), { wait: Infinity })",
    )
    await_waiting(waiter.pid)
    assert (waiter.finish("leave"), waiter.hear(), waiter.errors) == (0, None, "")
    holder.finish()
    assert SHELL.status("job", store=directory)["run"] == 1


@pytest.mark.parametrize("leave", ["controller.abort()", "process.exit()"])
def test_a_run_that_is_won_too_late_is_taken_back(node, directory, leave):
    node(f"""
        const {{ existsSync }} = await import('node:fs');
        const controller = new AbortController();
        const call = withLock('job', assert.fail, {{ signal: controller.signal, oncePer: '1d' }});
        while (!existsSync(`${{process.env.JOBLOCK_STORE}}/job.lock`));
        {leave};
        await assert.rejects(call, {{ name: 'AbortError' }});
    """)
    assert ending(directory) == ("never", None)
    assert C.runs("job", store=directory, once_per="1d")
