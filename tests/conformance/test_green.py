"""Green means checked: the ways in which a job used to be in trouble with no alert."""

import pytest

from harness.clock import at
from harness.fronts import ERROR, SHELL, C, joblock


def when(time):
    return {"spawn": {"env": at(f"2026-03-{time}")}}


def is_stalled(directory, time):
    return "stalled" in SHELL.status("job", store=directory, **when(time))["alerts"]


def test_a_run_with_no_limit_is_stalled_after_an_hour_and_a_skip(front, directory):
    assert C.runs("job", store=directory, **when("01T00:00"))
    C.hold("job", store=directory, **when("02T00:00"))
    assert not is_stalled(directory, "09T00:00")
    assert not front.runs("job", store=directory)
    assert [is_stalled(directory, time) for time in ("02T00:59", "02T01:01")] == [False, True]


def test_the_default_is_ten_times_the_longest_success(directory):
    long = '{"joblock":2,"run":1,"status":"complete",'
    long += '"started":"2026-02-01T00:00:00Z","finished":"2026-02-01T00:30:00Z"}\n'
    (directory / "job.lock.history").write_text(long)
    assert C.runs("job", store=directory, **when("01T00:00"))
    C.hold("job", store=directory, **when("02T00:00"))
    assert not C.runs("job", store=directory)
    assert [is_stalled(directory, time) for time in ("02T04:59", "02T05:01")] == [False, True]


@pytest.mark.parametrize(
    ("earlier", "holder", "options"),
    [
        (None, C, {}),
        ({}, C, {"how": "single_instance"}),
        ({}, SHELL, {"healthy_after": "1w"}),
        ({}, C, {"stalled_after": "inf"}),
        ({"stalled_after": "inf"}, C, {}),
    ],
    ids=["no success", "single_instance", "healthy_after", "inf", "stored inf"],
)
def test_runs_that_have_no_default(directory, earlier, holder, options):
    if earlier is not None:
        assert C.runs("job", store=directory, **earlier, **when("01T00:00"))
    holder.hold("job", store=directory, **options, **when("02T00:00"))
    assert not C.runs("job", store=directory)
    assert not is_stalled(directory, "30T00:00")


def test_a_run_that_cannot_start_is_recorded_and_uses_up_no_period(front, store):
    result = front.attempt("job", store=store, once_per="1d", spawn={"env": {"TZ": "Mars/Olympus"}})
    assert (result.ran, result.returncode) == (False, ERROR)
    status = SHELL.status("job", store=store)
    assert (status["alerts"], "Mars/Olympus" in status["error"]) == (["failed"], True)
    assert front.runs("job", store=store, once_per="1d")


@pytest.mark.parametrize(("flags", "alerts"), [([], []), (["--ignore-pause"], ["failed"])])
def test_that_is_recorded_in_a_pause_only_if_it_would_have_run(directory, flags, alerts):
    assert SHELL.runs("job", store=directory)
    assert joblock("pause", "job", "--store", directory).returncode == 0
    line = ["run", "job", "--store", directory, "--once-per=1d", *flags, "--", "true"]
    joblock(*line, env={"TZ": "Mars/Olympus"})
    assert joblock("resume", "job", "--store", directory).returncode == 0
    assert SHELL.status("job", store=directory)["alerts"] == alerts


def test_a_clock_that_was_fast_makes_the_job_red(directory):
    assert C.runs("job", store=directory, once_per="1m", **when("01T06:00"))
    assert C.attempt("job", store=directory, once_per="1m", **when("01T00:05")).returncode == ERROR
    assert "clock" in SHELL.status("job", store=directory)["error"]


def test_a_retry_of_a_failed_period_says_so(directory):
    line = [
        "run",
        "job",
        "--store",
        directory,
        "--once-per",
        "1d",
        "--at",
        1_700_000_000,
        "--",
        "false",
    ]
    first, retry = joblock(*line), joblock(*line)
    assert (first.returncode, retry.returncode, "that run failed" in retry.stderr) == (1, 0, True)


@pytest.mark.parametrize("names", [[], ["job"]])
@pytest.mark.parametrize(
    "stamp", ['{"status":"error"}', '{"status":"failed","error":"no "x" here"}']
)
def test_a_stamp_that_cannot_be_read_is_not_passed_over(directory, stamp, names):
    assert C.runs("other", store=directory)
    (directory / "job.lock").write_text(stamp)
    assert "cannot read" in joblock("status", *names, "--store", directory).stderr
    check = joblock("check", *names, "--store", directory)
    assert (check.returncode, "cannot read" in check.stdout) == (3, True)
