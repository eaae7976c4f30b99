"""`joblock status` and `joblock forget`."""

import json
import os
import re
import unicodedata

import pytest

from harness import stage
from harness.files import ago, plant
from harness.fronts import SHELL, C, joblock
from harness.process import Process, run
from harness.system import NOBODY, as_user


def cells(line):
    return re.split(r" {2,}", line)


def test_the_table(ask, fleet):
    lines = ask("status").stdout.splitlines()
    assert [cells(line) for line in lines[:4]] == [
        ["NAME", "STATE", "HOLDER", "STARTED", "DURATION", "LAST SUCCESS", "ERROR"],
        ["backup", "failed", "-", "5h 10m ago", "10m 0s", "-", "disk offline"],
        ["import", "crashed", "-", "3h 0m ago", "-", "-"],
        ["report", "complete,overdue", "-", "5h 10m ago", "10m 0s", "2d 0h ago"],
    ]
    assert re.match(r"sync +running,stalled +\d+@\S+ ", lines[4])
    before_state = [re.match(r"\S+ +", line)[0] for line in lines]
    width = lambda text: sum(1 + (unicodedata.east_asian_width(c) == "W") for c in text)  # noqa: E731
    assert set(map(width, before_state)) == {8}


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(directory, fleet, environment, coloured):
    line = ["script", "-qec", f"{stage.command()} status --store {directory}", "/dev/null"]
    output = run(line, env={"TERM": "xterm", "NO_COLOR": "", **environment}).stdout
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
    assert [row.isprintable() for row in table.split("\n")] == [True] * 3
    assert r"one|two\nthree" in table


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
    assert (forget().returncode, forget().stderr) == (0, 'joblock: "job" has no record\n')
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
