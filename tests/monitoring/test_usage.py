"""Command lines as people type them: each works, or gets its cure."""

import json
import re
import shlex

import pytest

from harness.fronts import C, joblock

SHELL_CURE = "joblock run NAME -c 'LINE'"


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("job rsync -a /srv /mnt", "joblock run NAME [OPTIONS] -- rsync ..."),
        ("job -w 5 ./backup.sh", "joblock run NAME [OPTIONS] -- ./backup.sh ..."),
        ("job sh -c 'exit 3'", "-- sh ..."),
        ("job 'cd /srv && make'", SHELL_CURE),
        ("-n job -- true", "leave it out, since run waits only if it is given --wait"),
        ("-n /tmp/job.lock true", "joblock flock"),
        ("job --nonblock -- true", "joblock flock"),
        ("-xn job -- true", "joblock flock"),
        ("job -s -- true", "use --shared"),
        ("job --timeout 5 -- true", "use --wait"),
        ("job --time-limt 5 -- true", "--time-limit"),
        ("job -z -- true", "unexpected argument '-z'"),
        ("job http://127.0.0.1/s3cret -- true", "put --ping before it"),
    ],
)
def test_a_mistake_gets_its_cure(ask, directory, line, cure):
    result = ask("run", *shlex.split(line))
    assert (result.returncode, cure in result.stderr) == (125, True), result
    assert "'-- -" not in result.stderr and "s3cret" not in result.stderr
    assert list(directory.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "needs_a_shell"),
    [
        (["cd /srv && make"], True),
        (["echo hello"], True),
        (["true;false"], True),
        (["cd", "/srv"], True),
        (["-c", "true"], True),
        (["LANG=C", "true"], True),
        (["no-such-program"], False),
        (["/no such/program", "--now"], False),
    ],
    ids=str,
)
def test_a_shell_line_given_as_a_program(ask, command, needs_a_shell):
    result = ask("run", "job", "--", *command)
    assert (result.returncode, SHELL_CURE in result.stderr) == (127, needs_a_shell)


def test_a_program_may_have_a_space_in_its_name(ask, scratch):
    (scratch / "my job").symlink_to("/bin/sh")
    result = ask("run", "job", "--", scratch / "my job")
    assert (result.returncode, result.stderr) == (0, "")


def test_kill_after_with_nothing_to_time(ask, on_terminal):
    line = ["run", "job", "--kill-after", "1h"]
    shown = on_terminal(*line, "--", "echo", "ran")
    assert "add --time-limit" in shown and shown.endswith("ran\r\n")
    assert on_terminal(*line, "--time-limit", "1h", "--", "true") == ""
    under_cron = ask(*line, "--", "true")
    assert (under_cron.returncode, under_cron.stderr) == (0, "")


def test_the_last_of_a_repeated_flag_counts(ask, directory):
    C.hold("job", store=directory)
    result = ask("run", "job", "-q", "-q", "-E", "3", "-E", "4", "--", "true")
    assert (result.returncode, result.stderr) == (4, "")
    result = ask("status", "--json", "--json", "--store", "/nowhere", "--store", directory)
    assert json.loads(result.stdout)["status"] == "running"


@pytest.mark.parametrize("name", ["/srv/x.php", "./x.php"])
def test_a_name_that_looks_like_a_file_can_be_monitored(ask, directory, name):
    assert C.runs(name, store=directory)
    assert json.loads(ask("status", "--json", name).stdout)["status"] == "complete"
    assert [ask(verb, name).returncode for verb in ("check", "metrics", "forget")] == [0, 0, 0]
    assert ask("status", "--json").stdout == ""


@pytest.mark.parametrize(
    ("line", "tip"),
    [
        ("run job --quite -- true", "--quiet"),
        ("run job --once_per 1h -- true", "--once-per"),
        ("run job --stale-after 1h -- true", "--stalled-after"),
        ("run job --stalled 1h -- true", "--stalled-after"),
        ("run job --max-time 1h -- true", None),
        ("run job --email me -- true", None),
        ("run job --name x -- true", None),
        ("status --state failed", None),
        ("pause job --until 5", None),
    ],
)
def test_a_tip_is_only_for_a_slip(ask, line, tip):
    said = ask(*line.split()).stderr
    assert set(re.findall(r"--[\w-]+", said)) - {"--help", *line.split()} == {tip} - {None}, said
    assert ("tip:" in said) == bool(tip)


def test_each_commands_help_opens_with_its_line_in_the_list():
    for parent in ([], ["crontab"]):
        listing = joblock(*parent, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        summaries = dict(line.split(maxsplit=1) for line in listing.splitlines())
        summaries.pop("help", None)
        opening = {it: joblock(*parent, it, "--help").stdout.split("\n")[0] for it in summaries}
        assert opening == summaries and len(opening) >= 3
