"""`rm job.lock` lets no second holder in."""

import shutil

import pytest

from harness.files import record
from harness.fronts import ERROR, FRONTS, SHELL
from harness.overlap import Log


def replace(file):
    file.with_suffix(".new").touch()
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize(
    "remove",
    [lambda file: file.unlink(), replace, lambda file: file.rename(file.with_suffix(".old"))],
    ids=["deleted", "replaced", "renamed"],
)
def test_the_holder_outlives_its_file(front, directory, remove):
    holder = front.hold("job", store=directory)
    remove(directory / "job.lock")
    assert front.status("job", store=directory)["status"] == "running"
    assert not any(other.runs("job", store=directory) for other in FRONTS)

    assert holder.finish() == 0
    assert holder.errors.count("was deleted or replaced") == 1
    assert (record(directory)["status"], record(directory)["pid"]) == ("complete", holder.pid)
    assert front.runs("job", store=directory)


def test_a_single_instance_outlives_its_file(library, directory):
    holder = library.hold("job", how="single_instance", store=directory)
    (directory / "job.lock").unlink()
    assert not SHELL.runs("job", store=directory)
    assert holder.finish() == 0
    assert record(directory)["status"] == "complete"


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_a_waiter_outwaits_a_holder_without_a_file(front, directory, end):
    holder = SHELL.hold("job", store=directory)
    (directory / "job.lock").unlink()
    waiter = front.start("job", store=directory, wait=60)
    assert not front.runs("job", store=directory, wait=0.1)
    getattr(holder, end)()
    assert waiter.entered()


def test_a_holder_knows_that_its_directory_is_gone(library, directory):
    holder = library.hold("job", how="handle", store=directory)
    (directory / "job.lock").unlink()
    assert holder.ask("held") == "true"
    shutil.rmtree(directory)
    assert holder.ask("held") == "false"
    assert (holder.finish(), "was deleted" in holder.errors) == (ERROR, True)


@pytest.mark.slow
def test_deleting_in_a_loop_against_many_contenders(directory, scratch):
    log = Log(scratch / "log")
    options = {"how": "cycles", "count": 10**9, "log": log.path, "store": directory, "wait": 1}
    contenders = [front.start("job", **options) for front in FRONTS * 3]
    deletions = 0
    while deletions < 1500 or log.read().entries < 3000:
        try:
            (directory / "job.lock").unlink()
            deletions += 1
        except FileNotFoundError:
            assert [contender.popen.poll() for contender in contenders] == [None] * len(contenders)
    assert log.read().overlaps == 0
