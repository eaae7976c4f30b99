"""File systems that are full, read-only, remote, or locked by somebody else."""

import os
import subprocess
from fcntl import F_OFD_SETLK, F_RDLCK, fcntl

import pytest

from harness.files import byte_range, plant, record
from harness.fronts import SHELL
from harness.overlap import Log
from harness.system import mounted, tmpfs


def assert_locks_unrecorded(front, directory, cause):
    holder = front.hold("job", store=directory)
    assert not SHELL.runs("job", store=directory)
    assert holder.finish() == 0
    assert holder.errors.count("not recorded") == 1
    assert cause in holder.errors


@pytest.mark.root
def test_a_full_disk(front, directory):
    with tmpfs(directory):
        with pytest.raises(OSError, match="No space"):
            (directory / "ballast").write_bytes(bytes(1 << 20))
        assert_locks_unrecorded(front, directory, "No space left")


@pytest.mark.root
def test_a_read_only_file_system(front, directory):
    with tmpfs(directory):
        (directory / "job.lock").touch()
        subprocess.run(["mount", "-o", "remount,ro", directory], check=True)
        assert_locks_unrecorded(front, directory, "Read-only")


@pytest.fixture
def remote(directory, scratch):
    """A FUSE mount that calls itself sshfs."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs FUSE")
    (scratch / "server").mkdir()
    with mounted(directory, "bindfs", "-o", "subtype=sshfs", scratch / "server"):
        yield directory


@pytest.mark.root
def test_a_network_file_system_warns_once(library, remote, scratch):
    log = Log(scratch / "log")
    result = library.attempt("job", how="cycles", count=3, log=log.path, store=remote)
    assert log.read().entries == 3
    assert result.stderr.count("network file system") == 1
    assert "database store" in SHELL.attempt("job", store=remote).stderr


@pytest.mark.root
def test_a_run_on_another_host_is_not_called_crashed(remote):
    plant(remote, "far", "running", host="another-host")
    plant(remote, "near", "running", host=os.uname().nodename)
    assert [status["status"] for status in SHELL.statuses(store=remote)] == ["running", "crashed"]


def test_another_programs_lock_on_the_directory_is_not_a_mark(front, directory):
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl(descriptor, F_OFD_SETLK, byte_range(F_RDLCK, 0, 0))
        holder = front.hold("job", store=directory)
        assert record(directory)["marked"] is False
        assert not front.runs("job", store=directory)
        holder.finish()
        assert front.status("job", store=directory)["status"] == "complete"
    finally:
        os.close(descriptor)
