"""Several users, one lock."""

import os

import pytest

from harness.files import record
from harness.fronts import ERROR, SHELL
from harness.system import NOBODY, as_user

pytestmark = pytest.mark.root
ROOT = {"umask": 0o077}
GUEST = {"umask": 0o077, **as_user(NOBODY)}


def prepare(directory, mode, owner=0, group=0):
    os.chown(directory, owner, group)
    directory.chmod(mode)


@pytest.mark.parametrize("users", [(ROOT, GUEST), (GUEST, ROOT)], ids=["root", "nobody"])
@pytest.mark.parametrize(("mode", "owner"), [(0o1777, 0), (0o755, NOBODY)], ids=["sticky", "own"])
def test_whoever_comes_first_both_can_run(front, directory, users, mode, owner):
    prepare(directory, mode, owner)
    for first, second in (users, reversed(users)):
        holder = front.hold("job", store=directory, spawn=first)
        assert not front.runs("job", store=directory, spawn=second)
        assert front.status("job", store=directory, spawn=second)["status"] == "running"
        assert holder.finish() == 0
    assert (directory / "job.lock").stat().st_mode & 0o777 == 0o644
    if owner == NOBODY:
        assert record(directory)["run"] == 2


def test_a_reader_locks_but_does_not_record(front, directory):
    assert SHELL.runs("job", store=directory)
    holder = front.hold("job", store=directory, spawn=GUEST)
    assert "holder unknown" in SHELL.attempt("job", store=directory).stderr
    assert holder.finish() == 0
    assert holder.errors.count("not recorded") == 1
    assert record(directory)["run"] == 1


def test_a_group_shares_its_directory(front, directory):
    prepare(directory, 0o775, group=4242)
    for uid in (NOBODY, NOBODY - 1):
        result = front.attempt("job", store=directory, spawn=as_user(uid, [4242]))
        assert (result.ran, result.stderr) == (True, "")
    file = (directory / "job.lock").stat()
    assert (file.st_mode & 0o777, file.st_gid, record(directory)["run"]) == (0o664, 4242, 2)


def test_a_strangers_file_in_a_public_directory_is_pointed_out(front, directory):
    prepare(directory, 0o1777)
    assert front.attempt("job", store=directory, spawn=GUEST).stderr == ""
    assert f"belongs to another user (uid {NOBODY})" in front.attempt("job", store=directory).stderr


def test_a_closed_directory_is_an_error(front, directory):
    result = front.attempt("job", store=directory, spawn=GUEST)
    assert (result.ran, result.returncode) == (False, ERROR)
    assert f"{directory}/job.lock: Permission denied" in result.stderr


def test_an_unreadable_directory_cannot_be_marked(front, directory):
    prepare(directory, 0o733)
    holder = front.hold("job", store=directory, spawn=GUEST)
    assert record(directory)["marked"] is False
    assert f"pid {holder.pid}" in SHELL.attempt("job", store=directory).stderr
    holder.kill()
    assert SHELL.status("job", store=directory)["status"] == "running"
    assert SHELL.runs("job", store=directory)


def test_root_gives_away_the_store_that_it_creates(front, directory):
    prepare(directory, 0o755, NOBODY)
    for user in (ROOT, GUEST):
        assert front.runs("job", store=directory / "app/locks", spawn=user)
    assert record(directory / "app/locks")["run"] == 2
