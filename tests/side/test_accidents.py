"""A full disk, a torn write and a kill cost at most what was being written."""

import itertools
import json
import os

import pytest

from harness.checks import assert_error
from harness.fronts import ERROR, SHELL, C, joblock
from harness.system import tmpfs

PERIOD = {"once_per": "1d", "at": 1792981800}
PARTS = ["period", "limits", "tally", "pause", "history", "output"]


def endings(directory):
    return [(run["run"], run["status"]) for run in C.history("job", store=directory)]


@pytest.mark.root
def test_a_full_disk(directory):
    with tmpfs(directory):
        assert C.runs("job", store=directory)
        (directory / "job.lock.history").unlink()
        with pytest.raises(OSError, match="No space"):
            (directory / "ballast").write_bytes(bytes(1 << 20))

        holder = SHELL.hold("job", store=directory)
        assert not C.runs("job", store=directory)
        assert (holder.finish("exit 4"), holder.errors) == (4, "")
        assert endings(directory) == [(2, "failed")]

        refused = C.attempt("job", store=directory, **PERIOD)
        assert (refused.ran, refused.returncode) == (False, ERROR)
        assert "No space left" in refused.stderr and endings(directory) == [(3, "failed")]
        assert "No space left" in joblock("pause", "job", "--store", directory).stderr

        (directory / "ballast").unlink()
        assert [C.runs("job", store=directory, **PERIOD) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("kept", [0, 5, 60, -1])
@pytest.mark.parametrize("earlier_runs", [0, 2])
def test_half_a_line_of_history_spoils_no_other(directory, earlier_runs, kept):
    for _ in range(earlier_runs + 1):
        assert C.runs("job", store=directory)
    file = directory / "job.lock.history"
    *whole, last = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(whole) + last[:kept])

    assert [C.runs("job", store=directory) for _ in range(2)] == [True, True]
    numbers = {run for run, _ in endings(directory)}
    assert numbers | {earlier_runs + 1} == set(range(1, earlier_runs + 4))


def test_a_torn_period_fails_closed_until_it_is_forgotten(directory):
    assert C.runs("job", store=directory, **PERIOD)
    os.truncate(directory / "job.lock.period", 30)
    refused = C.attempt("job", store=directory, **PERIOD)
    assert (refused.ran, refused.returncode, "joblock forget" in refused.stderr) == (0, ERROR, True)
    assert C.runs("job", store=directory)
    assert joblock("forget", "job", "--store", directory).returncode == 0
    assert C.runs("job", store=directory, **PERIOD)


@pytest.mark.parametrize(("file", "cure"), [("job.lock.pause", "job"), ("joblock.pause", "--all")])
def test_a_torn_pause_fails_closed_until_it_is_resumed(directory, file, cure):
    assert joblock("pause", cure, "--store", directory).returncode == 0
    os.truncate(directory / file, 20)
    assert joblock("check", "job", "--store", directory).returncode == 3
    for options in ({}, {"record": 0}, {"shared": 1}, {"slots": 2}):
        assert_error(C.attempt("job", store=directory, **options), "joblock resume", file)
    check = joblock("check", "job", "--store", directory)
    assert (check.returncode, "failed 2 times" in check.stdout) == (2, True)
    assert joblock("resume", cure, "--store", directory).returncode == 0
    assert C.runs("job", store=directory)


def test_a_torn_tally_is_written_anew(directory):
    (directory / "job.lock.tally").write_text('{"joblock":2,"ski')
    holder = SHELL.hold("job", store=directory)
    assert not C.runs("job", store=directory)
    assert (holder.finish(), holder.errors) == (0, "")
    assert json.loads((directory / "job.lock.tally").read_text())["skipped"] == 1


def test_a_history_that_a_power_cut_left_as_zeros_is_written_again(directory):
    (directory / "job.lock.history").write_bytes(bytes(4096))
    assert [C.runs("job", store=directory) for _ in range(2)] == [True, True]
    assert endings(directory) == [(2, "complete"), (1, "complete")]


@pytest.mark.parametrize("remains", [b'{\n{"jo', b'{"jo\n\0\0\0\n{"joblock":2}\n'])
def test_a_history_that_was_torn_twice_is_written_again(directory, remains):
    (directory / "job.lock.history").write_bytes(remains)
    assert [C.runs("job", store=directory) for _ in range(2)] == [True, True]
    assert endings(directory) == [(2, "complete"), (1, "complete")]


@pytest.mark.parametrize("part", ["history", "schedule"])
@pytest.mark.parametrize("data", [b'{\n  "mine": 1\n}\n', b"\0\1\n\nmine"], ids=["JSON", "binary"])
def test_data_that_begins_like_a_torn_file_comes_to_no_harm(directory, part, data):
    side = directory / f"job.lock.{part}"
    side.write_bytes(data)
    assert C.runs("job", store=directory, schedule="@daily")
    assert joblock("forget", "job", "--store", directory).returncode == 0
    assert side.read_bytes() == data


@pytest.mark.parametrize("call", ["fdatasync", "fsync"])
def test_a_failed_sync_does_not_use_up_the_period(directory, call):
    failing = ["strace", "-o", "/dev/null", "-e", f"inject={call}:error=EIO:when=1"]
    assert_error(C.attempt("job", store=directory, prefix=failing, **PERIOD), "Input/output")
    assert [C.runs("job", store=directory, **PERIOD) for _ in range(2)] == [True, False]


def test_the_period_is_on_the_disk_before_the_work_starts(directory, scratch):
    trace = ["strace", "-y", "-o", scratch / "trace", "-e", "fdatasync,fsync,write"]
    assert C.runs("job", store=directory, prefix=trace, **PERIOD)
    before_the_work = (scratch / "trace").read_text().partition('"in ')[0]
    assert f"<{directory}/job.lock.period>) = 0" in before_the_work
    assert f"<{directory}>) = 0" in before_the_work


def test_a_pruned_history_is_on_the_disk_before_it_replaces_the_old(directory, scratch):
    line = '{"joblock":2,"run":%d,"status":"complete"}\n'
    (directory / "job.lock.history").write_text("".join(line % run for run in range(1, 201)))
    record = '{"joblock":2,"status":"complete","run":200,"started":"2020-01-01T00:00:00Z"}'
    (directory / "job.lock").write_text(record)
    trace = ["strace", "-y", "-o", scratch / "trace", "-e", "fdatasync,/^rename"]
    assert C.runs("job", store=directory, prefix=trace)
    before, renamed, _ = (scratch / "trace").read_text().partition("\nrename")
    assert renamed and f"<{directory}/job.lock.history.new>) = 0" in before


@pytest.mark.slow
@pytest.mark.parametrize("call", ["openat", "fchmod", "pwrite64", "fdatasync", "rename"])
def test_a_kill_at_each_step(scratch, call):
    """The run is the one that prunes and upgrades, after a crash, and it has a period."""
    line = '{"joblock":1,"run":%d,"status":"complete","error":"%s"}\n'
    history = "".join(line % (run, "x" * 100) for run in range(1, 201))
    crashed = '{"joblock":1,"name":"job","status":"running","run":201,"started":"%s"}\n'
    crashed %= "2020-01-01T00:00:00Z"

    for step in itertools.count(1):
        store = scratch / str(step)
        store.mkdir()
        (store / "job.lock").write_text(crashed)
        (store / "job.lock.history").write_text(history)
        kill = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={step}"]
        first = C.attempt("job", store=store, prefix=kill, **PERIOD)
        if first.returncode == 0:
            assert step > 1
            break
        assert SHELL.status("job", store=store)["status"] == "crashed", step
        again = C.runs("job", store=store, **PERIOD)
        assert not (first.ran and again), step

        assert C.runs("job", store=store)
        runs = endings(store)
        numbers = [number for number, _ in runs]
        assert numbers == sorted(set(numbers), reverse=True) and len(runs) >= 100, step
        assert (201, "crashed") in runs, step
        if first.ran:
            assert (202, "crashed") in runs, step


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("kind", ["symlink", "hard link", "FIFO", "data"])
def test_what_is_planted_comes_to_no_harm(directory, scratch, part, kind):
    precious, side = scratch / "precious", directory / f"job.lock.{part}"
    precious.write_text("")
    {
        "symlink": lambda: side.symlink_to(precious),
        "hard link": lambda: side.hardlink_to(precious),
        "FIFO": lambda: os.mkfifo(side),
        "data": lambda: side.write_text("somebody's\n"),
    }[kind]()

    run = ["run", "job", "--store", directory, "--keep-output", "--", "sh", "-c", "echo ran"]
    result = joblock(*run)
    if part == "pause":
        assert (result.returncode, result.stdout) == (ERROR, "")
    else:
        assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")
        holder = C.hold("job", store=directory)
        assert (C.runs("job", store=directory), holder.finish()) == (False, 0)

    needs_it = {
        "period": [*run[:2], "--once-per=1d", *run[2:]],
        "pause": ["pause", "job", "--store", directory],
        "history": ["history", "job", "--store", directory],
        "output": ["log", "job", "--store", directory],
    }
    result = joblock(*needs_it.get(part, ["status", "job", "--store", directory]))
    assert result.returncode == (ERROR if part in needs_it else 0)
    assert str(side) in result.stderr and kind in result.stderr

    assert joblock("forget", "job", "--store", directory).returncode == 0
    assert precious.read_text() == ""
    assert kind != "data" or side.read_text() == "somebody's\n"
