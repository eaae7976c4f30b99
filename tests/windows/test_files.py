"""A lock file among other programs that open, delete and inherit files."""

import os
from pathlib import Path

import pytest

from harness.files import record
from harness.fronts import ERROR, PYTHON, SHELL
from windows.wine import python

# Keeps a file open with the given sharing, until some seconds after a line of input.
SCANNER = """
import _winapi, sys, time
path, sharing = sys.argv[1], int(sys.argv[2])
_winapi.CreateFile(path, _winapi.GENERIC_READ, sharing, 0, _winapi.OPEN_EXISTING, 0, 0)
print("scanning")
time.sleep(float(input()))
"""
SHARE_NOTHING, SHARE_READING = 0, 1


def scan(path, sharing):
    path.touch()
    scanner = python(SCANNER, path, sharing)
    assert scanner.hear() == "scanning"
    return scanner


def succeeds(call, *paths):
    result = python(f"import os, sys; os.{call}(*sys.argv[1:])", *paths).result()
    assert result.returncode == 0 or "PermissionError" in result.stderr, result
    return result.returncode == 0


@pytest.mark.parametrize("sharing", [SHARE_NOTHING, SHARE_READING])
def test_a_brief_scan_is_outwaited(front, directory, sharing):
    scanner = scan(directory / "job.lock", sharing)
    run = front.start("job", store=directory, gate=1)
    assert run.hear() == "ready"
    run.tell("go")
    scanner.tell(0.5)
    assert run.entered(), run.errors
    assert (run.finish(), run.errors) == (0, "")
    assert record(directory)["status"] == "complete"


def test_a_file_that_stays_shut_is_an_error_and_not_busy(front, directory):
    scan(directory / "job.lock", SHARE_NOTHING)
    result = front.attempt("job", store=directory)
    assert (result.ran, result.returncode) == (False, ERROR)
    assert f"cannot open {directory}/job.lock" in result.stderr


def test_a_reader_that_shuts_out_writers_costs_only_the_record(directory):
    scan(directory / "job.lock", SHARE_READING)
    holder = SHELL.hold("job", store=directory)
    assert "locked but not recorded" in holder.errors
    assert not PYTHON.runs("job", store=directory)


def test_a_held_file_cannot_be_deleted_or_replaced(front, directory):
    path, other = directory / "job.lock", directory / "other"
    other.touch()
    holder = front.hold("job", store=directory)
    assert not succeeds("remove", path)
    assert not succeeds("rename", path, directory / "moved")
    assert not succeeds("replace", other, path)
    holder.finish()
    assert succeeds("remove", path)


def test_a_child_does_not_inherit_the_file(directory):
    holder = PYTHON.hold("job", store=directory)
    child = holder.ask("spawn")
    holder.kill_alone()
    assert SHELL.runs("job", store=directory)
    assert succeeds("remove", directory / "job.lock")
    still_there = python("import os, sys; os.kill(int(sys.argv[1]), 9)", child).result()
    assert still_there.returncode == 0


def test_path_locks_a_data_file_and_never_writes_it(front, directory):
    path = directory / "отчет за день.pid"
    path.write_text("4242\n")
    holder = front.hold("job", path=path)
    assert not front.runs("another name", path=path)
    assert front.status("job", path=path)["status"] == "running"
    holder.finish()
    assert (path.read_text(), holder.errors) == ("4242\n", "")


def test_a_network_share_is_warned_of(front, directory):
    server = Path(os.environ["WINEPREFIX"], "dosdevices/unc", directory.parent.name)
    server.parent.mkdir(exist_ok=True)
    server.symlink_to(directory.parent)
    try:
        result = front.attempt("job", store=rf"\\{server.name}\{directory.name}")
    finally:
        server.unlink()
    assert result.stderr.count("use a database store") == 1
    assert record(directory)["status"] == "complete"
