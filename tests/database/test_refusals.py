"""Where the lock would not exclude, joblock says why and runs nothing."""

import contextlib

import pytest

from harness.fronts import ERROR, PYTHON, SHELL
from harness.process import Process, free_port, until
from harness.proxies import Balancer, Impostor, SharingPooler
from harness.servers import MariaDB, MySQL, PgBouncer


def assert_refused(store, reason):
    for how in ("with_lock", "status"):
        result = SHELL.attempt("job", how=how, store=store)
        assert (result.ran, result.returncode) == (False, ERROR), result
        assert reason in result.stderr


def test_a_read_only_server(own_server):
    store = own_server.new_database().url()
    holder = SHELL.hold("job", store=store)
    if own_server.scheme == "mysql":
        own_server.sql("SET GLOBAL read_only = ON")
    else:
        own_server.stop()
        (own_server.directory / "data/standby.signal").touch()
        own_server.start()
    assert holder.wait() == ERROR
    assert_refused(store, "read-only")


def test_a_moment_of_read_only_does_not_free_the_lock():
    with MariaDB() as server:
        store = server.new_database().url()
        holder = PYTHON.hold("job", how="handle", store=store)
        server.sql("SET GLOBAL read_only = ON")
        until(lambda: holder.ask("held") == "false")
        server.sql("SET GLOBAL read_only = OFF")
        assert not SHELL.runs("job", store=store)


def test_a_galera_node():
    with MariaDB() as server:
        store = server.new_database().url()
        server.stop()
        server.options = [
            *("--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so"),
            *("--wsrep-cluster-address=gcomm://", "--wsrep-node-address=127.0.0.1"),
            f"--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{free_port()}"
            ";gcache.size=1M",
            "--binlog-format=ROW",
        ]
        server.start()
        assert server.sql("SHOW STATUS LIKE 'wsrep_cluster_size'").endswith("\t1")
        assert_refused(store, "Galera")


@pytest.mark.skipif(not MySQL.program, reason="needs JOBLOCK_TEST_MYSQLD")
def test_multi_primary_group_replication():
    with MySQL(
        *("--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF"),
        "--group-replication-group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa",
    ) as server:
        store = server.new_database().url()
        assert SHELL.runs("job", store=store)
        server.sql("SET GLOBAL group_replication_single_primary_mode = OFF")
        assert_refused(store, "multi-primary")


def test_servers_that_only_speak_mysqls_protocol():
    with MariaDB() as server:
        store = server.new_database().url()
        for version, name in [
            ("8.0.11-TiDB-v8.5.0", "TiDB"),
            ("8.0.41-cluster", "NDB Cluster"),
            ("5.7.44-ndb-7.6.28-cluster-gpl", "NDB Cluster"),
            ("8.0.30-Vitess", "Vitess"),
        ]:
            server.stop()
            server.options = [f"--version={version}"]
            server.start()
            assert_refused(store, name)


def test_servers_that_only_speak_postgresqls_protocol(new_database):
    database = new_database("postgres")
    for parameters, name in [
        ({"server_version": "13.0.0", "crdb_version": "CockroachDB CCL v24.2.4"}, "CockroachDB"),
        ({"server_version": "15.2-YB-2025.2.0.0-b0"}, "YugabyteDB"),
    ]:
        with Impostor(database, **parameters) as server:
            assert_refused(server.url(), name)


@contextlib.contextmanager
def several_poolers(database, *options):
    """No two connections in a row reach the same process."""
    with PgBouncer(database, *options) as one, PgBouncer(database, *options) as other:
        with Balancer(database, [one.port, other.port]) as balancer:
            yield balancer.url()


@pytest.mark.parametrize("reset", ["", "server_reset_query_always = 1"])
def test_a_pooler_of_several_processes(new_database, reset):
    with several_poolers(new_database("postgres"), "pool_mode = transaction", reset) as store:
        assert_refused(store, "pool_mode = session")


def test_a_pooler_of_several_processes_on_one_port(new_database):
    database, port = new_database("postgres"), free_port()
    with contextlib.ExitStack() as running:
        for _ in range(4):
            options = ["pool_mode = transaction", "so_reuseport = 1"]
            running.enter_context(PgBouncer(database, *options, port=port))
        assert_refused(database.url(port=port), "pool_mode = session")


def test_several_processes_in_session_mode_are_fine(new_database):
    with several_poolers(new_database("postgres"), "pool_mode = session") as store:
        holder = SHELL.hold("job", store=store)
        assert not SHELL.runs("job", store=store)
        assert holder.finish() == 0


def test_a_pooler_that_would_keep_a_killed_holders_lock(new_database):
    database = new_database("postgres")
    with PgBouncer(database, "pool_mode = session", "server_reset_query =") as pooler:
        assert_refused(database.url(port=pooler.port), "server_reset_query")


@pytest.mark.parametrize("mode", ["transaction", "statement"])
@pytest.mark.parametrize("pool", ["default_pool_size = 1", "", "server_round_robin = 1"])
def test_a_pooler_that_shares_sessions(new_database, mode, pool):
    database = new_database("postgres")
    with PgBouncer(database, f"pool_mode = {mode}", pool) as pooler:
        store = database.url(port=pooler.port)
        assert_refused(store, "pool_mode = session")
        crowd = [SHELL.start("job", store=store) for _ in range(16)]
        assert [(run.entered(), run.wait()) for run in crowd] == [(False, ERROR)] * 16


@pytest.mark.parametrize(
    ("name", "tells_process"), [("Supavisor", False), ("Supavisor", True), ("joblock", False)]
)
def test_a_pooler_that_sets_nothing_in_its_sessions(new_database, name, tells_process):
    with SharingPooler(new_database("postgres"), name, tells_process) as pooler:
        assert_refused(pooler.url(), "session mode")
        assert pooler.settings() == []


def test_a_pooler_that_is_too_busy_to_answer_at_once(new_database):
    database = new_database("postgres")
    with PgBouncer(database, "pool_mode = transaction", "default_pool_size = 1") as pooler:
        store = database.url(port=pooler.port)
        Process(["psql", store, *["-c", "SELECT pg_sleep(1.1)"] * 60])
        until(lambda: database.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        result = SHELL.attempt("job", store=store)
        assert (result.ran, result.returncode) == (False, ERROR), result


@pytest.mark.parametrize("size", [1, 20])
def test_a_pooler_in_session_mode_is_fine(new_database, size):
    database = new_database("postgres")
    with PgBouncer(database, "pool_mode = session", f"default_pool_size = {size}") as pooler:
        holder = SHELL.hold("job", store=database.url(port=pooler.port))
        assert not SHELL.runs("job", store=database.url())
        holder.kill()
        assert SHELL.runs("job", store=database.url(), wait=30)
