"""The database stores, from Windows programs to servers on this host."""

import pytest

from conformance.test_endings import test_a_killed_run_is_crashed_and_blocks_nobody  # noqa: F401
from conformance.test_exclusion import test_every_way_of_taking_excludes  # noqa: F401
from harness.fronts import ERROR, PYTHON, SHELL


@pytest.fixture(params=["mariadb", "postgres"])
def database(request, new_database):
    return new_database(request.param)


@pytest.fixture
def store(database):
    return database.url()


def test_a_single_instance_is_recorded_while_its_connection_lives(library, store):
    holder = library.hold("job", how="single_instance", store=store)
    assert (holder.finish(), holder.errors) == (0, "")
    assert SHELL.status("job", store=store)["status"] == "complete"


def test_an_uncaught_exception_is_a_failure(store):
    PYTHON.hold("job", how="single_instance", store=store).finish("throw offline")
    status = SHELL.status("job", store=store)
    assert (status["status"], status["error"]) == ("failed", "RuntimeError: offline")


def test_the_command_ends_a_job_that_lost_its_lock(database, store):
    run = SHELL.hold("job", store=store)
    database.kill_sessions()
    assert (run.hear(), run.wait()) == (None, ERROR)
    assert "its lock was lost" in run.errors
