"""File systems that are full, read-only, remote, or locked by somebody else."""

import os
import re
import subprocess
import tempfile
from fcntl import F_OFD_SETLK, F_RDLCK, fcntl
from pathlib import Path

import pytest

from harness.files import byte_range, plant, record
from harness.fronts import FRONTS, SHELL, C, joblock
from harness.overlap import Log
from harness.scenes import Trace, terminal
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


def fuse(directory, scratch, kind):
    """A FUSE mount that calls itself `kind`."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs FUSE")
    (scratch / "server").mkdir()
    return mounted(directory, "bindfs", "-o", f"subtype={kind}", scratch / "server")


@pytest.fixture
def remote(directory, scratch):
    with fuse(directory, scratch, "sshfs"):
        yield directory


@pytest.mark.root
@pytest.mark.slow
def test_a_network_file_system_warns_once(library, remote, scratch):
    log = Log(scratch / "log")
    result = library.attempt("job", how="cycles", count=3, log=log.path, store=remote)
    assert log.read().entries == 3
    assert result.stderr.count("network file system") == 1
    assert "database store" in SHELL.attempt("job", store=remote).stderr


@pytest.mark.root
@pytest.mark.slow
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


@pytest.mark.root
@pytest.mark.slow
def test_an_unknown_fuse_type_is_pointed_out_where_cron_would_not_mail_it(directory, scratch):
    doubt = "locks may not hold"
    with fuse(directory, scratch, "novel"), terminal() as (on_a_terminal, screen):
        for front in FRONTS:
            result = front.attempt("job", store=directory)
            assert (result.ran, result.stderr) == (True, "")
            assert front.runs("job", store=directory, prefix=on_a_terminal)
            assert screen().count(f"fuse.novel, where {doubt}") == 1
        assert doubt in joblock("status", "--store", directory).stderr


def failing_marks(directory, scratch, when):
    return Trace(scratch / "trace", directory, f"inject=fcntl:error=ENOLCK:when={when}")


def test_a_mark_that_cannot_be_set_is_a_warning(directory, scratch):
    holder = C.hold("job", store=directory, prefix=failing_marks(directory, scratch, "1+").prefix)
    assert holder.errors.count("cannot mark") == 1
    assert not C.runs("job", store=directory)
    assert C.status("job", store=directory)["status"] == "running"


def test_a_run_that_cannot_mark_still_sees_the_holders_mark(directory, scratch):
    C.hold("job", store=directory)
    (directory / "job.lock").unlink()
    trace = failing_marks(directory, scratch, 1)
    assert not C.runs("job", store=directory, prefix=trace.prefix)
    assert "F_OFD_SETLK" in trace.lines("INJECTED")[0]


@pytest.mark.slow
def test_systemd_does_not_clean_a_held_store_away(front, scratch):
    def clean():
        subprocess.run(["systemd-tmpfiles", "--clean", scratch / "aged.conf"], check=True)

    with tempfile.TemporaryDirectory(dir="/var/tmp") as aged:
        (scratch / "aged.conf").write_text(f"e {aged} - - - 0\n")
        store = Path(aged, "app/locks")
        holder = front.hold("job", store=store)
        clean()
        assert not C.runs("job", store=store)
        assert (holder.finish(), holder.errors) == (0, "")
        clean()
        assert not store.exists()


@pytest.mark.parametrize("cleaned", ["/tmp", "/var/tmp"])
def test_the_cleaning_of_a_whole_temporary_directory_is_not_held_up(scratch, cleaned):
    try:
        holder = C.hold(scratch.name, store=cleaned)
        locks = "".join(file.read_text() for file in Path(f"/proc/{holder.pid}/fdinfo").iterdir())
        assert re.findall(r"FLOCK +ADVISORY +(\w+)", locks) == ["WRITE"]
        holder.finish()
    finally:
        for file in Path(cleaned).glob(f"{scratch.name}.lock*"):
            file.unlink()
