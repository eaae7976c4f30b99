"""What was written against 0.1 works on this version. tests/compat/rust_api.rs is Rust's part."""

# ruff: noqa: F401

import shlex
from pathlib import Path

import pytest

# Importing a scenario has pytest run it here, on 0.1's drivers.
from conformance.test_children import test_a_daemon_adopts_its_parents_lock
from conformance.test_endings import (
    test_a_failure_is_kept_until_a_success,
    test_a_killed_run_is_crashed_and_blocks_nobody,
    test_a_run_is_running_and_then_complete,
    test_exit_inside_the_work,
    test_fail_records_without_raising,
    test_the_work_knows_its_run_number,
    test_work_that_throws_has_failed,
)
from conformance.test_exclusion import (
    test_a_lock_is_not_reentrant,
    test_every_way_of_taking_excludes,
)
from conformance.test_status import test_limits_are_recorded_and_can_be_overridden
from conformance.test_wait import test_a_waiter_gives_up_when_its_time_is_over
from harness import released, stage
from harness.files import record
from harness.fronts import C, joblock
from harness.process import run

EXAMPLES = released.SOURCE / "examples"


@pytest.fixture(params=released.UPGRADED, ids=repr)
def library(request):
    return request.param


@pytest.fixture
def front(library):
    return library


@pytest.fixture
def store(directory):
    return directory


@pytest.fixture
def upgraded(directory):
    """The environment of a host where only the libraries and the command have been replaced."""
    released.build()
    return {
        "JOBLOCK_STORE": directory,
        "LD_LIBRARY_PATH": stage.stage() / "lib",
        "PYTHONPATH": stage.stage() / "site",
        "PATH": f"{stage.command().parent}:/usr/bin:/bin",
    }


def test_the_drivers_really_load_the_new_library(library, directory):
    maps = Path(f"/proc/{library.hold('job', store=directory).pid}/maps").read_text()
    loaded = {line.split()[-1] for line in maps.splitlines() if ".so" in line and "joblock" in line}
    assert [Path(file).relative_to(stage.stage()).parts[0] != "0.1" for file in loaded] == [True]


@pytest.mark.parametrize("compile_c", [released.compile_c, stage.compile_c], ids=["old", "new"])
def test_exhaustive_switches_compile_with_either_header(compile_c, upgraded, scratch):
    program = compile_c(Path(__file__).with_name("switches.c"), scratch / "switches")
    assert run([program], env=upgraded).stdout == "ok busy running ok complete invalid\n"


def test_the_c_api_keeps_the_rules_that_it_had(upgraded, directory, scratch):
    program = released.compile_c(released.SOURCE / "tests/c/api.c", scratch / "api")
    result = run([program, directory], env=upgraded)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_c_example(upgraded, directory, scratch):
    line = [released.compile_c(EXAMPLES / "rotate.c", scratch / "rotate"), scratch / "log"]
    (scratch / "log").write_text("lines")
    assert [run(line, env=upgraded).returncode for _ in range(2)] == [0, 1]
    assert (record(directory, "rotate")["run"], record(directory, "rotate")["failures"]) == (2, 1)


def test_the_php_example(upgraded, directory, scratch):
    line = [*stage.php(), EXAMPLES / "retry_payouts.php", scratch]
    (scratch / "1.json").write_text('{"account": "A-17", "cents": 500}')
    holder = C.hold("retry-payouts", store=directory)
    assert run(line, env=upgraded).stdout == f"still running as pid {holder.pid}\n"
    holder.finish()
    assert run(line, env=upgraded).stdout == "paid 500 to account A-17\n1 payouts retried\n"


def test_the_python_example(upgraded, directory):
    arguments = [directory, "--connect-seconds=0", "--readings=1"]
    result = run([*stage.python(), EXAMPLES / "collector.py", *arguments], env=upgraded)
    assert (result.returncode, record(directory, "collector")["status"]) == (0, "complete")


def test_the_demo(upgraded, scratch):
    racer = released.compile_c(EXAMPLES / "demo/racer.c", scratch / "racer")
    output = run([EXAMPLES / "demo/race.sh", racer, stage.extension()], env=upgraded).stdout
    assert (output.count("runs the job"), output.count("skips")) == (1, 3)


def test_the_crontab_runs_and_mails_nothing(upgraded):
    lines = [line for line in (EXAMPLES / "crontab").open() if "joblock run" in line]
    assert lines
    for line in lines:
        options = shlex.split(line.partition("joblock ")[2].partition(" -- ")[0])
        result = joblock(*options, "--", "echo", "ran", env=upgraded)
        assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")
