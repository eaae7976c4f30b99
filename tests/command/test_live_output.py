"""`joblock log` of a run that has not ended, or never will."""

import pytest

from harness.fronts import SHELL, await_server, joblock
from harness.marks import in_a_directory
from harness.process import until


def log(store, *flags):
    return joblock("log", "job", "--store", store, *flags).stdout


def test_a_running_and_then_a_crashed_runs_output(wrap, store):
    assert wrap("sh", "-c", "echo old; exit 1", options=["--keep-output"]).wait() == 1
    wrapper = wrap("cat", options=["--keep-output"])
    assert wrapper.ask("first") == "first"
    until(lambda: log(store) == "first\n")
    assert wrapper.ask("second") == "second"
    until(lambda: log(store) == "first\nsecond\n")
    assert (log(store, "--run=1"), log(store, "--run=2")) == ("old\n", "first\nsecond\n")

    wrapper.kill()
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "crashed"
    assert log(store) == "first\nsecond\n"
    assert wrap("echo", "new", options=["--keep-output"]).wait() == 0
    assert (log(store), log(store, "--run=2")) == ("new\n", "first\nsecond\n")


def test_an_older_runs_output_is_labelled(wrap, store):
    assert wrap("sh", "-c", "echo old; exit 1", options=["--keep-output"]).wait() == 1
    assert joblock("log", "job", "--store", store).stderr == ""
    assert SHELL.runs("job", store=store)
    result = joblock("log", "job", "--store", store)
    assert (result.stdout, "this is the output of run 1" in result.stderr) == ("old\n", True)


def test_the_ending_replaces_what_was_saved(wrap, store):
    wrapper = wrap("sh", "-c", "echo held back >&2; exec cat", options=["--quiet-success"])
    until(lambda: log(store) == "held back\n")
    assert (wrapper.finish("last"), log(store)) == (0, "held back\nlast\n")


@pytest.mark.slow
@in_a_directory
def test_pruning_in_mid_run_keeps_the_newest_and_the_failures(wrap, store):
    file = store / "job.lock.output"
    for word in "abc":
        script = f"head -c 65536 /dev/zero | tr '\\0' {word}; exit 1"
        wrap("sh", "-c", f"({script}) >&2", options=["--keep-output"]).wait()
    first = file.stat().st_ino
    job = "echo early; read _; head -c 65536 /dev/zero | tr '\\0' d >&2; exec cat"
    wrapper = wrap("sh", "-c", job, options=["--keep-output"])
    until(lambda: log(store) == "early\n")
    wrapper.tell("go on")
    until(lambda: file.stat().st_ino != first)
    assert (log(store), log(store, "--run=1")) == ("d" * 65536, "a" * 65536)
    assert file.read_text().count("\n") == 4
