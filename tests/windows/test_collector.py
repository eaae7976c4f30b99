"""examples/collector.py, launched at login by a Startup shortcut and by Task Scheduler."""

from harness.files import record
from harness.fronts import SHELL, names_holder
from harness.process import until
from harness.stage import ROOT
from windows.wine import PYTHON_EXE, WineProcess


def launch(data, *flags):
    return WineProcess([PYTHON_EXE, ROOT / "examples/collector.py", data, *flags])


def test_one_of_two_survives_and_a_forced_kill_needs_no_clean_up(scratch):
    data = scratch / "данные"
    both = [launch(data, "--connect-seconds", 600) for _ in range(2)]
    (loser,) = until(lambda: [copy for copy in both if copy.popen.poll() is not None])
    (winner,) = set(both) - {loser}
    until(lambda: "connecting" in winner.errors)
    pid = record(data, "collector")["pid"]
    assert loser.wait() == 0
    assert names_holder(loser.errors, pid) and "connecting" not in loser.errors

    assert WineProcess(["taskkill", "/f", "/pid", pid]).wait() == 0
    winner.wait()
    assert SHELL.status("collector", store=data)["status"] == "crashed"

    assert launch(data, "--connect-seconds", 0, "--readings", 1).wait() == 0
    (daily_file,) = data.glob("*.csv")
    assert len(daily_file.read_text().splitlines()) == 1
    assert record(data, "collector")["status"] == "complete"
