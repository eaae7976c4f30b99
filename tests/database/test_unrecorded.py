"""Green means checked: a run that could not be recorded is not hidden from a monitor."""

import pytest

from harness.fronts import SHELL, joblock
from harness.process import Process
from harness.stored import OldStore

UNKNOWN = 3
WRITE = "SELECT, INSERT, UPDATE, DELETE"


def url_of_user(database, **grants):
    user = database.server.new_user()
    for table, rights in grants.items():
        database.sql(f"GRANT {rights} ON joblock_{table} TO {user}")
    return database.url(user=user)


def url_of_monitor(database):
    return url_of_user(database, runs="SELECT", state="SELECT")


def check(store, *names):
    return joblock("check", *names, "--store", store)


def test_old_tables_that_the_jobs_user_may_not_upgrade(database):
    answers = OldStore(database).answers
    healthy = (name for name in answers if check(database.url(), name).returncode == 0)
    name, monitor = next(healthy), url_of_monitor(database)
    assert check(monitor, name).returncode == 0

    store = url_of_user(database, runs=WRITE, state=WRITE)
    assert "locked but not recorded" in SHELL.attempt(name, store=store).stderr
    told = check(monitor, name)
    assert (told.returncode, "joblock schema" in told.stdout) == (UNKNOWN, True)

    database.sql(joblock("schema", "--store", store).stdout)
    assert SHELL.attempt(name, store=store).stderr == ""
    assert check(monitor, name).returncode == 0


@pytest.mark.parametrize("rights", ["SELECT", "INSERT, UPDATE"])
def test_a_missing_grant(database, store, rights):
    assert SHELL.runs("job", store=store)
    narrow, monitor = url_of_user(database, runs=rights, state=WRITE), url_of_monitor(database)
    assert SHELL.runs("job", store=narrow, record=0)
    assert check(monitor).returncode == 0

    assert SHELL.runs("new", store=narrow)
    told = check(monitor)
    assert told.returncode == UNKNOWN
    assert 'the last run of "new" could not be recorded' in told.stdout
    assert "joblock_unreadable_records 1" in joblock("metrics", "--store", monitor).stdout
    assert check(monitor, "job").returncode == 0

    joblock("forget", "new", "--store", store)
    assert check(monitor).returncode == 0


def test_a_table_that_was_locked(database):
    store = database.url("failover_after=6")
    assert SHELL.runs("job", store=store)
    lock = {
        "mysql": "LOCK TABLES joblock_runs READ; SELECT 1;",
        "postgres": "BEGIN; LOCK joblock_runs IN SHARE MODE; SELECT 1;",
    }
    backup = Process(database.server.client(database.name))
    assert backup.ask(lock[database.server.scheme]) == "1"
    assert SHELL.hold("job", store=store).finish("exit 4") == 4
    backup.finish()
    assert check(store).returncode == UNKNOWN
    assert SHELL.runs("job", store=store)
    assert check(store).returncode == 0


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_read_only_monitor_sees_that_the_database_is_fenced(database, store):
    assert SHELL.runs("job", store=store)
    user = database.server.new_user()
    database.sql(f"GRANT pg_read_all_data TO {user}")
    database.sql(f"ALTER ROLE {user} SET default_transaction_read_only = on")
    assert check(database.url(user=user)).returncode == 0
    database.sql(f"ALTER DATABASE {database.name} SET default_transaction_read_only = on")
    told = check(database.url(user=user))
    assert (told.returncode, "read-only" in told.stdout) == (UNKNOWN, True)
