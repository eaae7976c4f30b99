"""`joblock check`, the Nagios plugin."""

import re
import socket

import pytest

from harness.files import plant
from harness.fronts import SHELL, C, joblock


def test_the_first_line_names_the_worst_jobs(ask, fleet, directory):
    result = ask("check")
    assert result.returncode == 2
    assert re.sub(r"for \w+\)", "for …)", result.stdout) == (
        "JOBLOCK CRITICAL - backup failed 2 times (disk offline), "
        "import crashed (started 3h 0m ago), report overdue (last success 2d 0h ago), "
        "sync stalled (running for …) | jobs=5 running=1 failed=1 crashed=1 stalled=1 overdue=1 "
        f"missed=0\nstore: {directory}\n"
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
    first, *rest, _ = ask("check").stdout.splitlines()
    assert first.startswith("JOBLOCK CRITICAL - job39 failed 40 times")
    assert ("and 35 more | jobs=40" in first, len(first) < 1024, len(rest)) == (True, True, 35)


def test_an_unreadable_record_is_unknown(ask, directory):
    (directory / "job.lock").write_text('{"joblock":')
    result = ask("check")
    assert (result.returncode, "job.lock" in result.stdout) == (3, True)


def test_users_text_stays_text(ask, hostile):
    output = ask("check").stdout
    assert (output.count("|"), output.splitlines()[0].isprintable()) == (1, True)
    assert "one¦two" in output and output.count("\n") == 2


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


@pytest.mark.parametrize("names", [[], ["job"]], ids=str)
def test_a_store_that_does_not_exist_is_unknown(ask, directory, names):
    result = ask("check", *names, "--store", directory / "typo")
    assert result.returncode == 3
    assert result.stdout == f"JOBLOCK UNKNOWN - the store {directory}/typo does not exist\n"
    assert list(directory.iterdir()) == []


def test_a_store_with_no_jobs_is_unknown(store):
    result = joblock("check", "--store", store)
    assert (result.returncode, "there are no jobs in" in result.stdout) == (3, True)


@pytest.mark.parametrize("names", [[], ["job"]], ids=str)
@pytest.mark.parametrize("loss", ["deleted", "emptied"])
def test_a_held_job_whose_record_has_gone_is_not_ok(ask, directory, names, loss):
    C.hold("job", store=directory, stalled_after=0)
    if loss == "deleted":
        (directory / "job.lock").unlink()
    else:
        (directory / "job.lock").write_text("")
    result = ask("check", *names)
    # Without a name, nothing says whose the deleted file was.
    cause = "its record has gone" if names or loss == "emptied" else "lock file was deleted"
    assert (result.returncode, cause in result.stdout) == (3, True), result
    status = ask("status", "--alerts", *names)
    assert cause in status.stdout + status.stderr
    assert "\njoblock_unreadable_records 1\n" in ask("metrics", *names).stdout


def test_a_slot_whose_lock_file_has_gone_is_not_ok(ask, directory):
    first, _ = (C.hold("job", store=directory, slots=2) for _ in range(2))
    first.finish()
    (directory / "job%232.lock").unlink()
    result = ask("check", "job")
    assert (result.returncode, "its record has gone" in result.stdout) == (3, True), result
    assert "not forgotten" in ask("forget", "job").stderr


def test_a_job_whose_record_was_overwritten_is_not_ok(ask, directory):
    for name in ("job", "other"):
        assert SHELL.runs(name, store=directory)
    for name in ("job", "another-program"):
        (directory / f"{name}.lock").write_text("locked by the deploy")
    result = ask("check")
    assert (result.returncode, "job.lock: it holds data" in result.stdout) == (3, True), result
    assert "another-program" not in result.stdout
    (directory / "job.lock").write_text("")
    assert ask("check").returncode == 0


def test_slots_are_one_job(store):
    def ask(verb):
        return joblock(verb, "job", "--store", store).stdout

    holders = [SHELL.hold("job", store=store, slots=3) for _ in range(3)]
    assert ask("check").startswith("JOBLOCK OK - no alerts in 1 job | jobs=1 running=1 ")
    assert [holder.finish(f"exit {code}") for holder, code in zip(holders, (0, 1, 2))] == [0, 1, 2]
    assert ask("check").splitlines()[0] == (
        "JOBLOCK CRITICAL - job failed (exit code 2) "
        "| jobs=1 running=0 failed=1 crashed=0 stalled=0 overdue=0 missed=0"
    )
    assert SHELL.runs("job", store=store, slots=3)
    assert ask("check").startswith("JOBLOCK OK")
    assert re.findall(r"^joblock_failures.* (\d+)", ask("metrics"), re.MULTILINE) == ["0"] * 3
