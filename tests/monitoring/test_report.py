"""What `joblock report` says. test_report_in_a_browser.py has how it looks."""

import html
import json
import re
import socket
from datetime import datetime, timezone

import pytest

from harness import estate
from harness.clock import at
from harness.files import ago, plant
from harness.fronts import SHELL, C, await_server, joblock
from harness.servers import PASSWORD

MORNING = "2026-03-10T07:42:10"


def words(markup):
    spaced = re.sub(r"</(td|th|p|li)>|<p>|<em>|<span>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())


class Page:
    def __init__(self, store, *flags, code=0, **how):
        result = joblock("report", "--store", store, *flags, **how)
        assert result.returncode == code, result.stderr
        self.html = result.stdout
        self.verdict = words(re.search(r"<h1>.*?</h1>", self.html)[0])

    def section(self, name):
        return re.search(rf'<section id="{name}".*?</section>', self.html, re.S)[0]

    def rows(self, section):
        bodies = "".join(re.findall(r"<tbody>.*?</tbody>", self.section(section)))
        untitled = re.sub(r"<title>.*?</title>", "", bodies)
        return [words(row) for row in re.findall(r"<tr.*?</tr>", untitled)]

    def track(self, name):
        rows = re.findall(r"<tr.*?</tr>", self.section("timeline"))
        return next(row for row in rows if f"<bdi>{name}</bdi>" in row)

    def marks(self, name):
        """The shapes on a job's track, from left to right, and where each is in percent."""
        found = re.findall(r'href="#(\w+)" x="([\d.]+)%"', self.track(name))
        return [(shape, float(place)) for shape, place in reversed(found)]


@pytest.fixture
def morning(directory):
    """The page about a night of 25 jobs."""
    estate.fill(directory, now=datetime.fromisoformat(MORNING).replace(tzinfo=timezone.utc))
    return lambda *flags, **env: Page(directory, *flags, env=at(MORNING, **env))


def test_each_kind_of_trouble_in_each_store(store):
    assert C.runs("fine", store=store)
    SHELL.hold("fails", store=store).finish("exit 3")
    C.hold("crashes", store=store).kill()
    await_server(store, "crashes")
    C.hold("hangs", store=store, stalled_after=0)
    assert [C.runs("hangs", store=store) for _ in range(2)] == [False] * 2
    joblock("declare", "late", "--schedule", "@yearly", "--overdue-after", "0", "--store", store)
    joblock("pause", "fine", "--reason", "deploy", "--store", store)

    page = Page(store)
    assert page.verdict == "4 of 5 jobs need attention"
    stalled, crashed, failed, overdue = page.rows("trouble")
    assert stalled.startswith("stalled hangs Still running") and "made 2 runs skip" in stalled
    assert crashed.startswith("crashed crashes ")
    assert failed.startswith("failed fails A run failed: exit code 3.")
    assert all(row.endswith(f" ago {socket.gethostname()}") for row in (stalled, crashed, failed))
    assert overdue.startswith("overdue late ")
    assert re.search(r"fine is paused by .* \(deploy\)", words(page.section("trouble")))
    assert "hangs: stalled 1 run, 2 skipped" in page.rows("timeline")
    assert page.marks("crashes")[0][0] == "crashed"
    assert page.rows("next")[0].startswith("late in ")
    assert PASSWORD not in page.html


def test_what_is_wrong_since_when_and_where(morning):
    page = morning(TZ="Asia/Tokyo")
    assert page.verdict == "3 of 25 jobs need attention"
    crashed, failed, missed = page.rows("trouble")
    assert crashed.endswith("Tue 10 Mar 16:20 22m ago web2")
    assert failed.startswith("failed backup 2 runs in a row failed: exit code 1.")
    assert failed.endswith("Mon 9 Mar 11:00 1d 5h ago db1")
    assert missed.startswith("missed invoices 2 scheduled runs never started. Mon 9 Mar 14:30")


def test_the_timeline_has_runs_skips_and_misses(morning):
    page = morning()
    assert page.rows("timeline")[1:6] == [
        "backup: failed 1 run, 1 failed",
        "import-orders: crashed 24 runs, 1 failed",
        "invoices: missed no runs, 1 missed",
        "exchange-rates: complete 24 runs, 3 failed",
        "sync-stock: complete 90 runs, 6 skipped",
    ]
    # 05:30 is 2 hours and 12 minutes before the right edge.
    assert page.marks("invoices") == [("missed", 90.8)]
    assert 'class="skips"' in page.track("sync-stock")
    assert 'class="skips"' not in page.track("payouts")
    assert "Tue 10 Mar 04:00: complete after " in page.track("payouts")


@pytest.mark.parametrize("since", ["6h", "6 hours ago", "2026-03-10 01:42", "01:42", "1773106920"])
def test_spellings_of_since(morning, since):
    page = morning("--since", since)
    assert "since Tue 10 Mar 01:42" in words(page.section("timeline"))
    assert "logrotate: complete 1 run" in page.rows("timeline")
    assert "tmp-cleanup: complete no runs" in page.rows("timeline")


@pytest.mark.parametrize("since", ["0", "1s", "400d", "inf", "1970-01-01"])
def test_any_length_of_time(morning, since):
    assert morning("--since", since).verdict == "3 of 25 jobs need attention"


def test_runs_that_are_no_longer_kept_do_not_pass_for_idleness(morning):
    page = morning("--since", "4d")
    assert '<rect class="forgotten" width="50.0%"' in page.track("mail-queue")
    assert "forgotten" not in page.track("payouts")


def test_overlaps_slowdowns_and_what_is_next(morning):
    page = morning()
    assert page.rows("overlaps")[:2] == [
        "sync-stock and search-index 1h 20m Tue 10 Mar 00:10 web1, web2",
        "warehouse-export and backup 1h 20m Tue 10 Mar 02:00 db1",
    ]
    durations = words(page.section("durations"))
    assert "1 job is getting slower" in durations
    assert re.search(r"median\. search-index ▲ \d\.\d× slower median 2\dm", durations)
    due = [row.split()[0] for row in page.rows("next")]
    assert due[:4] == ["mail-queue", "disk-usage", "sync-stock", "webhooks"]


def test_a_job_that_stopped_long_ago(directory):
    declare = ["declare", "job", "--schedule", "* * * * *", "--store", directory]
    assert joblock(*declare, env=at("2020-01-01T00:00:00")).returncode == 0
    page = Page(directory)
    assert page.rows("timeline") == ["job: missed no runs, 100+ missed"]
    places = [place for _, place in page.marks("job")]
    assert places[0] < 3 and places[-1] > 95 and len(places) < 45


def test_it_holds_no_output_and_no_secret(store):
    line = "echo s3cret out; echo s3cret err >&2; exit 4"
    joblock("run", "job", "--store", store, "--keep-output", "--", "sh", "-c", line, "s3cret")
    assert "s3cret" in SHELL.status("job", store=store)["error"]
    page = Page(store)
    assert "exit code 4" in page.html and "s3cret" not in page.html


def test_all_is_well_only_if_something_was_checked(directory):
    assert Page(directory).verdict == "No jobs to show"
    assert Page(directory / "typo").verdict == "Not everything could be checked"
    assert C.runs("job", store=directory)
    assert Page(directory).verdict == "No trouble in 1 job"
    assert Page(directory, "--match", "x*").verdict == "No jobs to show"
    assert Page(directory, "job", "jib").verdict == "Not everything could be checked"
    (directory / "bad.lock").write_text('{"joblock":2,"na')
    page = Page(directory, code=125)
    assert page.verdict == "Not everything could be checked"
    assert "bad.lock" in page.section("trouble")


def test_slots_are_one_job(store):
    first, second = (SHELL.hold("job", store=store, slots=2) for _ in range(2))
    assert (first.finish(), second.finish("exit 1")) == (0, 1)
    page = Page(store)
    assert page.verdict == "1 of 1 job needs attention"
    assert page.rows("timeline") == ["job: failed 2 runs, 1 failed"]


def test_odd_times_spoil_nothing(directory):
    ends = {"started": "-009999-01-02T01:59:59Z", "finished": "9999-12-30T22:00:00Z"}
    plant(directory, "long", "complete", **ends)
    plant(
        directory, "back", "failed", failures=2**64 - 1, started=ago(hours=-2), finished=ago(days=1)
    )
    (directory / "stamp.lock").write_text(json.dumps({"status": "running"}))
    assert Page(directory).verdict == "1 of 3 jobs needs attention"


def test_the_file_is_replaced_whole(ask, on_terminal, directory, scratch):
    file = scratch / "report.html"
    file.write_text("old")
    with file.open() as reader:
        result = ask("report", "--output", file)
        assert (result.returncode, result.stdout, result.stderr, reader.read()) == (
            0,
            "",
            "",
            "old",
        )
    assert file.read_text().endswith("</html>\n")
    assert {path.name for path in scratch.iterdir()} == {"store", "report.html"}
    assert ask("report", "--output", scratch / "no/report.html").returncode == 125
    assert "--output FILE" in on_terminal("report")
    assert not list(directory.iterdir())


@pytest.mark.slow
def test_each_of_many_jobs_takes_under_five_kilobytes(directory):
    estate.fill(directory, 325)
    page = Page(directory)
    assert page.verdict.endswith(" of 325 jobs need attention")
    assert words(page.section("trouble")).startswith("13 crashed 13 failed 13 missed ")
    assert len(page.rows("timeline")) == 1 + 325
    assert len(page.html.encode()) < 325 * 5000
