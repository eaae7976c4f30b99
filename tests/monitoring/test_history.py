"""`joblock history` and `joblock log`."""

import json
import subprocess

from harness import stage
from harness.files import plant
from harness.fronts import SHELL, C, await_server, joblock


def history(store, *flags):
    result = joblock("history", "job", "--json", "--store", store, *flags)
    assert result.returncode == 0, result
    return [json.loads(line) for line in result.stdout.splitlines()]


def plant_history(directory, runs):
    """Runs that never were, oldest first, each a status and a number of seconds."""
    assert C.runs("job", store=directory)
    (file,) = (file for file in directory.rglob("*history*") if file.is_file())
    with file.open("w") as log:
        for number, (status, seconds) in enumerate(runs, 1):
            run = {"run": number, "host": "web1", "started": "2024-01-02T03:04:00Z"}
            if seconds:
                run["finished"] = f"2024-01-02T03:04:{seconds:02}Z"
            if status == "failed":
                run["error"] = "disk\x1b[2J full"
            print(json.dumps({"joblock": 1, "status": status, **run}), file=log)
    plant(directory, "job", status, **run)


def test_every_ending_is_there_newest_first(store):
    assert C.runs("job", store=store)
    holder = SHELL.hold("job", store=store)
    assert [C.runs("job", store=store) for _ in range(2)] == [False] * 2
    holder.finish("exit 3")
    C.hold("job", store=store).kill()
    await_server(store)
    runs = [(run["run"], run["status"], run["skipped"]) for run in history(store)]
    assert runs == [(3, "crashed", 0), (2, "failed", 2), (1, "complete", 0)]
    assert [run["run"] for run in history(store, "--failed")] == [3, 2]
    assert [run["run"] for run in history(store, "--failed", "-n", "1")] == [3]
    assert joblock("forget", "job", "--store", store).returncode == 0
    assert history(store) == []


def test_the_table(ask, directory):
    runs = [("complete", 3), ("crashed", None), ("complete", 5), ("failed", 1), ("complete", 30)]
    plant_history(directory, runs)
    assert ask("history", "job").stdout.splitlines() == [
        "RUN  STATE     STARTED (UTC)        DURATION                        HOST  ERROR",
        "5    complete  2024-01-02 03:04:00  30s       ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇  web1",
        r"4    failed    2024-01-02 03:04:00  1s        ▇                     web1  disk\u{1b}[2J full",  # noqa: E501
        "3    complete  2024-01-02 03:04:00  5s        ▇▇▇                   web1",
        "2    crashed   2024-01-02 03:04:00  -                               web1",
        "1    complete  2024-01-02 03:04:00  3s        ▇▇                    web1",
        "3 of 5 runs succeeded (60%); median 4s, longest 30s",
    ]


def test_old_failures_are_listed_but_leave_the_summary_alone(ask, directory):
    plant_history(directory, [("failed", 50)] * 10 + [("complete", 2)] * 100)
    _, *failures, summary = ask("history", "job", "--failed").stdout.splitlines()
    assert len(failures) == 10
    assert summary == "100 of 100 runs succeeded (100%); median 2s, longest 2s"


def test_a_crash_alone_has_no_times(ask, directory):
    C.hold("job", store=directory).kill()
    assert ask("history", "job").stdout.endswith("\n0 of 1 run succeeded (0%)\n")


def test_slots_share_a_history(ask, directory):
    first, second = (SHELL.hold("job", store=directory, slots=2) for _ in range(2))
    assert (first.finish(), second.finish("exit 1")) == (0, 1)
    heading, *rows, _ = (line.split()[:3] for line in ask("history", "job").stdout.splitlines())
    assert heading == ["RUN", "SLOT", "STATE"]
    assert rows == [["1", "2", "failed"], ["1", "1", "complete"]]


def test_with_nothing_to_show_it_says_why(ask, directory):
    C.hold("backup", store=directory)
    assert 'no run of "backup" has ended yet' in ask("history", "backup").stderr
    for verb, code in [("history", 0), ("log", 1)]:
        result = ask(verb, "bakup")
        assert (result.returncode, result.stdout) == (code, "")
        assert f'no job "bakup" in {directory}; did you mean "backup"?' in result.stderr
    assert "--keep-output" in ask("log", "backup").stderr


def test_the_log_of_the_latest_run_and_of_a_failure(store):
    def log(*flags):
        result = joblock("log", "job", "--store", store, *flags)
        return result.returncode, result.stdout

    for line in ("echo one", "echo two >&2; exit 1", "echo three"):
        joblock("run", "job", "--store", store, "--keep-output", "--", "sh", "-c", line)
    assert [log(), log("--run", "2"), log("--run", "1")] == [(0, "three\n"), (0, "two\n"), (1, "")]


def test_the_log_is_exact_in_a_pipe_and_safe_on_a_terminal(ask, on_terminal, directory):
    output = r"a\tb\r\n\033[2J\302\233\342\200\256\377 50%%\r100%%"
    ask("run", "job", "--quiet-success", "--", "sh", "-c", 'printf "$0" >&2', output)
    piped = subprocess.check_output([stage.command(), "log", "job", "--store", directory])
    assert piped == b"a\tb\r\n\033[2J\302\233\342\200\256\377 50%\r100%"
    shown = on_terminal("log", "job").split("\r\n")
    assert shown == ["a\tb", "\\u{1b}[2J\\u{9b}\\u{202e}\ufffd 50%\\r100%", ""]
