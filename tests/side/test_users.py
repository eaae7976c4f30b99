"""Whose side files count, and who may read a job's output."""

import os
import shutil

import pytest

from harness.checks import assert_error
from harness.fronts import ERROR, SHELL, C, joblock
from harness.system import NOBODY, as_user

pytestmark = pytest.mark.root
OWNER, STRANGER = as_user(NOBODY), as_user(NOBODY - 1)
PERIOD = {"once_per": "1d", "at": 1792981800}


@pytest.fixture
def ask(directory):
    return lambda *words, **how: joblock(*words, env={"JOBLOCK_STORE": directory}, **how)


def fail(ask, **how):
    return ask("run", "job", "--keep-output", "--", "sh", "-c", "echo s3cret; exit 1", **how)


@pytest.mark.parametrize("file", ["job.lock.pause", "joblock.pause", "job.lock.period"])
def test_a_strangers_file_in_a_public_directory_does_not_count(ask, directory, scratch, file):
    directory.chmod(0o1777)
    assert C.runs("job", store=directory, spawn=OWNER)
    C.runs("job", store=scratch / "model", **PERIOD)
    joblock("pause", "job", "--store", scratch / "model")
    shutil.copy(scratch / f"model/job.lock.{file.rpartition('.')[2]}", directory / file)
    os.chown(directory / file, NOBODY - 1, 0)

    result = C.attempt("job", store=directory, spawn=OWNER)
    assert (result.ran, result.stderr) == (True, "")
    if file.endswith("period"):
        told = C.attempt("job", store=directory, spawn=OWNER, **PERIOD)
        assert (told.ran, told.returncode) == (False, ERROR)
    else:
        told = ask("status", "job")
    assert f"uid {NOBODY - 1}: delete it" in told.stderr

    os.chown(directory / file, 0, 0)
    assert not C.runs("job", store=directory, spawn=OWNER, **PERIOD)


def test_a_stranger_leaves_no_side_file_in_the_owners_way(ask, directory):
    directory.chmod(0o1777)
    holder = C.hold("job", store=directory, spawn=OWNER)
    assert not C.runs("job", store=directory, spawn=STRANGER)
    assert ask("pause", "job", **STRANGER).returncode == ERROR
    assert holder.finish() == 0
    assert {file.stat().st_uid for file in directory.iterdir()} == {NOBODY}
    assert SHELL.status("job", store=directory)["skipped"] == 0


@pytest.mark.parametrize(("mode", "owner"), [(0o1777, 0), (0o755, NOBODY)], ids=["sticky", "own"])
def test_root_leaves_side_files_to_the_lock_files_owner(ask, directory, mode, owner):
    os.chown(directory, owner, 0)
    directory.chmod(mode)
    assert C.runs("job", store=directory, spawn=OWNER)
    (directory / "job.lock.history").unlink()
    assert (fail(ask, umask=0o077).returncode, ask("pause", "job").returncode) == (1, 0)
    assert {file.stat().st_uid for file in directory.iterdir()} == {NOBODY}
    assert ask("resume", "job", **OWNER).returncode == 0
    assert fail(ask, **OWNER).returncode == 1
    assert [run["run"] for run in C.history("job", store=directory, spawn=STRANGER)] == [3, 2]


def test_only_those_who_may_write_the_record_can_read_the_output(ask, directory):
    os.chown(directory, 0, 4242)
    directory.chmod(0o775)
    first, second = (as_user(uid, [4242]) for uid in (NOBODY, NOBODY - 2))
    assert [fail(ask, umask=0, **user).returncode for user in (first, second)] == [1, 1]
    assert ask("log", "job", "--run", 2, **first).stdout == "s3cret\n"

    outsider = ask("log", "job", **STRANGER)
    assert (outsider.returncode, "Permission denied" in outsider.stderr) == (ERROR, True)
    assert len(C.history("job", store=directory, spawn=STRANGER)) == 2
    readable = [file for file in directory.iterdir() if file.stat().st_mode & 0o004]
    assert readable and not any("s3cret" in file.read_text() for file in readable)


def test_a_run_that_may_not_read_a_pause_does_not_start(ask, directory):
    assert C.runs("job", store=directory)
    assert ask("pause", "job").returncode == 0
    assert not C.runs("job", store=directory, spawn=STRANGER)
    (directory / "job.lock.pause").chmod(0o600)
    assert_error(C.attempt("job", store=directory, spawn=STRANGER), "may be paused", "denied")
