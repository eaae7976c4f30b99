"""`joblock metrics`, with the real promtool and node_exporter."""

import contextlib
import http.client
import os
import shutil
from pathlib import Path

import pytest

from harness.clock import at
from harness.files import plant
from harness.fronts import joblock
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
        'joblock_skipped_total{name="job"}': 0,
        'joblock_paused{name="job"}': 0,
        'joblock_alert{name="job",alert="failed"}': 1,
        'joblock_alert{name="job",alert="crashed"}': 0,
        'joblock_alert{name="job",alert="stalled"}': 0,
        'joblock_alert{name="job",alert="overdue"}': 0,
        'joblock_alert{name="job",alert="missed"}': 0,
        "joblock_unreadable_records": 0,
    }


def test_a_schedule_gives_the_next_tick_and_the_missed_ones(directory):
    joblock(
        "declare", "job", "--store", directory, "--schedule", "@daily", env=at("2026-03-01T12:00")
    )
    found = samples(joblock("metrics", "--store", directory, env=at("2026-03-04T12:00")).stdout)
    assert found['joblock_next_due_timestamp_seconds{name="job"}'] == 1772668800
    assert found['joblock_missed_ticks{name="job"}'] == 3
    assert found['joblock_alert{name="job",alert="missed"}'] == 1


@pytest.mark.slow
def test_promtool_accepts_the_output(ask, fleet, hostile):
    promtool = Process(["promtool", "check", "metrics"])
    promtool.popen.stdin.write(ask("metrics").stdout.encode())
    assert (promtool.finish(), promtool.errors) == (0, "")


@pytest.mark.slow
def test_the_example_rules_fire():
    result = run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")])
    assert result.returncode == 0, result


def serve(directory):
    """What node_exporter makes of the files there."""
    port = free_port()
    collector = ["--collector.disable-defaults", "--collector.textfile"]
    where = [
        f"--collector.textfile.directory={directory}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    Process(["prometheus-node-exporter", *collector, *where])

    def scrape():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            with contextlib.suppress(ConnectionError):
                connection.request("GET", "/metrics")
                return connection.getresponse().read().decode()

    page = until(scrape)
    assert "\nnode_textfile_scrape_error 0\n" in page
    return samples(page)


@pytest.mark.slow
def test_node_exporter_serves_the_file(ask, directory, fleet, hostile, scratch):
    shutil.copy(directory / "backup.lock", directory / "copy-of-backup.lock")
    assert ask("metrics", "--output", scratch / "joblock.prom").returncode == 0
    served = serve(scratch)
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


def test_labels_keep_two_stores_apart(ask, scratch):
    for name, failures in [("shop", 1), ("billing", 2)]:
        (scratch / name).mkdir()
        plant(scratch / name, "job", "failed", failures=failures)
        labels = ["--label", "store=x", "--label", f"store={name}", "--label", 'team=a"=\\']
        ask("metrics", "--store", scratch / name, *labels, "-o", scratch / f"{name}.prom")
    served = serve(scratch)
    assert len(served) == 2 * len(samples((scratch / "shop.prom").read_text()))
    assert served[r'joblock_failures{name="job",store="billing",team="a\"=\\"}'] == 2
    assert served[r'joblock_unreadable_records{store="shop",team="a\"=\\"}'] == 0


@pytest.mark.parametrize("label", ["store", "store=", "=x", "a-b=x", "1a=x", "name=x", "__a=x"])
def test_a_label_that_would_spoil_the_scrape_is_refused(ask, label):
    result = ask("metrics", "--label", label)
    assert (result.returncode, result.stdout, "--label" in result.stderr) == (125, "", True)


def test_a_missing_store_is_counted_in_silence(ask, directory):
    result = ask("metrics", "--store", directory / "typo")
    assert (result.returncode, result.stderr) == (0, "")
    assert samples(result.stdout) == {"joblock_unreadable_records": 1}
