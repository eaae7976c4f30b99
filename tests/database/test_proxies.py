"""Proxies that joblock accepts, or fails to recognise. Behind them there is still one holder."""

import pytest

from harness.fronts import RUST, SHELL, joblock
from harness.process import until
from harness.proxies import Balancer
from harness.servers import PgBouncer, Pgpool, PostgreSQL, Standby, output

LEFT_BEHIND = """
    SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.fixture
def disguised(new_database):
    """A pooler in transaction mode. A run's second connection goes round it, so it passes."""
    database = new_database("postgres")
    assert RUST.runs("warm", store=database.url())
    with PgBouncer(database, "pool_mode = transaction") as pooler:
        with Balancer(database, [pooler.port, database.server.port]) as balancer:
            yield database, balancer.url(), database.url(port=pooler.port)


def test_a_sharing_pooler_that_passes_lends_the_holders_session_to_nobody(disguised):
    database, store, applications = disguised

    def left_behind():
        return output("psql", "--no-psqlrc", "-At", applications, "-c", LEFT_BEHIND)

    holder = RUST.hold("job", how="handle", store=store)
    assert left_behind() == ""
    assert not RUST.runs("job", store=store)
    assert (holder.ask("checkpoint"), left_behind()) == ("ok", "")
    assert (holder.finish(), holder.errors, left_behind()) == (0, "", "")
    assert SHELL.status("job", store=database.url())["status"] == "complete"

    RUST.hold("job", store=store).kill()
    until(lambda: not database.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
    assert left_behind() == ""


def test_a_statement_that_fails_does_not_hand_the_session_back(disguised):
    database, store, _ = disguised
    holder = RUST.hold("job", how="handle", store=store)
    database.sql("ALTER TABLE joblock_runs ADD CHECK (last_success IS NULL) NOT VALID")
    holder.ask("checkpoint")
    assert not RUST.runs("job", store=store)
    assert holder.ask("held") == "true"


def test_behind_pgpool_nothing_is_decided_by_a_standby():
    with PostgreSQL() as primary:
        rules = "local all all trust\nlocal replication all trust\n"
        (primary.directory / "data/pg_hba.conf").write_text(rules)
        primary.sql("SELECT pg_reload_conf()")
        database = primary.new_database()
        assert SHELL.runs("warm", store=database.url(f"socket={primary.socket}"))
        with Standby(primary) as standby, Pgpool(database, standby) as pgpool:
            standby.sql("SELECT pg_wal_replay_pause()")
            store = database.url(port=pgpool.port)
            assert [SHELL.runs("job", store=store, once_per="1d") for _ in "12"] == [True, False]
            seen = "SELECT count(*) FROM joblock_runs WHERE name = 'job'"
            assert output("psql", "--no-psqlrc", "-At", store, "-c", seen) == "0"

            assert SHELL.status("job", store=store)["status"] == "complete"
            assert len(SHELL.history("job", store=store)) == 1
            holder = SHELL.hold("job", store=store)
            assert SHELL.status("job", store=store)["pid"] == holder.pid
            assert not SHELL.runs("job", store=store, wait=0.3)
            assert joblock("pause", "job", "--store", store).returncode == 0
            assert (holder.finish(), holder.errors) == (0, "")
            assert not SHELL.runs("job", store=store)
