"""`joblock run -c`, `JOBLOCK_OPTIONS` and `--ignore-pause`."""

import json

import pytest

from harness import stage
from harness.fronts import SHELL, C
from harness.process import run


@pytest.fixture
def joblock(directory):
    def call(*words, **variables):
        environment = {"JOBLOCK_STORE": directory, "SHELL": "/bin/sh", **variables}
        return run([stage.command(), *words], env=environment)

    return call


def test_all_of_a_line_is_inside_the_lock(joblock, directory, scratch):
    line = f"cd {scratch} && echo ran > out"
    holder = C.hold("job", store=directory)
    assert joblock("run", "job", "-c", line).returncode == 0
    assert not (scratch / "out").exists()
    holder.finish()
    assert joblock("run", "job", "-c", line).returncode == 0
    assert (scratch / "out").read_text() == "ran\n"


@pytest.mark.parametrize("shell", ["/bin/dash", "/bin/bash", ""])
def test_a_failure_early_in_a_pipe_fails_the_run(joblock, directory, shell):
    assert joblock("run", "job", "-c", "(exit 3) | cat", SHELL=shell).returncode == 3
    assert SHELL.status("job", store=directory)["status"] == "failed"


@pytest.mark.parametrize(
    ("shell", "used"), [("/bin/bash", "/bin/bash"), ("", "/bin/sh"), ("/sbin/nologin", "/bin/sh")]
)
def test_the_shell_is_the_one_in_the_environment(joblock, shell, used):
    line = "false || echo $0 'a|b'"
    assert joblock("run", "job", "-c", line, SHELL=shell).stdout == f"{used} a|b\n"


def test_a_pipe_does_not_change_what_the_words_mean(joblock):
    line = r"echo 'a\tb' {c,d}"
    results = [joblock("run", "job", "-c", it, SHELL="/bin/dash") for it in (line, line + "|cat")]
    assert [result.stdout for result in results] == ["a\tb {c,d}\n"] * 2


@pytest.mark.parametrize("words", [["-c", "true", "--", "true"], ["-c", " "], []])
def test_there_is_exactly_one_command(joblock, words):
    assert joblock("run", "job", *words).returncode == 125


def test_the_lines_own_flags_win_over_the_variable(joblock):
    options = "-qkE 9 --ok-exit 3 --schedule '0 1 * * *'\r"
    assert joblock("run", "job", "-c", "exit 3", JOBLOCK_OPTIONS=options).returncode == 0
    own = ["--ok-exit=4", "--schedule=@daily"]
    assert joblock("run", "job", *own, "-c", "exit 3", JOBLOCK_OPTIONS=options).returncode == 3
    assert json.loads(joblock("status", "job", "--json").stdout)["schedule"] == ["@daily"]


def test_neither_the_job_nor_a_hook_inherits_the_variable(joblock, scratch):
    options = f"--on-alert 'env > {scratch}/hook'"
    result = joblock("run", "job", "--failures=1", "-c", "env; false", JOBLOCK_OPTIONS=options)
    for shown in (result.stdout, (scratch / "hook").read_text()):
        assert "JOBLOCK_NAME" in shown and "JOBLOCK_OPTIONS" not in shown


@pytest.mark.parametrize(
    "options", ["--nope", "s3cret", "--wait", "--wait soon", "'-q", "-c true", "-- true"]
)
def test_a_mistake_in_the_variable_is_blamed_on_it(joblock, options):
    result = joblock("run", "job", "--", "echo", "ran", JOBLOCK_OPTIONS=options)
    assert (result.returncode, result.stdout) == (125, "")
    assert "JOBLOCK_OPTIONS" in result.stderr and "s3cret" not in result.stderr


@pytest.mark.parametrize("paused", ["job", "--all"])
def test_ignoring_a_pause_leaves_it_and_the_lock_in_force(joblock, store, paused):
    def attempt(*flags):
        return joblock("run", "job", "-E9", *flags, "--", "true", JOBLOCK_STORE=store)

    assert joblock("run", "other", "--", "true", JOBLOCK_STORE=store).returncode == 0
    assert joblock("pause", paused, JOBLOCK_STORE=store).returncode == 0
    assert attempt("--ignore-pause").returncode == 0
    assert attempt().returncode == 9
    inner = f"{stage.command()} run job -E9 --ignore-pause -- true"
    line = f"env -u JOBLOCK_HELD {inner}"
    beside = joblock("run", "job", "--ignore-pause", "-c", line, JOBLOCK_STORE=store)
    assert beside.returncode != 0 and "paused" not in beside.stderr
