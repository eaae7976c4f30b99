"""joblock_state and joblock_output: who needs which grant, and what a locked table costs."""

import time

import pytest

from harness import stage
from harness.checks import assert_error
from harness.fronts import ERROR, RUST, SHELL, joblock
from harness.manual import documented_sql
from harness.process import Process, run, until

NOW = int(time.time())


def fail_noisily(store):
    noisy = ["sh", "-c", "echo the secret; echo no route >&2; exit 3"]
    return joblock("run", "job", "--store", store, "--keep-output", "--", *noisy)


def stored(database, table, part):
    text = "data" if database.server.scheme == "mysql" else "convert_from(data, 'UTF8')"
    return database.sql(f"SELECT {text} FROM {table} WHERE name = 'job' AND part = '{part}'")


def user_of_release_one(database):
    user = database.server.new_user()
    database.sql(f"GRANT SELECT, INSERT, UPDATE ON joblock_runs TO {user}")
    return database.url(user=user)


def test_the_documented_tables_and_grants_are_enough(database):
    user = database.server.new_user()
    database.sql(documented_sql(database.server.scheme, user))
    store = database.url(user=user)
    assert fail_noisily(store).stderr == "no route\n"
    assert [SHELL.runs("job", store=store, once_per="1d", at=NOW) for _ in "12"] == [True, False]
    assert [past["status"] for past in RUST.history("job", store=store)] == ["complete", "failed"]
    assert "the secret" in joblock("log", "job", "--store", store, "--run=1").stdout
    assert RUST.attempt("job", how="pause", store=store).returncode == 0
    assert not SHELL.runs("job", store=store)
    forgotten = joblock("forget", "job", "--store", store)
    assert (forgotten.returncode, forgotten.stderr) == (0, "")
    assert RUST.history("job", store=store) == []


@pytest.mark.parametrize("side_tables", ["missing", "denied"])
def test_a_user_with_the_grants_of_release_one(database, side_tables):
    fail_noisily(database.url())
    if side_tables == "missing":
        database.sql("DROP TABLE joblock_state, joblock_output")
    store = user_of_release_one(database)

    holder = SHELL.hold("job", store=store)
    assert not SHELL.runs("job", store=store)
    assert (holder.ask("number"), holder.finish(), holder.errors) == ("2", 0, "")
    assert RUST.attempt("job", store=store).stderr == ""
    assert [(it["status"], it["run"]) for it in SHELL.statuses(store=store)] == [("complete", 3)]
    checked = joblock("check", "job", "--store", store)
    assert (checked.returncode, checked.stderr) == (0, "")

    assert_error(SHELL.attempt("job", store=store, once_per="1d"), "joblock_state", "GRANT")
    assert_error(RUST.attempt("job", how="pause", store=store), "joblock_state", "GRANT")
    assert SHELL.status("job", store=store)["status"] == "complete"
    assert joblock("forget", "job", "--store", store).returncode == 0


def test_a_holder_without_the_grant_does_not_fill_the_servers_log(new_database):
    database = new_database("postgres")
    assert SHELL.runs("job", store=database.url())
    holder = SHELL.hold("job", store=user_of_release_one(database) + "?failover_after=9")
    (session,) = database.sessions()

    def errors_after_a_poll():
        until(lambda: "has_table_privilege" in database.sql("SELECT query FROM pg_stat_activity"))
        return database.server.log.read_text().count(f"[{session}] ERROR")

    before = errors_after_a_poll()
    time.sleep(1)
    assert errors_after_a_poll() == before > 0

    # It hears of a stop as soon as it may.
    database.sql("GRANT SELECT ON joblock_state TO PUBLIC")
    database.sql("UPDATE joblock_runs SET host = 'elsewhere'")
    assert joblock("stop", "job", "--store", database.url()).returncode == 0
    assert holder.wait() != 0


def test_a_monitor_sees_all_but_the_output(database):
    fail_noisily(database.url())
    user = database.server.new_user()
    database.sql(documented_sql("monitor", user))
    store = database.url(user=user)
    status = joblock("status", "--store", store)
    assert ("failed" in status.stdout, status.stderr) == (True, "")
    assert [past["exit_code"] for past in RUST.history("job", store=store)] == [3]
    log = joblock("log", "job", "--store", store)
    assert (log.returncode, log.stdout, "joblock_output" in log.stderr) == (ERROR, "", True)
    assert "the secret" in stored(database, "joblock_output", "output")
    assert "the secret" not in database.sql("SELECT * FROM joblock_runs")
    assert "the secret" not in stored(database, "joblock_state", "history")


def test_a_locked_side_table_costs_the_history_but_not_the_record(database):
    store = database.url("failover_after=9")
    fail_noisily(store)
    backup = Process(database.server.client(database.name))
    lock = {
        "mysql": "LOCK TABLES joblock_state WRITE, joblock_output WRITE; SELECT 1;",
        "postgres": "BEGIN; LOCK joblock_state, joblock_output; SELECT 1;",
    }
    assert backup.ask(lock[database.server.scheme]) == "1"
    result = RUST.attempt("job", store=store)
    assert (result.ran, result.returncode, result.stderr) == (True, 0, "")
    refused = RUST.attempt("job", store=store, once_per="1d")
    assert_error(refused, "joblock_state", "timeout")
    assert "GRANT" not in refused.stderr
    backup.finish()
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"]) == ("complete", 2)
    assert SHELL.runs("job", store=store, once_per="1d")


def test_side_tables_are_made_beside_the_shared_table(new_database):
    """A schema named after a user comes first on that user's path."""
    database = new_database("postgres")
    assert SHELL.runs("job", store=database.url())
    database.sql(f"DROP TABLE joblock_state; CREATE SCHEMA AUTHORIZATION {database.name}")
    assert SHELL.runs("job", store=database.url(), once_per="1d", at=NOW)
    assert not SHELL.runs("job", store=database.url("schema=public"), once_per="1d", at=NOW)


def test_a_full_log_of_output_is_pruned_and_stays_within_two_megabytes(database, store):
    noisy = ["sh", "-c", "head -c 70000 /dev/urandom; exit 1"]
    command = [stage.command(), "run", "job", "--store", store, "--keep-output", "--", *noisy]
    loop = 'for _ in $(seq 22); do "$@" >/dev/null; done'
    assert run(["sh", "-c", loop, "-", *command]).stderr == ""
    assert (
        1_000_000 < int(database.sql("SELECT OCTET_LENGTH(data) FROM joblock_output")) < 1_500_000
    )


def test_a_damaged_note_or_a_torn_line_spoils_only_itself(database, store):
    assert SHELL.runs("job", store=store) and SHELL.runs("job", store=store)
    torn = "SUBSTRING(data FROM 10)"
    database.sql(f"UPDATE joblock_state SET data = {torn} WHERE part IN ('history', 'details')")
    assert SHELL.runs("job", store=store)
    assert [past["run"] for past in RUST.history("job", store=store)] == [3, 2]


def test_a_held_job_whose_row_was_deleted_is_not_ok(database, store):
    SHELL.hold("job", store=store)
    until(lambda: "job_pid" in SHELL.status("job", store=store))
    database.sql("DELETE FROM joblock_runs")
    assert joblock("check", "job", "--store", store).returncode != 0
    assert joblock("check", "--store", store).returncode != 0
