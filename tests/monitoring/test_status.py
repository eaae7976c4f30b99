"""`joblock status` and `joblock forget`."""

import json
import os
import re
import socket
import unicodedata

import pytest

from harness import stage
from harness.files import ago, plant
from harness.fronts import SHELL, C, joblock
from harness.process import Process, until
from harness.system import NOBODY, as_user


def cells(line):
    return re.split(r" {2,}", line)


def table_in(result):
    return result.stdout.split("\n\n")[0].splitlines()


def test_the_table(ask, fleet, directory):
    *lines, gap, last = ask("status").stdout.splitlines()
    assert (gap, last) == ("", f"store: {directory}")
    assert lines[0].split() == (
        "NAME STATE HOLDER STARTED DURATION LAST SUCCESS FAILING SINCE HOST DETAIL".split()
    )
    assert [cells(line) for line in lines[1:4]] == [
        ["backup", "failed", "-", "5h 10m ago", "10m 0s", "-", "5h 10m ago", "-", "disk offline"],
        ["import", "crashed", "-", "3h 0m ago", "-", "-", "3h 0m ago", "-"],
        ["report", "overdue", "-", "5h 10m ago", "10m 0s", "2d 0h ago", "-", "-"],
    ]
    assert re.match(r"sync +stalled +\d+@\S+ ", lines[4])
    before_state = [re.match(r"\S+ +", line)[0] for line in lines]
    width = lambda text: sum(1 + (unicodedata.east_asian_width(c) == "W") for c in text)  # noqa: E731
    assert set(map(width, before_state)) == {8}


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(on_terminal, fleet, environment, coloured):
    output = on_terminal("status", env={"TERM": "xterm", "NO_COLOR": "", **environment})
    assert "backup" in output
    assert ("\x1b[31mfailed\x1b[0m" in output, "\x1b" in output) == (coloured, coloured)


@pytest.mark.parametrize("form", [["status"], ["status", "--json"], ["metrics"]], ids=" ".join)
def test_a_closed_pipe_is_quiet(directory, form):
    for number in range(3000):
        plant(directory, f"job{number}", "complete")
    reporter = Process([stage.command(), *form, "--store", directory])
    assert reporter.hear()
    reporter.popen.stdout.close()
    assert (reporter.wait(), reporter.errors) == (0, "")


def test_users_text_stays_text(ask, hostile):
    line, table = ask("status", "--json").stdout, ask("status").stdout
    assert (json.loads(line)["name"], json.loads(line)["error"]) == hostile
    assert line[:-1].isprintable()
    assert [row.isprintable() for row in table.split("\n")] == [True] * 5
    assert r"one|two\nthree" in table


@pytest.mark.parametrize("line", ["status", "status --json", "check", "metrics"])
def test_nothing_invisible_is_printed(ask, directory, line):
    text = "a\u00ad\u061c\u200b\u200e\u2060\u2066\ufeff\U000e0041\x7f\x85b"
    plant(directory, "a\u200bb", "failed", failures=1, error=text, host=text)
    ask("pause", "--all", "--reason", text)
    output = ask(*line.split()).stdout
    assert "200b" in output and output.replace("\n", "").isprintable()


ODD = [
    {"run": -1},
    {"run": 2**64 - 1, "failures": 2**64 - 1, "status": "running"},
    {"pid": "me", "error": 5},
    {"started": "-009999-01-02T01:59:59Z", "finished": "9999-12-30T22:00:00Z"},
    {"started": "yesterday"},
    {"stalled_after": 1e300, "overdue_after": -1},
    {"name": "x" * 3000, "host": "h" * 500},
    {"name": "", "status": "paused"},
    {"name": "\ud800"},
    {"name": "good"},
    {"joblock": 99},
]


def test_an_odd_record_spoils_only_itself(ask, directory):
    plant(directory, "good", "complete", run=7)
    for number, odd in enumerate(ODD):
        fields = {"joblock": 1, "name": f"odd{number}", "status": "failed", "failures": 1, **odd}
        (directory / f"odd{number}.lock").write_text(json.dumps(fields, separators=(",", ":")))
    *_, row = (line for line in ask("status").stdout.splitlines() if line.startswith("good "))
    assert cells(row)[:2] == ["good", "complete"] and len(row) < 250
    assert 7 in [
        json.loads(line).get("run") for line in ask("status", "--json").stdout.splitlines()
    ]
    assert 'joblock_runs_total{name="good"} 7\n' in ask("metrics").stdout
    first = ask("check").stdout.splitlines()[0]
    assert first.startswith("JOBLOCK CRITICAL") and len(first) < 1024


@pytest.mark.parametrize("change", ["started = 'infinity'", "run = -1", "status = 'odd'"])
def test_an_odd_row_spoils_only_itself(new_database, change):
    database = new_database("postgres")
    assert all(C.runs(name, store=database.url()) for name in ("good", "odd"))
    database.sql(f"update joblock_runs set {change} where name = 'odd'")
    table = joblock("status", "--store", database.url()).stdout
    assert ["good", "complete"] in [cells(line)[:2] for line in table.splitlines()]


def test_since_when_where_and_how_many_skips(store):
    C.hold("job", store=store).finish("exit 1")
    first = SHELL.status("job", store=store)["started"]
    holder = C.hold("job", store=store)
    assert [SHELL.runs("job", store=store) for _ in range(3)] == [False] * 3
    holder.finish("exit 1")
    assert SHELL.status("job", store=store)["failing_since"] == first
    row = dict(zip(*map(cells, table_in(joblock("status", "--store", store)))))
    assert (row["SKIPPED"], row["HOST"]) == ("3", socket.gethostname())
    assert row["FAILING SINCE"].endswith(" ago")
    assert 'joblock_skipped_total{name="job"} 3\n' in joblock("metrics", "--store", store).stdout


def test_only_the_jobs_with_alerts(ask, fleet):
    names = ["backup", "import", "report", "sync"]
    assert [line.split()[0] for line in table_in(ask("status", "--alerts"))[1:]] == names
    lines = ask("status", "--alerts", "--json").stdout.splitlines()
    assert [json.loads(line)["name"] for line in lines] == names
    quiet = ask("status", "--alerts", "日本語")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")


@pytest.mark.parametrize(("verb", "code"), [("status", 0), ("check", 3)])
def test_an_unknown_name_gets_the_store_and_the_nearest_name(store, verb, code):
    assert C.runs("backup", store=store)
    result = joblock(verb, "bakup", "backup", "zzz", "--store", store)
    assert (result.returncode, "never" in result.stdout) == (code, True)
    near, far = result.stderr.splitlines()
    assert near.startswith('joblock: there is no job "bakup" in ')
    assert near.endswith(f'{str(store).rsplit("/", 1)[1]}; did you mean "backup"?')
    assert '"zzz"' in far and "did you mean" not in far


def test_finding_nothing_it_says_which_store_it_read(ask, directory):
    empty, missing = ask("status"), ask("status", "--store", directory / "typo")
    assert (empty.returncode, empty.stderr) == (0, f"joblock: there are no jobs in {directory}\n")
    assert missing.stderr == f"joblock: the store {directory}/typo does not exist\n"


def test_a_named_file_that_is_no_record_is_reported(ask, directory):
    (directory / "job.lock").write_text("state: failed\n")
    assert f"{directory}/job.lock" in ask("status", "job").stderr


def test_after_a_killed_wrapper_the_holder_is_the_job(ask, directory):
    wrapper = SHELL.hold("job", store=directory)
    job = until(lambda: SHELL.status("job", store=directory).get("job_pid"))
    wrapper.kill_alone()
    assert cells(ask("status").stdout.splitlines()[1])[2] == f"{job}@{socket.gethostname()}"


def test_a_name_covers_its_slots(store):
    holders = [SHELL.hold("job", store=store, slots=3) for _ in range(2)]
    assert holders[0].finish() == 0
    _, *rows = table_in(joblock("status", "job", "--store", store))
    assert [cells(row)[:2] for row in rows] == [["job", "complete"], ["job#2", "running"]]


def test_a_clock_that_stepped_back(ask, directory):
    times = {"started": ago(hours=-2), "finished": ago(hours=-1), "last_success": ago(hours=-1)}
    plant(directory, "job", "complete", overdue_after=60, **times)
    row = cells(ask("status").stdout.splitlines()[1])
    assert row == ["job", "complete", "-", "0ms ago", "0ms", "0ms ago"]
    assert 'joblock_last_duration_seconds{name="job"} 0\n' in ask("metrics").stdout


def test_other_programs_files_are_not_jobs(directory):
    plant(directory, "job", "complete")
    (directory / "yarn.lock").write_text("# yarn lockfile v1\n")
    (directory / "empty.lock").touch()
    (directory / "server.pid").write_text("4242\n")
    (directory / "mkdir.lock").mkdir()
    (directory / "link.lock").symlink_to("job.lock")
    os.mkfifo(directory / "fifo.lock")
    assert [status["name"] for status in SHELL.statuses(store=directory)] == ["job"]


@pytest.mark.root
def test_a_file_that_may_not_be_read_is_reported(ask, directory):
    for name in ("open", "secret"):
        plant(directory, name, "complete")
    (directory / "secret.lock").chmod(0o600)
    result = ask("status", **as_user(NOBODY))
    assert (result.returncode, cells(result.stdout.splitlines()[1])[0]) == (125, "open")
    assert "secret.lock: Permission denied" in result.stderr


STAMPS = [
    ("4242", {"status": "never"}, {"pid": 4242}),
    (
        "4242 2024-01-02T03:04:05+07:00",
        {"status": "never"},
        {"started": "2024-01-01T20:04:05.000Z"},
    ),
    (
        "4242 2024-01-02T03:04:05.123456+00:00",
        {"status": "never"},
        {"started": "2024-01-02T03:04:05.123Z"},
    ),
    (
        {"started": "2024-01-02T03:04:05Z", "status": "running"},
        {"status": "running"},
        {"started": "2024-01-02T03:04:05.000Z"},
    ),
    (
        {"status": "failed", "error": "disk offline"},
        {"status": "failed", "alerts": ["failed"]},
        {"error": "disk offline"},
    ),
]


@pytest.mark.parametrize(("stamp", "when_free", "when_held"), STAMPS)
def test_hand_written_stamps(directory, stamp, when_free, when_held):
    texts = [stamp] if isinstance(stamp, str) else [json.dumps(stamp, indent=i) for i in (None, 2)]
    file = directory / "old job.lock"

    def assert_each_spelling_gives(expected):
        for text in texts:
            for spelling in (text, f"{text}\n", f"\ufeff{text}\n".replace("\n", "\r\n")):
                file.write_bytes(spelling.encode())
                (status,) = SHELL.statuses(store=directory)
                assert status.items() >= {"name": "old job", **expected}.items(), spelling

    assert_each_spelling_gives(when_free)
    assert Process(["flock", file, "sh", "-c", "echo in flock; cat"]).entered()
    assert_each_spelling_gives({"status": "running", **when_held})


def test_forget(store):
    forget = lambda: joblock("forget", "job", "--store", store)  # noqa: E731
    assert forget().returncode == 0
    assert forget().stderr.startswith('joblock: "job" has no record in ')
    holder = C.hold("job", store=store)
    assert (forget().returncode, SHELL.status("job", store=store)["pid"]) == (125, holder.pid)
    holder.finish("exit 1")
    assert (forget().returncode, SHELL.statuses(store=store)) == (0, [])
    assert SHELL.status("job", store=store)["status"] == "never"


def test_forget_neither_creates_nor_deletes(ask, directory):
    plant(directory, "job", "complete")
    assert [ask("forget", name).returncode for name in ("job", "unknown")] == [0, 0]
    assert [(file.name, file.read_text().strip()) for file in directory.iterdir()] == [
        ("job.lock", "")
    ]
