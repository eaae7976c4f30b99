"""Real C and C++ programs, the C ones under Valgrind."""

import re
from pathlib import Path

import pytest

from harness import stage
from harness.files import record
from harness.fronts import BUSY, C, await_server
from harness.process import run

HERE = Path(__file__).parent
VALGRIND = ["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=99"]


def test_the_api_keeps_its_rules(directory, scratch):
    result = run([*VALGRIND, stage.compile_c(HERE / "api.c", scratch / "api"), directory])
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("order", ["again", "fork-leave", "adopt"])
def test_each_way_of_locking_is_clean(directory, how, order):
    holder = C.hold("job", how=how, store=directory, prefix=VALGRIND)
    is_ours_for_life = "true" if how == "single_instance" else "false"
    assert holder.ask(order) == ("0" if order == "fork-leave" else is_ours_for_life)
    assert (holder.finish(), holder.errors) == (0, "")
    assert (record(directory)["status"], record(directory)["run"]) == ("complete", 1)


def test_waiting_in_vain_is_clean(directory):
    C.hold("job", store=directory)
    assert C.attempt("job", store=directory, wait=0.2, prefix=VALGRIND).returncode == BUSY


def test_a_cpp_exception_goes_on_unchanged(directory, scratch):
    program = stage.compile_c(HERE / "throw.cpp", scratch / "throw")
    assert run([program], env={"JOBLOCK_STORE": directory}).returncode == 42
    assert "exception" in record(directory)["error"]


def test_exit_from_a_signal_handler_does_not_hang(directory, scratch):
    program = stage.compile_c(HERE / "handler.c", scratch / "handler")
    for number in range(1, 21):
        result = run([program], env={"JOBLOCK_STORE": directory})
        assert (result.returncode, result.stderr) == (0, "")
        # A call that was interrupted may leave the ending unwritten, but never the record damaged.
        status = C.status("job", store=directory)
        assert (status["run"], status["status"]) in [(number, "failed"), (number, "crashed")]


def test_the_library_exports_exactly_the_header():
    listing = run(["nm", "-D", "--defined-only", stage.DIST / "lib/libjoblock.so"]).stdout
    header = (stage.ROOT / "include/joblock.h").read_text()
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", header, flags=re.S)
    declared = set(re.findall(r"\b(joblock_\w+)\(", code))
    assert "joblock_with_lock" in declared
    assert {line.split()[-1] for line in listing.splitlines()} == declared


def test_exit_completes_only_work_that_was_seen_to_end(store, scratch):
    program = stage.compile_c(HERE / "exits.c", scratch / "exits")
    for owner, ending in [
        ("other-threads-call", "crashed"),
        ("own-call", "complete"),
        ("other-threads-handle", "crashed"),
        ("single-instance", "complete"),
        ("handle-passed-on", "crashed"),
    ]:
        result = run([program, owner], env={"JOBLOCK_STORE": store})
        assert (result.returncode, result.stderr) == (0, ""), owner
        await_server(store)
        assert C.status("job", store=store)["status"] == ending, owner


def test_a_signal_handler_may_fork(directory, scratch):
    program = stage.compile_c(HERE / "forks.c", scratch / "forks")
    result = run([program, "handler"], env={"JOBLOCK_STORE": directory})
    assert (result.returncode, result.stderr) == (0, "")
    assert (record(directory)["status"], record(directory)["failures"]) == ("complete", 0)


def test_a_child_can_lock_whatever_other_threads_were_doing(store, scratch):
    program = stage.compile_c(HERE / "forks.c", scratch / "forks")
    result = run([program, "threads"], env={"JOBLOCK_STORE": store})
    assert (result.returncode, result.stderr) == (0, "")
    child = C.status("child", store=store)
    assert (child["status"], child["run"]) == ("complete", 25)
    await_server(store)
    assert C.status("job", store=store)["status"] == "crashed"
