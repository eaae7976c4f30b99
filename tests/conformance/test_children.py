"""Forks, spawned programs and daemons."""

import pytest

from harness.clock import at
from harness.files import record
from harness.fronts import NODE, PHP, SHELL, C, await_server, names_holder
from harness.marks import without_node
from harness.process import is_alive, until


@pytest.mark.every_language(how="with_lock")
@without_node
def test_a_child_that_leaves_the_work_changes_nothing(library, how, store):
    holder = library.hold("job", how=how, store=store)
    before = SHELL.status("job", store=store)
    assert holder.ask("fork-leave") == "0"
    assert SHELL.status("job", store=store) == before
    assert not SHELL.runs("job", store=store)

    assert holder.finish() == 0
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "complete"
    assert holder.errors == ""


@pytest.mark.parametrize("child", ["fork-stay", "spawn"])
@pytest.mark.parametrize("how", ["with_lock", "handle"])
def test_a_child_does_not_keep_a_killed_holders_lock(library, how, store, child):
    if library is NODE and child == "fork-stay":
        pytest.skip("Node has no bare fork")
    holder = library.hold("job", how=how, store=store)
    survivor = int(holder.ask(child))
    holder.kill_alone()
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "crashed"
    assert SHELL.runs("job", store=store)
    assert is_alive(survivor)


def test_a_spawned_program_does_not_keep_a_single_instance(library, store):
    holder = library.hold("job", how="single_instance", store=store)
    survivor = int(holder.ask("spawn"))
    assert holder.finish() == 0
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "complete"
    assert is_alive(survivor)


@pytest.mark.parametrize("child", ["fork-stay", "spawn"])
def test_stragglers_do_not_keep_the_commands_lock(store, child):
    wrapper = SHELL.hold("job", store=store)
    straggler = int(wrapper.ask(child))
    assert wrapper.finish() == 0
    assert SHELL.runs("job", store=store)
    assert is_alive(straggler)


def test_the_job_keeps_the_lock_of_a_killed_wrapper(directory):
    wrapper = SHELL.hold("job", store=directory)
    wrapper.kill_alone()
    assert not SHELL.runs("job", store=directory)
    assert SHELL.status("job", store=directory)["status"] == "running"

    wrapper.popen.stdin.close()
    until(lambda: SHELL.status("job", store=directory)["status"] == "crashed")
    assert SHELL.runs("job", store=directory)


def daemonise(library, directory):
    """A driver whose first process has exited, and the pid of the one that lives on."""
    holder = library.hold("job", how="single_instance", store=directory)
    daemon = int(holder.ask("daemonise"))
    assert holder.wait() == 0
    return holder, daemon


def assert_ends_complete(holder, daemon, directory):
    holder.finish()
    until(lambda: not is_alive(daemon))
    assert (record(directory)["status"], record(directory)["pid"]) == ("complete", daemon)


@without_node
def test_a_daemon_adopts_its_parents_lock(library, directory):
    holder, daemon = daemonise(library, directory)
    assert record(directory)["status"] == "running"
    assert not SHELL.runs("job", store=directory)
    assert holder.ask("again") == "false"

    assert holder.ask("adopt") == "true"
    assert holder.ask("again") == "true"
    assert names_holder(SHELL.attempt("job", store=directory).stderr, daemon)
    assert_ends_complete(holder, daemon, directory)
    assert record(directory)["run"] == 1


@without_node
def test_there_is_nothing_to_adopt_from_with_lock(library, store):
    assert library.hold("job", store=store).ask("adopt") == "false"


@pytest.fixture
def bystander(library, scratch):
    """A file that takes over the numbers of closed descriptors, and must come to no harm."""
    if library is PHP:
        pytest.skip("PHP cannot close a descriptor that it did not open")
    file = scratch / "bystander"
    file.touch()
    yield file
    assert file.read_bytes() == b""


@without_node
def test_adopt_retakes_a_lock_whose_descriptors_were_closed(library, directory, bystander):
    holder, daemon = daemonise(library, directory)
    assert holder.ask(f"reuse {bystander}") == "true"
    assert (holder.ask("adopt"), holder.ask("reused")) == ("true", "true")
    assert not SHELL.runs("job", store=directory)
    assert [record(directory)[key] for key in ("pid", "run", "failures")] == [daemon, 1, 0]
    assert_ends_complete(holder, daemon, directory)


@without_node
def test_a_daemon_that_adopt_gives_a_new_run_is_never_stalled(library, directory, bystander):
    holder, daemon = daemonise(library, directory)
    assert holder.ask(f"reuse {bystander}") == "true"
    assert C.runs("job", store=directory, wait=60)
    assert (holder.ask("adopt"), record(directory)["run"]) == ("true", 3)
    assert not C.runs("job", store=directory)
    much_later = {"env": at("2100-01-01T00:00")}
    assert SHELL.status("job", store=directory, spawn=much_later)["alerts"] == []
    assert_ends_complete(holder, daemon, directory)


@without_node
def test_adopt_gives_way_to_a_quicker_process(library, directory, bystander):
    holder, daemon = daemonise(library, directory)
    assert holder.ask(f"reuse {bystander}") == "true"
    rival = C.hold("job", store=directory, wait=60)
    assert (holder.ask("adopt"), holder.ask("reused")) == ("false", "true")
    holder.finish()
    until(lambda: not is_alive(daemon))
    assert (record(directory)["status"], record(directory)["pid"]) == ("running", rival.pid)


@without_node
def test_closing_a_locks_descriptors_is_noticed(library, directory, bystander):
    holder = library.hold("job", how="handle", store=directory)
    assert holder.ask(f"reuse {bystander}") == "true"
    assert (holder.ask("held"), holder.ask("reused")) == ("false", "true")
    assert holder.finish() == 125
    assert "lost the lock" in holder.errors
