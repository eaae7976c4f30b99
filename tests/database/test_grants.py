"""`joblock schema`, who needs which grant, and what a locked table costs."""

import time

import pytest

from harness.checks import assert_error
from harness.fronts import ERROR, RUST, SHELL, joblock
from harness.process import Process, until
from harness.stored import OldStore

NOW = int(time.time())
CRITICAL, UNKNOWN = 2, 3


def fail_noisily(store):
    noisy = ["sh", "-c", "echo the secret; echo no route >&2; exit 3"]
    return joblock("run", "job", "--store", store, "--keep-output", "--", *noisy)


def set_up(database, *flags, user=None):
    """What an administrator does. The URL's port is closed, since nothing is to connect."""
    script = joblock("schema", "--store", database.url(user=user, port=1), *flags)
    assert (script.returncode, script.stderr, "s3cret" in script.stdout) == (0, "", False)
    database.sql(script.stdout)


def lock_tables(database, *tables):
    backup = Process(database.server.client(database.name))
    lock = {
        "mysql": f"LOCK TABLES {' WRITE, '.join(tables)} WRITE; SELECT 1;",
        "postgres": f"BEGIN; LOCK {', '.join(tables)}; SELECT 1;",
    }
    assert backup.ask(lock[database.server.scheme]) == "1"
    return backup


def test_the_printed_tables_and_grants_are_enough(database):
    user = database.server.new_user()
    for _ in range(2):
        set_up(database, user=user)
    store = database.url(user=user)
    assert fail_noisily(store).stderr == "no route\n"
    assert [SHELL.runs("job", store=store, once_per="1d", at=NOW) for _ in "12"] == [True, False]
    assert [past["status"] for past in RUST.history("job", store=store)] == ["complete", "failed"]
    assert "the secret" in joblock("log", "job", "--store", store, "--run=1").stdout
    assert RUST.attempt("job", how="pause", store=store).returncode == 0
    assert not SHELL.runs("job", store=store)
    forgotten = joblock("forget", "job", "--store", store)
    assert (forgotten.returncode, forgotten.stderr) == (0, "")
    for table in ("joblock_history", "joblock_log"):
        assert database.sql(f"SELECT COUNT(*) FROM {table}") == "0"


def test_the_changelogs_steps_for_users_with_the_grants_of_0_2(database):
    old = OldStore(database)
    user, monitor = database.server.new_user(), database.server.new_user()
    for table in ("joblock_runs", "joblock_state", "joblock_output"):
        database.sql(f"GRANT SELECT, INSERT, UPDATE ON {table} TO {user}")
    for table in ("joblock_runs", "joblock_state"):
        database.sql(f"GRANT SELECT ON {table} TO {monitor}")
    set_up(database, "--monitor", monitor, user=user)

    old.store = database.url(user=user)
    result = SHELL.attempt("backup", store=old.store)
    assert (result.ran, result.stderr) == (True, "")
    newest, *older = SHELL.history("backup", store=database.url(user=monitor))
    assert (newest["status"], older) == ("complete", old.answers["backup"]["history"])
    old.assert_output_is_kept("backup", "2")
    assert joblock("forget", "backup", "--store", old.store).returncode == 0


def test_a_directory_has_no_schema(directory):
    result = joblock("schema", "--store", directory)
    assert (result.returncode, result.stdout, "no tables" in result.stderr) == (ERROR, "", True)


def test_a_users_name_stays_a_name(database):
    quotes = {"mysql": "`a'``\"; --`", "postgres": '"a\'`""; --"'}[database.server.scheme]
    database.sql(f"CREATE USER {quotes}")
    set_up(database, "--user", "a'`\"; --")
    database.sql(f"REVOKE SELECT ON joblock_runs FROM {quotes}")
    database.drop()
    database.server.sql(f"DROP USER {quotes}")
    database.server.create_database(database.name)


def test_a_run_that_may_not_read_the_pause_does_not_start(database):
    assert SHELL.runs("job", store=database.url())
    user = database.server.new_user()
    database.sql(f"GRANT SELECT, INSERT, UPDATE ON joblock_runs TO {user}")
    store = database.url(user=user)
    assert joblock("check", "job", "--store", store).returncode == UNKNOWN
    assert_error(SHELL.attempt("job", store=store), "may be paused", "joblock schema")
    assert joblock("check", "job", "--store", store).returncode == CRITICAL

    forgiven = SHELL.attempt("job", store=store, fail_open=1)
    assert (forgiven.ran, "may be paused" in forgiven.stderr) == (True, True)


def test_a_monitor_sees_all_but_the_output(database):
    fail_noisily(database.url())
    user = database.server.new_user()
    set_up(database, "--monitor", user)
    store = database.url(user=user)
    status = joblock("status", "--store", store)
    assert ("failed" in status.stdout, status.stderr) == (True, "")
    assert [past["exit_code"] for past in RUST.history("job", store=store)] == [3]
    log = joblock("log", "job", "--store", store)
    assert (log.returncode, log.stdout, "joblock_log" in log.stderr) == (ERROR, "", True)
    for table in ("joblock_runs", "joblock_history"):
        assert "the secret" not in database.sql(f"SELECT * FROM {table}")


def test_a_locked_table_does_not_let_a_paused_job_run(database):
    store = database.url("failover_after=9")
    assert joblock("pause", "job", "--store", store).returncode == 0
    backup = lock_tables(database, "joblock_state")
    refused = RUST.attempt("job", store=store)
    assert_error(refused, "may be paused", "joblock_state", "timeout")
    assert "joblock schema" not in refused.stderr
    backup.finish()
    assert not RUST.runs("job", store=store)


def test_a_locked_history_costs_the_history_but_not_the_record(database):
    store = database.url("failover_after=6")
    assert SHELL.runs("job", store=store)
    backup = lock_tables(database, "joblock_history")
    result = RUST.attempt("job", store=store)
    assert (result.ran, result.returncode, "keep the history" in result.stderr) == (True, 0, True)
    backup.finish()
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"]) == ("complete", 2)


def test_a_held_job_whose_row_was_deleted_is_not_ok(database, store):
    SHELL.hold("job", store=store)
    until(lambda: "job_pid" in SHELL.status("job", store=store))
    database.sql("DELETE FROM joblock_runs")
    assert joblock("check", "job", "--store", store).returncode != 0
    assert joblock("check", "--store", store).returncode != 0


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_missing_table_is_made_beside_the_others(database):
    """A schema named after a user comes first on that user's path."""
    assert SHELL.runs("job", store=database.url())
    database.sql(f"DROP TABLE joblock_state; CREATE SCHEMA AUTHORIZATION {database.name}")
    assert SHELL.runs("job", store=database.url(), once_per="1d", at=NOW)
    assert not SHELL.runs("job", store=database.url("schema=public"), once_per="1d", at=NOW)


def user_with_a_schema(database):
    user = database.server.new_user()
    database.sql(f"CREATE SCHEMA AUTHORIZATION {user}")
    return user


@pytest.mark.parametrize("kind", ["postgres"])
def test_users_with_schemas_of_their_own_do_not_split_a_period(database):
    web, worker = user_with_a_schema(database), user_with_a_schema(database)
    daily = {"once_per": "1d", "at": NOW}
    assert SHELL.runs("job", store=database.url(user=web), **daily)
    cure = f"schema={web}"
    for options in ("", f"schema={worker}"):
        assert_error(SHELL.attempt("job", store=database.url(options, user=worker), **daily), cure)
    assert_error(SHELL.attempt("job", how="status", store=database.url(user=worker)), cure)

    store = database.url(cure, user=worker)
    database.sql(joblock("schema", "--store", store).stdout)
    assert not SHELL.runs("job", store=store, **daily)


@pytest.mark.parametrize("kind", ["postgres"])
def test_nor_do_they_when_they_come_at_once(database):
    stores = [database.url(user=user_with_a_schema(database)) for _ in range(8)]
    racers = [RUST.start(f"job {n}", gate=1, store=store) for n, store in enumerate(stores)]
    assert [racer.hear() for racer in racers] == ["ready"] * len(racers)
    for racer in racers:
        racer.tell("go")
    assert sum(racer.entered() for racer in racers) == 1
    assert database.sql("SELECT count(*) FROM pg_class WHERE relname = 'joblock_runs'") == "1"


@pytest.mark.parametrize("way", ["a first run", "an upgrade", "an administrator"])
def test_the_tables_are_closed_to_a_sites_visitors(new_database, way):
    """These are the grants that Supabase starts with, and one for everybody."""
    database, visitors = new_database("postgres"), "anon, authenticated, PUBLIC"
    for role in ("anon", "authenticated"):
        database.sql(f"DO $$ BEGIN CREATE ROLE {role}; EXCEPTION WHEN duplicate_object THEN END $$")
    for owner in ("admin", database.name):
        database.sql(f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT ALL ON TABLES TO {visitors}")
    open_tables = """SELECT relname FROM pg_class, unnest('{anon,authenticated}'::name[]) AS visitor
        WHERE relname LIKE 'joblock%' AND relkind = 'r'
        AND has_table_privilege(visitor, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')"""
    if way == "an upgrade":
        OldStore(database)
        assert "joblock_output" in database.sql(open_tables)
    if way == "an administrator":
        set_up(database)
    else:
        assert fail_noisily(database.url()).returncode == 3
    assert database.sql(open_tables) == ""
    assert SHELL.runs("job", store=database.url())
    assert SHELL.status("job", store=database.url())["status"] == "complete"
