"""`joblock schema`, who needs which grant, and what a locked table costs."""

import time

import pytest

from harness.checks import assert_error
from harness.fronts import ERROR, RUST, SHELL, joblock
from harness.process import Process, until

NOW = int(time.time())
UNKNOWN = 3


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
    assert_error(SHELL.attempt("job", store=store), "may be paused", "joblock schema")
    assert joblock("check", "job", "--store", store).returncode == UNKNOWN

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
