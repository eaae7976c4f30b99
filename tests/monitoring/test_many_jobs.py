"""Many jobs at once: `--match`, `--except`, a whole history, and a narrow screen."""

import json
import re
import unicodedata

import pytest

from harness import estate
from harness.clock import at
from harness.files import ago, plant
from harness.fronts import SHELL, C, joblock

NAMES = ["db-backup", "db/vacuum", "mail", "db-" + "é" * 200]


def listed(store, *line):
    result = joblock(*line, "--json", "--store", store)
    assert result.returncode == 0, result
    return [json.loads(line)["name"] for line in result.stdout.splitlines()]


def width(line):
    plain = re.sub(r"\x1b\[\d*m", "", line)
    return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in plain)


@pytest.fixture
def ask_store(store):
    """Runs the command on a store in which each of NAMES has run once, in that order."""
    for name in NAMES:
        assert SHELL.runs(name, store=store)
    return lambda *line: joblock(*line, "--store", store)


def test_the_history_of_every_job(ask_store, store):
    SHELL.hold("mail", store=store).finish("exit 1")
    C.hold("db-backup", store=store)
    assert listed(store, "history") == ["mail", *reversed(NAMES)]
    assert listed(store, "history", "-n", "2") == ["mail", NAMES[-1]]
    assert listed(store, "history", "--failed", "--since", "1h") == ["mail"]
    assert listed(store, "history", "db-backup", "mail") == ["mail", "mail", "db-backup"]
    heading, first, *_, summary = ask_store("history").stdout.splitlines()
    assert heading.split()[:3] == ["JOB", "RUN", "STATE"]
    assert first.split()[:3] == ["mail", "2", "failed"]
    assert summary == "5 runs of 4 jobs: 1 failed or crashed, 0 ticks missed"


def test_local_times_missed_ticks_and_since(directory):
    def ask(time, *line):
        env = at(f"2026-07-01T{time}", TZ="Europe/Berlin", JOBLOCK_STORE=directory)
        return joblock(*line, env=env).stdout.splitlines()

    for time in ("01:00:00", "04:00:00"):
        ask(time, "run", "job", "--schedule", "@hourly", "--", "true")
    heading, *rows, _ = ask("05:30:00", "history", "job")
    assert "STARTED (Europe/Berlin)" in heading
    assert [re.search(r"(\w+) +2026-07-01 (\d\d:\d\d)", row).groups() for row in rows] == [
        ("missed", "07:00"),
        ("complete", "06:00"),
        ("missed", "04:00"),
        ("complete", "03:00"),
    ]
    assert rows[2].endswith("2 ticks had no run")
    missed, run = map(json.loads, ask("05:30:00", "history", "--json", "--since", "06:00")[:2])
    due = "2026-07-01T05:00:00.000Z"
    assert missed == {"name": "job", "status": "missed", "due": due, "ticks": 1, "paused": False}
    assert run["started"].startswith("2026-07-01T04:00")
    for since, count in [("1h", 1), ("05:30", 3), ("08:00", 4), ("2026-07-01T03:30Z", 3)]:
        assert len(ask("05:30:00", "history", "job", "--json", "--since", since)) == count, since
    assert re.search(r"missed .* in (29m 5\ds|30m 0s) .* was due 30m", ask("05:30:00", "status")[1])


@pytest.mark.parametrize("verb", ["history", "report"])
@pytest.mark.parametrize(
    ("flags", "zone", "cause"),
    [
        (["--since", "last night"], "UTC", "like 90m"),
        (["--since", "2999-01-01"], "UTC", "in the future"),
        (["--match", "db-["], "UTC", "a [ has no ]"),
        (["--match", "one", "two"], "UTC", "cannot be used with"),
        ([], "Mars/Olympus", "time zone"),
    ],
)
def test_bad_input_is_named(directory, verb, flags, zone, cause):
    assert C.runs("job", store=directory)
    result = joblock(verb, *flags, "--store", directory, env={"TZ": zone})
    assert (result.returncode, result.stdout, cause in result.stderr) == (125, "", True)


def test_looking_at_the_jobs_that_match(ask_store, store):
    for verb in ("status", "history"):
        assert set(listed(store, verb, "--match", "db*")) == set(NAMES) - {"mail"}
        both = listed(store, verb, "--match", "m?i[k-m]", "--match", "**vacuum")
        assert sorted(both) == ["db/vacuum", "mail"]
        assert 'matches "db"' in ask_store(verb, "--match", "db").stderr
    page = ask_store("report", "--match", "db*é").stdout
    assert "No trouble in 1 job" in page and ": 1 run." in page


def test_pausing_the_jobs_that_match(ask_store, store):
    assert len(ask_store("pause", "--match", "db*").stdout.splitlines()) == 3
    assert [name for name in NAMES if SHELL.runs(name, store=store)] == ["mail"]
    assert ask_store("resume", "--match", "db-*").returncode == 0
    assert [name for name in NAMES if not SHELL.runs(name, store=store)] == ["db/vacuum"]
    result = ask_store("pause", "--match", "typo*")
    assert (result.returncode, 'matches "typo*"' in result.stderr) == (125, True)
    assert SHELL.runs("mail", store=store)


def test_forgetting_the_jobs_that_match(ask_store, store):
    C.hold("db-backup", store=store)
    result = ask_store("forget", "--match", "db*")
    assert (result.returncode, "not forgotten" in result.stderr) == (125, True)
    cleared = [line.split(" in ")[0] for line in result.stdout.splitlines()]
    assert cleared == [NAMES[3], "db/vacuum"]
    assert ask_store("forget", "--match", "typo*").stdout == ""
    assert listed(store, "status") == ["db-backup", "mail"]


def test_a_pause_of_all_but_some(store, front):
    holders = [SHELL.hold("mail", store=store, slots=2) for _ in range(2)]
    line = ["pause", "--all", "--except", "mail", "--except", "new", "--wait", "1m"]
    result = joblock(*line, "--store", store)
    assert (result.returncode, "still running" in result.stderr) == (0, False)
    assert result.stdout.startswith("every job but mail, new in ")
    assert 'there is no job "new"' in result.stderr
    assert "paused" not in SHELL.status("mail#2", store=store)

    assert holders[1].finish() == 0
    assert front.runs("mail", store=store, slots=2)
    assert [front.runs(name, store=store) for name in ("new", "other")] == [True, False]
    joblock("pause", "--all", "--store", store)
    assert not front.runs("new", store=store)


def test_an_exception_keeps_its_own_pause_and_has_limits(ask, directory):
    ask("pause", "mail")
    assert ask("pause", "--all", "--except", "mail").returncode == 0
    assert not C.runs("mail", store=directory)
    assert ask("pause", "job", "--except", "mail").returncode == 125
    many = [f"--except=job-{number}" for number in range(300)]
    assert "too many exceptions" in ask("pause", "--all", *many).stderr


def test_status_puts_trouble_first_with_one_word_for_each_state(ask, directory):
    plant(directory, "a", "complete")
    plant(directory, "z", "failed", failures=1, error="disk offline", first_started=ago(days=1))
    C.hold("z", store=directory, stalled_after=0, overdue_after=1)
    _, trouble, fine, *_ = ask("status").stdout.splitlines()
    assert trouble.split()[:2] == ["z", "stalled"] and fine.split()[:2] == ["a", "complete"]
    assert trouble.endswith("  also failed, overdue; disk offline")
    assert listed(directory, "status") == ["a", "z"]


@pytest.mark.parametrize("columns", [50, 80, 120])
@pytest.mark.parametrize("line", ["status", "history --since 3h"])
def test_tables_fit_the_terminal(on_terminal, ask, directory, line, columns):
    estate.fill(directory)
    times = {"started": ago(hours=1), "finished": ago(hours=1), "host": "h" * 70}
    plant(directory, "日本語" * 7, "failed", failures=1, error="disk offline " * 20, **times)
    ask("pause", "--all")
    shown = on_terminal(*line.split(), columns=columns, env={"TERM": "xterm"})
    assert max(map(width, shown.splitlines())) <= columns
    assert all(text in shown for text in ("日本語" * 7, "import-orders", "disk offline"))
