"""Past runs, and the runs that were skipped."""

from harness.fronts import BUSY, SHELL, C, await_server
from harness.overlap import Log
from harness.scenes import is_directory, race


def make_history(front, store):
    success = front.hold("job", store=store)
    assert not C.runs("job", store=store)
    success.finish()
    crash = front.hold("job", store=store)
    crash.kill()
    await_server(store)
    assert [run["status"] for run in front.history("job", store=store)] == ["crashed", "complete"]
    failure = front.hold("job", store=store)
    failure.finish("exit 4")
    await_server(store)
    front.hold("job", store=store)
    return [failure.pid, crash.pid, success.pid]


def assert_history_is_kept(front, store):
    assert front.history("job", store=store) == []
    pids = make_history(front, store)
    runs = front.history("job", store=store)
    assert [(run["run"], run["status"], run.get("exit_code"), run["skipped"]) for run in runs] == [
        (3, "failed", 4, 0),
        (2, "crashed", None, 0),
        (1, "complete", None, 1),
    ]
    assert [run["pid"] for run in runs] == pids
    assert [("finished" in run, "error" in run) for run in runs] == [
        (True, True),
        (False, False),
        (True, False),
    ]
    assert runs == C.history("job", store=store)
    status = front.status("job", store=store)
    assert runs[1]["started"] <= status["failing_since"] <= runs[0]["started"]
    assert {run["host"] for run in runs} == {status["host"]}


def test_every_front_end_keeps_and_reads_it(front, directory):
    assert_history_is_kept(front, directory)


def test_a_run_may_have_no_number(front, directory):
    assert C.runs("job", store=directory)
    (directory / "job.lock").write_text('{"joblock":1,"name":"job","status":"failed"}\n')
    runs = front.history("job", store=directory)
    assert [(run.get("run"), run["status"]) for run in runs] == [(None, "failed"), (1, "complete")]


def test_every_store_keeps_it(store):
    assert_history_is_kept(C, store)


def test_no_recent_run_is_left_out(store, scratch):
    log = Log(scratch / "log").path
    assert C.attempt("job", how="cycles", count=120, log=log, store=store).returncode == 0
    assert [run["run"] for run in C.history("job", store=store)] == [*range(120, 0, -1)]


def test_a_hundred_refusals_at_once_are_all_counted(store):
    holder = C.hold("job", store=store)
    # A server takes a hundred connections in all, so its crowd comes in two halves.
    for crowd in [100] if is_directory(store) else [50, 50]:
        winners, losers = race([C] * crowd, store=store)
        assert (winners, {loser.wait() for loser in losers}) == ([], {BUSY})
    assert (holder.ask("held"), holder.finish(), holder.errors) == ("true", 0, "")
    assert C.runs("job", store=store)
    assert [run["skipped"] for run in C.history("job", store=store)] == [0, 100]
    assert SHELL.status("job", store=store)["skipped"] == 100


def test_a_waiter_counts_once_and_only_if_it_gives_up(store):
    holder = C.hold("job", store=store)
    waiter = C.start("job", store=store, wait="inf")
    assert not C.runs("job", store=store, wait=0.3)
    holder.finish()
    assert waiter.entered()
    assert C.status("job", store=store)["skipped"] == 1
