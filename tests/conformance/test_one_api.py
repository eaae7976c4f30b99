"""Every library has the same calls."""

import json

import pytest

from harness.fronts import BUSY, ERROR, SHELL, C, joblock


def call(library, how, name="-", **options):
    result = library.attempt(name, how=how, **options)
    assert result.returncode == 0, result
    return result.stdout


def test_the_version_is_the_commands(library):
    assert call(library, "version").strip() == joblock("--version").stdout.split()[-1]


def test_a_status_as_json_is_what_the_command_prints(library, directory):
    C.hold("job", store=directory, stalled_after=1.5).finish("exit 4")
    printed = joblock("status", "job", "--json", "--store", directory).stdout
    assert json.loads(call(library, "status", "job", store=directory)) == json.loads(printed)


def test_pausing_and_resuming_every_job(library, directory):
    holder = C.hold("running", store=directory)
    assert (
        json.loads(call(library, "pause_all", store=directory, reason="deploy"))["pid"]
        == holder.pid
    )
    assert SHELL.status("new", store=directory)["pause_reason"] == "deploy"
    assert [call(library, "resume_all", store=directory) for _ in "12"] == ["true\n", "false\n"]
    assert C.runs("new", store=directory)


def test_a_pause_covers_a_job_that_another_host_has_declared(library, directory):
    joblock("declare", "job@web2", "--schedule", "@daily", "--store", directory)
    call(library, "pause", "job", store=directory)
    assert not C.runs("job@web2", store=directory)
    assert call(library, "resume", "job", store=directory) == "true\n"
    assert C.runs("job@web2", store=directory)


def test_forgetting_a_job_that_is_not_running(library, directory):
    holder = C.hold("job", store=directory)
    refused = library.attempt("job", how="forget", store=directory)
    assert refused.returncode in (BUSY, ERROR) and "already running" in refused.stderr
    holder.finish()
    answers = [call(library, "forget", "job", store=directory) for _ in "12"]
    assert (answers, SHELL.statuses(store=directory)) == (["true\n", "false\n"], [])


def test_the_kept_output(library, directory):
    assert call(library, "output", "job", store=directory) == "none"
    for script in (r"printf 'a\0b'; exit 1", "printf second"):
        joblock("run", "job", "--store", directory, "--keep-output", "--", "sh", "-c", script)
    assert call(library, "output", "job", store=directory) == "second"
    assert call(library, "output", "job", store=directory, run=1) == "a\0b"


@pytest.mark.parametrize(
    ("options", "kind"), [({"slots": 0}, "invalid"), ({"store": "/dev/null/store"}, "store")]
)
def test_a_bad_argument_and_a_broken_store_are_different_errors(library, directory, options, kind):
    result = library.attempt("job", **{"store": directory, **options})
    assert (result.returncode, result.stderr.splitlines()[-1]) == (ERROR, f"error: {kind}")
