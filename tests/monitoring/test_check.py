"""`joblock check`, the Nagios plugin."""

import re
import socket

import pytest

from harness.files import plant


def test_the_first_line_names_the_worst_jobs(ask, fleet):
    result = ask("check")
    assert result.returncode == 2
    assert re.sub(r"for \w+\)", "for …)", result.stdout) == (
        "JOBLOCK CRITICAL - backup failed 2 times (disk offline), "
        "import crashed (started 3h 0m ago), report overdue (last success 2d 0h ago), "
        "sync stalled (running for …) | jobs=5 running=1 failed=1 crashed=1 stalled=1 overdue=1\n"
    )


@pytest.mark.parametrize(
    ("line", "code", "start"),
    [
        ("日本語", 0, "OK - no alerts in 1 job |"),
        ("日本語 --overdue-after 1h", 2, "CRITICAL - 日本語 overdue"),
        ("sync report --stalled-after 1d --overdue-after 3d", 0, "OK"),
        ("backup --failures 3", 1, "WARNING - backup failed"),
        ("backup --failures 2", 2, "CRITICAL"),
        ("import --failures 2", 1, "WARNING - import crashed"),
        ("backup report --failures 3", 2, "CRITICAL - report overdue"),
        ("日本語 missing", 3, "UNKNOWN - missing never ran"),
        ("missing backup", 2, "CRITICAL - backup"),
        ("日本語 -t 30", 0, "OK"),
        ("backup --timeout=0", 2, "CRITICAL"),
        ("--failures 0", 3, "UNKNOWN"),
        ("--bogus", 3, "UNKNOWN"),
        ("--store /dev/null/x", 3, "UNKNOWN - cannot open"),
    ],
)
def test_exit_codes(ask, fleet, line, code, start):
    result = ask("check", *line.split())
    assert result.returncode == code
    assert result.stdout.startswith(f"JOBLOCK {start}")


def test_many_problems_leave_the_first_line_short(ask, directory):
    for number in range(40):
        plant(directory, f"job{number}", "failed", failures=number + 1, error="x" * 3000)
    first, *rest = ask("check").stdout.splitlines()
    assert first.startswith("JOBLOCK CRITICAL - job39 failed 40 times")
    assert ("and 35 more | jobs=40" in first, len(first) < 1024, len(rest)) == (True, True, 35)


def test_an_unreadable_record_is_unknown(ask, directory):
    (directory / "job.lock").write_text('{"joblock":')
    result = ask("check")
    assert (result.returncode, "job.lock" in result.stdout) == (3, True)


def test_users_text_stays_text(ask, hostile):
    output = ask("check").stdout
    assert (output.count("|"), output[:-1].isprintable()) == (1, True)
    assert "one¦two" in output


def test_a_store_that_hangs_is_unknown_at_the_timeout(ask):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = f"postgres://app@127.0.0.1:{silent.getsockname()[1]}/app"
        result = ask("check", "-t", "0.2", "--store", store)
    assert result.returncode == 3
    assert result.stdout == "JOBLOCK UNKNOWN - the store gave no answer in 200ms\n"


@pytest.mark.parametrize("flag", ["-V", "--version"])
def test_the_version(ask, flag):
    result = ask("check", flag)
    assert (result.returncode, result.stdout.split()[1]) == (0, ask("-V").stdout.split()[1])
