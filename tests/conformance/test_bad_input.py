"""An error names its cause, does not run the work, and is never reported as busy."""

import os

import pytest

from harness.checks import assert_error


@pytest.mark.parametrize(("name", "cause"), [("", "empty"), ("a\x1b[2J", "control")], ids=repr)
def test_a_bad_name(front, directory, name, cause):
    result = front.attempt(name, store=directory, fail_open=1)
    assert_error(result, cause)
    assert "\x1b" not in result.stderr
    assert os.listdir(directory) == []


def test_a_name_that_is_not_text(front, directory):
    assert_error(front.attempt(b"caf\xe9", store=directory), "UTF-8")


@pytest.mark.parametrize("option", ["wait", "stalled_after", "overdue_after"])
@pytest.mark.parametrize("value", ["-1", "nan"])
def test_a_bad_duration(front, directory, option, value):
    result = front.attempt("job", store=directory, fail_open=1, **{option: value})
    assert_error(result, option.split("_")[0], "zero or more")


def test_a_mistyped_store(front, directory):
    spawn = {"cwd": directory, "env": {"JOBLOCK_STORE": "pgsql:host=db;password=s3cret"}}
    result = front.attempt("job", fail_open=1, spawn=spawn)
    assert_error(result, "postgres://")
    assert os.listdir(directory) == []


def test_a_key_needs_a_database(front, directory):
    assert_error(front.attempt("job", store=directory, key="7"), "key", "database")


def test_a_store_that_cannot_be_used(front, scratch):
    (scratch / "file").touch()
    store = scratch / "file" / "locks"
    assert_error(front.attempt("job", store=store), "cannot open", str(store))

    forgiven = front.attempt("job", store=store, fail_open=1)
    assert (forgiven.ran, forgiven.returncode) == (True, 0)
    assert "without its lock" in forgiven.stderr


def test_unlocked_work_can_tell(library, scratch):
    (scratch / "file").touch()
    run = library.hold("job", how="handle", store=scratch / "file", fail_open=1)
    assert (run.ask("held"), run.ask("number")) == ("false", "0")


def test_fail_open_does_not_forgive_busy(front, store):
    front.hold("job", store=store)
    assert not front.runs("job", store=store, fail_open=1)


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("symlink", lambda path: path.symlink_to("target")),
        ("FIFO", os.mkfifo),
        ("directory", os.mkdir),
    ],
    ids=["symlink", "fifo", "directory"],
)
def test_something_else_at_the_path(front, directory, kind, make):
    path = directory / "job.lock"
    make(path)
    before = path.lstat()
    for how in ("with_lock", "status"):
        assert_error(front.attempt("job", how=how, store=directory), kind, str(path))
    assert os.listdir(directory) == ["job.lock"]
    assert (path.lstat().st_mode, path.lstat().st_ctime_ns) == (before.st_mode, before.st_ctime_ns)
