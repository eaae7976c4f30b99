"""A job's first run of this release upgrades its data. A kill or a rival must lose none of it."""

import itertools
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.fronts import SHELL, C, await_server
from harness.proxies import Relay
from harness.scenes import release_together
from harness.servers import SERVERS, Database
from harness.stored import OldStore

TABLES = [f"joblock_{it}" for it in ("runs", "state", "output", "history", "log")]
OLD_OUTPUTS = ["2", "4"]


class Cutter(Relay):
    """Passes this many requests on, and then hangs up for good."""

    def __init__(self, database: Database, requests: int) -> None:
        super().__init__(database)
        self.allowed = requests

    def alter(self, request: bytes) -> bytes:
        if len(self.requests) > self.allowed:
            raise ConnectionResetError
        return request


def assert_nothing_is_lost(old: OldStore) -> None:
    answers = old.answers["backup"]
    history = SHELL.history("backup", store=old.store)
    assert history[-len(answers["history"]) :] == answers["history"]
    assert len({past["run"] for past in history}) == len(history)
    for run in OLD_OUTPUTS:
        old.assert_output_is_kept("backup", run)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_connection_that_is_cut_at_each_step(
    new_database: Callable[[str], Database], kind: str
) -> None:
    database = new_database(kind)
    for requests in itertools.count(3):
        database.sql(f"DROP TABLE IF EXISTS {', '.join(TABLES)}")
        old = OldStore(database)
        with Cutter(database, requests) as cutter:
            url = cutter.url("sslmode=disable&failover_after=3")
            result = C.attempt("backup", store=url)
        await_server(old.store, "backup")
        assert_nothing_is_lost(old)
        assert C.runs("backup", store=old.store)
        assert_nothing_is_lost(old)
        left = database.sql("SELECT 1 FROM joblock_output WHERE name = 'backup' AND data <> ''")
        assert left == ""
        if len(cutter.requests) <= requests:
            assert (result.ran, result.stderr) == (True, "")
            return


@pytest.mark.parametrize("call", ["pwrite64", "ftruncate", "rename"])
def test_a_kill_at_each_write(scratch: Path, call: str) -> None:
    for step in itertools.count(1):
        (scratch / str(step)).mkdir()
        old = OldStore(scratch / str(step))
        kill = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={step}"]
        result = C.attempt("backup", store=old.store, prefix=kill)
        assert_nothing_is_lost(old)
        assert C.runs("backup", store=old.store)
        assert_nothing_is_lost(old)
        if result.returncode == 0:
            return


def test_hosts_that_upgrade_at_once(old_store: OldStore) -> None:
    names = ["backup", "sync", "import"]
    racers = [C.start(name, store=old_store.store, gate=1) for name in names * 3]
    release_together(racers)
    winners = [racer for racer in racers if racer.entered()]
    assert [(winner.finish(), winner.errors) for winner in winners] == [(0, "")] * len(names)
    assert_nothing_is_lost(old_store)
