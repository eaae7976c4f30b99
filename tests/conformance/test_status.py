"""Every front end sees the same status."""

import pytest

from harness.files import ago, plant
from harness.fronts import SHELL, C, await_server
from harness.process import until


def test_a_whole_store_reads_the_same_everywhere(front, store):
    C.hold("running", store=store, stalled_after=0, overdue_after=3600.5)
    C.hold("failed", store=store).finish("exit 4")
    C.hold("crashed", store=store).kill()
    await_server(store, "crashed")
    C.runs("complete", store=store, overdue_after=0)

    statuses = front.statuses(store=store)
    assert [(status["name"], status["status"], status["alerts"]) for status in statuses] == [
        ("complete", "complete", ["overdue"]),
        ("crashed", "crashed", ["crashed"]),
        ("failed", "failed", ["failed"]),
        ("running", "running", ["stalled"]),
    ]
    assert statuses == SHELL.statuses(store=store)
    assert statuses == [front.status(status["name"], store=store) for status in statuses]


def test_a_job_that_never_ran(front, store):
    status = front.status("job", store=store)
    assert status.pop("path")
    assert status == {"name": "job", "status": "never", "failures": 0, "skipped": 0, "alerts": []}


def test_limits_are_recorded_and_can_be_overridden(front, store):
    front.hold("job", store=store, stalled_after=3600, overdue_after=7200)
    status = SHELL.status("job", store=store)
    assert (status["stalled_after"], status["overdue_after"], status["alerts"]) == (3600, 7200, [])
    limits = {"stalled_after": 0.001, "overdue_after": 0.001}
    until(lambda: front.status("job", store=store, **limits)["alerts"] == ["stalled", "overdue"])


def test_overdue_counts_from_the_first_run_until_a_success(front, directory):
    plant(directory, "job", "failed", failures=1, first_started=ago(hours=3), started=ago(hours=1))
    front.hold("job", store=directory, overdue_after=7200).finish("exit 1")
    assert front.status("job", store=directory)["alerts"] == ["failed", "overdue"]
    assert front.runs("job", store=directory, overdue_after=7200)
    assert front.status("job", store=directory)["alerts"] == []


def test_an_unreadable_record_hides_no_other(front, directory):
    (directory / "broken.lock").write_text('{"joblock":1,"sta')
    plant(directory, "sound", "complete")
    result = front.attempt("-", how="statuses", store=directory)
    assert '"sound"' in result.stdout
    assert f"damaged record in {directory}/broken.lock" in result.stderr


@pytest.mark.root
def test_a_holder_in_another_pid_namespace_is_running(front, directory):
    contained = ["unshare", "--pid", "--fork", "--mount-proc"]
    front.hold("inside", store=directory, prefix=contained)
    C.hold("outside", store=directory)
    for prefix in ([], contained):
        statuses = front.statuses(store=directory, prefix=prefix)
        assert [status["status"] for status in statuses] == ["running", "running"]


def test_limits_are_kept_until_infinity_clears_them(front, store):
    def limits_after(**options):
        assert front.runs("job", store=store, **options)
        status = C.status("job", store=store)
        return status.get("stalled_after"), status.get("overdue_after")

    assert limits_after(stalled_after=60, overdue_after=3600) == (60, 3600)
    assert limits_after(stalled_after=90) == (90, 3600)
    assert limits_after(overdue_after="inf") == (90, None)
