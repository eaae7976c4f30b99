"""Other tools' locks on the same file exclude us, and we them."""

import sys

import pytest

from harness.fronts import BUSY, names_holder
from harness.process import Process

PHP = """
$file = fopen($argv[1], 'c');
if (flock($file, LOCK_EX | LOCK_NB)) { echo "in php\n"; fgets(STDIN); }
"""
FILELOCK = """
import filelock, sys
with filelock.FileLock(sys.argv[1], timeout=0):
    print("in filelock", flush=True)
    sys.stdin.read()
"""
TOOLS = {
    "flock": lambda path: ["flock", "-n", path, "sh", "-c", "echo in flock; cat"],
    "php": lambda path: ["php", "-r", PHP, path],
    "filelock": lambda path: [sys.executable, "-c", FILELOCK, path],
}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_exclusion_goes_both_ways(front, directory, tool):
    path = directory / "job.lock"
    ours = front.hold("job", store=directory)
    assert not Process(tool(path)).entered()
    ours.finish()

    theirs = Process(tool(path))
    assert theirs.entered()
    refused = front.attempt("job", store=directory)
    assert (refused.ran, refused.returncode) == (False, BUSY)
    assert not names_holder(refused.stderr, ours.pid)
    status = front.status("job", store=directory)
    assert (status["status"], status.get("pid")) == ("running", None)
    theirs.finish()
    assert front.runs("job", store=directory)


def test_path_shares_any_file_and_never_writes_it(front, directory):
    path = directory / "old script.pid"
    path.write_text("4242\n")
    holder = front.hold("job", path=path)
    assert not Process(TOOLS["flock"](path)).entered()
    assert not front.runs("another name", path=path)
    assert front.status("job", path=path)["status"] == "running"
    holder.finish()
    assert (path.read_text(), holder.errors) == ("4242\n", "")


def test_path_to_a_lock_file_is_recorded(front, directory):
    assert front.runs("job", path=directory / "legacy.lock")
    status = front.status("job", path=directory / "legacy.lock")
    assert (status["name"], status["status"]) == ("job", "complete")


def test_a_recipe_that_stamps_its_pid_is_named(front, directory):
    recipe = 'exec 9>"$1"; flock -n 9; echo $$ >&9; echo in recipe; read _'
    theirs = Process(["sh", "-c", recipe, "-", directory / "job.lock"])
    assert theirs.entered()
    assert f"pid {theirs.pid}" in front.attempt("job", store=directory).stderr
    assert front.status("job", store=directory)["pid"] == theirs.pid


def test_path_may_name_a_directory(front, directory, scratch):
    holder = front.hold("job", path=directory)
    assert not Process(TOOLS["flock"](directory)).entered()
    assert not front.runs("another name", path=f"{directory}/")
    assert front.status("job", path=directory)["status"] == "running"
    assert (holder.finish(), holder.errors) == (0, "")

    assert Process(TOOLS["flock"](directory)).entered()
    assert not front.runs("job", path=directory)
    assert list(scratch.rglob("*")) == [directory]
