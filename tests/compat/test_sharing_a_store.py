"""Hosts are upgraded one at a time, so this version and the released 0.1 share a store."""

import pytest

from harness import fronts, released, stage
from harness.fronts import BUSY, SHELL, await_server, names_holder
from harness.process import run

OLD = released.SHELL
PAIRS = [*((old, SHELL) for old in released.FRONTS), *((OLD, new) for new in fronts.LIBRARIES)]


def test_the_two_versions_differ():
    old, new = (run([*front.command(), "--version"]).stdout for front in (OLD, SHELL))
    assert old == "joblock 0.1.0\n" != new
    for library in ("lib/libjoblock.so", "php/joblock.so", "site/joblock/_native.abi3.so"):
        builds = (released.build(), stage.stage())
        knows_periods = [b"once_per" in (build / library).read_bytes() for build in builds]
        assert knows_periods == [False, True], library


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: "{}-{}".format(*pair))
def test_they_exclude_each_other_and_count_together(pair, store):
    for number, (first, second) in enumerate([pair, pair[::-1], pair], 1):
        holder = first.hold("отчет/1", store=store)
        refused = second.attempt("отчет/1", store=store)
        assert (refused.ran, refused.returncode) == (False, BUSY)
        assert names_holder(refused.stderr, holder.pid)
        seen = second.status("отчет/1", store=store)
        assert (seen["status"], seen["pid"], seen["run"]) == ("running", holder.pid, number)
        assert (holder.finish(), holder.errors) == (0, "")


@pytest.fixture(params=[(OLD, SHELL), (SHELL, OLD)], ids=["old-then-new", "new-then-old"])
def versions(request):
    return request.param


def test_failures_and_crashes_add_up(versions, store):
    first, second = versions
    assert first.runs("job", store=store)
    success = first.status("job", store=store)["last_success"]
    assert second.hold("job", store=store).finish("exit 4") == 4
    first.hold("job", store=store).kill()
    await_server(store)
    assert second.status("job", store=store)["status"] == "crashed"
    assert second.hold("job", store=store).finish("exit 5") == 5

    expected = {"run": 4, "failures": 3, "exit_code": 5, "last_success": success}
    for front in versions:
        assert front.status("job", store=store).items() >= expected.items()


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_one_waits_for_the_other(versions, store, end):
    first, second = versions
    holder = first.hold("job", store=store)
    waiter = second.start("job", store=store, wait="inf")
    assert not second.runs("job", store=store, wait=0.2)
    getattr(holder, end)()
    assert waiter.entered()
    assert not first.runs("job", store=store)


def test_deleting_the_file_lets_neither_in(versions, directory):
    first, second = versions
    holder = first.hold("job", store=directory)
    (directory / "job.lock").unlink()
    assert not second.runs("job", store=directory)
    assert second.status("job", store=directory)["status"] == "running"
    holder.finish()
    assert second.runs("job", store=directory)
    assert first.status("job", store=directory)["run"] == 2


def test_the_old_version_reads_all_that_the_new_one_stores(store):
    limits = {"stalled_after": 0.5, "overdue_after": 3600}
    assert SHELL.runs("complete", store=store, **limits)
    holder = fronts.C.hold("failed", how="handle", store=store)
    assert not SHELL.runs("failed", store=store)
    holder.finish("fail " + 'я"\\' * 1500)

    listing = OLD.attempt("-", how="statuses", store=store)
    assert (listing.returncode, listing.stderr) == (0, "")
    old, new = OLD.statuses(store=store), SHELL.statuses(store=store)
    assert [status["status"] for status in old] == ["complete", "failed"]
    for theirs, ours in zip(old, new):
        assert theirs == {key: ours[key] for key in theirs}
