"""`joblock metrics`, with the real promtool and node_exporter."""

import contextlib
import http.client
import os
import shutil
from pathlib import Path

from harness.files import plant
from harness.process import Process, free_port, run, until


def samples(text):
    lines = [line for line in text.splitlines() if line.startswith("joblock_")]
    return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}


def test_the_values(ask, directory):
    times = {"started": "2024-01-02T03:04:05.250Z", "finished": "2024-01-02T03:04:15.750Z"}
    plant(
        directory, "job", "failed", run=9, failures=2, last_success="2024-01-01T00:00:00Z", **times
    )
    assert samples(ask("metrics").stdout) == {
        'joblock_running{name="job"}': 0,
        'joblock_start_timestamp_seconds{name="job"}': 1704164645.25,
        'joblock_last_success_timestamp_seconds{name="job"}': 1704067200,
        'joblock_last_duration_seconds{name="job"}': 10.5,
        'joblock_failures{name="job"}': 2,
        'joblock_runs_total{name="job"}': 9,
        'joblock_alert{name="job",alert="failed"}': 1,
        'joblock_alert{name="job",alert="crashed"}': 0,
        'joblock_alert{name="job",alert="stalled"}': 0,
        'joblock_alert{name="job",alert="overdue"}': 0,
        "joblock_unreadable_records": 0,
    }


def test_promtool_accepts_the_output(ask, fleet, hostile):
    promtool = Process(["promtool", "check", "metrics"])
    promtool.popen.stdin.write(ask("metrics").stdout.encode())
    assert (promtool.finish(), promtool.errors) == (0, "")


def test_the_example_rules_fire():
    result = run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")])
    assert result.returncode == 0, result


def test_node_exporter_serves_the_file(ask, directory, fleet, hostile, scratch):
    shutil.copy(directory / "backup.lock", directory / "copy-of-backup.lock")
    assert ask("metrics", "--output", scratch / "joblock.prom").returncode == 0
    port = free_port()
    collector = ["--collector.disable-defaults", "--collector.textfile"]
    where = [f"--collector.textfile.directory={scratch}", f"--web.listen-address=127.0.0.1:{port}"]
    Process(["prometheus-node-exporter", *collector, *where])

    def scrape():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            with contextlib.suppress(ConnectionError):
                connection.request("GET", "/metrics")
                return connection.getresponse().read().decode()

    page = until(scrape)
    assert "\nnode_textfile_scrape_error 0\n" in page
    served = samples(page)
    assert len(served) == len(samples((scratch / "joblock.prom").read_text()))
    assert served['joblock_running{name="sync"}'] == served['joblock_failures{name="import"}'] == 1
    assert served[r'joblock_failures{name="a\"b\\c|d{e}\\u{202e}"}'] == 1


def test_output_is_replaced_whole(ask, fleet, scratch):
    file = scratch / "joblock.prom"
    file.write_text("old")
    with file.open() as reader:
        assert ask("metrics", "-o", "joblock.prom", cwd=scratch, umask=0o077).returncode == 0
        assert reader.read() == "old"
    assert samples(file.read_text()) == samples(ask("metrics").stdout)
    assert (file.stat().st_mode & 0o777, sorted(os.listdir(scratch))) == (
        0o644,
        [file.name, "store"],
    )


def test_output_replaces_only_a_regular_file(ask, scratch):
    os.mkfifo(scratch / "pipe")
    result = ask("metrics", "--output", scratch / "pipe")
    assert (result.returncode, (scratch / "pipe").is_fifo()) == (125, True)
