"""The programs in examples/ do what they say."""

import os
import sys

from harness import stage
from harness.files import record
from harness.fronts import C, joblock
from harness.process import Process, run, until

EXAMPLES = stage.ROOT / "examples"


def test_payouts_are_paid_once(directory, scratch):
    def retry():
        line = [*stage.php(), EXAMPLES / "retry_payouts.php", scratch]
        return run(line, env={"JOBLOCK_STORE": directory})

    (scratch / "1.json").write_text('{"account": "A-17", "cents": 500}')
    holder = C.hold("retry-payouts", store=directory)
    assert retry().stdout == f"still running as pid {holder.pid}\n"
    holder.finish()
    assert retry().stdout == "paid 500 to account A-17\n1 payouts retried\n"
    assert retry().stdout == "0 payouts retried\n"

    (scratch / "2.json").write_text("{")
    assert retry().returncode == 255
    assert record(directory, "retry-payouts")["error"] == "JsonException: Syntax error"


def test_one_collector_survives_and_a_backfill_runs_beside_it(directory):
    collector = [sys.executable, EXAMPLES / "collector.py", directory]
    both = [Process([*collector, "--connect-seconds=600"]) for _ in range(2)]
    (loser,) = until(lambda: [process for process in both if process.popen.poll() is not None])
    (winner,) = set(both) - {loser}
    assert (loser.wait(), f"pid {winner.pid}" in loser.errors) == (0, True)

    assert run([*collector, "--connect-seconds=0", "--backfill=2024-01-02"]).returncode == 0
    assert (directory / "2024-01-02.csv").exists()
    winner.kill()
    assert run([*collector, "--connect-seconds=0", "--readings=1"]).returncode == 0
    assert record(directory, "collector")["status"] == "complete"


def test_rotate(directory, scratch):
    line = [stage.compile_c(EXAMPLES / "rotate.c", scratch / "rotate"), scratch / "log"]
    (scratch / "log").write_text("lines")
    assert [run(line, env={"JOBLOCK_STORE": directory}).returncode for _ in range(2)] == [0, 1]
    assert record(directory, "rotate")["failures"] == 1


def test_the_crontab_has_no_mistake(scratch):
    text = (EXAMPLES / "crontab").read_text()
    (scratch / "crontab").write_text(text.replace("PATH=", f"PATH={stage.command().parent}:"))
    result = joblock("crontab", "check", scratch / "crontab")
    assert (result.returncode, result.stdout) == (0, "")


def test_the_demo_has_one_winner(scratch):
    racer = stage.compile_c(EXAMPLES / "demo/racer.c", scratch / "racer")
    path = f"{stage.command().parent}:{sys.prefix}/bin:{os.environ['PATH']}"
    tarballs = [stage.npm_tarball()] if stage.npm_tarball() else []
    line = [EXAMPLES / "demo/race.sh", racer, stage.extension(), *tarballs]
    output = run(line, env={"PATH": path}).stdout
    assert (output.count("runs the job"), output.count("skips")) == (1, 3 + len(tarballs))
    assert '"status":"complete"' in output


def test_the_demo_ends_with_a_report(scratch):
    page, path = scratch / "demo.html", f"{stage.command().parent}:/usr/bin:/bin"
    result = run([EXAMPLES / "demo/report.sh", page], env={"PATH": path})
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, str(page))
    assert "2 of 5 jobs need attention" in page.read_text()
