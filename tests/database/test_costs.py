"""What a run asks of its server, and what it leaves there."""

import time

import pytest

from harness.fronts import RUST, SHELL, joblock
from harness.proxies import Relay

LOUD_FAILURE = ["sh", "-c", "head -c 50000 /dev/urandom | base64; exit 1"]
HISTORY_COLUMNS = "name, started, run, status, skipped"


class CountingRelay(Relay):
    connections = 0

    def dial(self):
        self.connections += 1
        return super().dial()

    def round_trips(self):
        """Those after the login, whose own depend on the server's way of checking a password."""
        login = 2 if self.database.server.scheme == "postgres" else 1
        return len(self.requests) - login

    def commits(self):
        return b"".join(self.requests).count(b"COMMIT")


def keep(store, *job):
    return joblock("run", "job", "--store", store, "--keep-output", "--", *job)


def count(database, table):
    return int(database.sql(f"SELECT COUNT(*) FROM {table}"))


def test_a_librarys_run(database, store):
    assert RUST.runs("job", store=store)
    with CountingRelay(database) as relay:
        assert RUST.runs("job", store=relay.url("sslmode=disable"))
    assert (relay.connections, relay.commits()) == (1, 2)
    assert relay.round_trips() <= 8


def test_a_wrappers_run_with_a_period_and_a_hook(database, store):
    def run_at(store, at):
        flags = ["--once-per=1d", f"--at={at}", "--on-alert=true"]
        assert joblock("run", "job", "--store", store, *flags, "--", "echo").stdout == "\n"

    run_at(store, int(time.time()) - 86400)
    with CountingRelay(database) as relay:
        run_at(relay.url("sslmode=disable"), int(time.time()))
    assert relay.connections == 1
    assert relay.commits() <= 3
    assert relay.round_trips() <= 16


def test_failures_do_not_make_later_runs_dear(database, store):
    for _ in range(30):
        assert keep(store, *LOUD_FAILURE).returncode == 1
    with Relay(database) as relay:
        assert keep(relay.url("sslmode=disable"), "echo", "ok").returncode == 0
    assert len(b"".join(relay.requests)) < 15_000
    assert (count(database, "joblock_history"), count(database, "joblock_log")) == (31, 22)
    assert len(joblock("log", "job", "--store", store, "--run=10").stdout) == 64 * 1024


@pytest.mark.parametrize("kind", ["mariadb"])
def test_a_server_that_takes_only_small_packets(database, store):
    database.sql("SET GLOBAL max_allowed_packet = 256 * 1024")
    try:
        results = [keep(store, *LOUD_FAILURE) for _ in range(5)]
    finally:
        database.sql("SET GLOBAL max_allowed_packet = DEFAULT")
    assert {(result.returncode, result.stderr) for result in results} == {(1, "")}
    assert count(database, "joblock_log") == 5


def test_old_runs_leave_the_table(database, store):
    """The first run of a day prunes."""
    assert SHELL.runs("job", store=store)
    endings = ["failed"] * 30 + ["complete"] * 200
    rows = [f"('job', '2020-01-01', {n}, '{it}', 0)" for n, it in enumerate(endings, 2)]
    database.sql(f"INSERT INTO joblock_history ({HISTORY_COLUMNS}) VALUES {', '.join(rows)}")
    database.sql("UPDATE joblock_runs SET started = '2020-01-02', run = 300")
    assert SHELL.runs("job", store=store)
    assert count(database, "joblock_history") == len(SHELL.history("job", store=store)) == 120
