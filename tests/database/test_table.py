"""The table joblock_runs, and the locks' keys."""

import hashlib
import os
import time

import pytest

from harness import stage
from harness.checks import assert_error
from harness.clock import showing
from harness.fronts import BUSY, ERROR, FRONTS, PYTHON, SHELL, joblock, names_holder
from harness.process import Process, until
from harness.proxies import Relay


def script(database, statement):
    """A client of the administrator's that has run `statement`, which selected 1."""
    client = Process(database.server.client(database.name))
    assert client.ask(statement) == "1"
    return client


def test_the_record_is_in_plain_columns(database, store):
    holder = SHELL.hold("job", store=store, stalled_after=1.5)
    holder.finish("exit 4")
    columns = "name, status, pid, run, exit_code, failures, stalled_after, error"
    row = database.sql(f"SELECT {columns} FROM joblock_runs WHERE finished >= started")
    assert row.split("\t") == [
        "job",
        "failed",
        str(holder.pid),
        "1",
        "4",
        "1",
        "1.5",
        "exit code 4",
    ]


def test_times_are_the_servers(store):
    assert SHELL.runs("before", store=store)
    assert PYTHON.runs("job", store=store, prefix=showing("2001-01-01 00:00:00"))
    assert SHELL.runs("after", store=store)
    after, before, job = SHELL.statuses(store=store)
    assert before["finished"] <= job["started"] <= job["finished"] <= after["started"]


def test_many_jobs_create_the_table_at_once(store):
    racers = [front.start(f"job {n}", gate=1, store=store) for n, front in enumerate(FRONTS * 4)]
    assert [racer.hear() for racer in racers] == ["ready"] * len(racers)
    for racer in racers:
        racer.tell("go")
    assert [(racer.finish(), racer.errors) for racer in racers] == [(0, "")] * len(racers)
    endings = [status["status"] for status in SHELL.statuses(store=store)]
    assert endings == ["complete"] * len(racers)


def test_looking_creates_nothing(database, store):
    assert SHELL.status("job", store=store)["status"] == "never"
    assert SHELL.statuses(store=store) == []
    assert joblock("forget", "job", "--store", store).returncode == 0
    with pytest.raises(AssertionError, match="exist"):
        database.sql("SELECT * FROM joblock_runs")


def test_names_that_a_collation_would_confuse_are_separate(store):
    names = [
        "job",
        "JOB",
        "job ",
        "jöb",
        "😀",
        "😁",
        "?",
        "$1",
        "\\",
        "'); DROP TABLE joblock_runs",
    ]
    holders = {name: SHELL.hold(name, store=store).pid for name in names}
    assert {status["name"]: status["pid"] for status in SHELL.statuses(store=store)} == holders


def test_an_error_may_have_any_character(store):
    holder = PYTHON.hold("job", store=store)
    holder.finish("throw a\0b ' \\ ? 😀")
    assert SHELL.status("job", store=store)["error"] == "RuntimeError: a\ufffdb ' \\ ? 😀"


def test_each_database_has_its_own_locks(store, new_database, kind):
    SHELL.hold("job", store=store)
    assert SHELL.runs("job", store=new_database(kind).url())


def test_the_key_is_where_every_release_expects_it(database, store):
    SHELL.hold("job", store=store)
    if database.server.scheme == "mysql":
        digest = hashlib.sha256(f"{database.name}\0job".encode()).hexdigest()
        assert database.sql(f"SELECT GET_LOCK('joblock:{digest[:56]}', 0)") == "0"
    else:
        key = int.from_bytes(hashlib.sha256(b"job").digest()[:8], "big", signed=True)
        assert database.sql(f"SELECT pg_try_advisory_lock({key})") == "f"


def test_a_key_is_shared_with_an_existing_script(front, database, store):
    key, take = database.server.key, database.server.take_key
    ours = front.hold("job", store=store, key=key)
    assert database.sql(take) == "0"
    assert front.status("job", store=store)["pid"] == ours.pid
    assert joblock("forget", "job", "--store", store).returncode == ERROR
    ours.finish()

    theirs = script(database, take)
    refused = front.attempt("job", store=store, key=key)
    assert refused.returncode == BUSY and not names_holder(refused.stderr, ours.pid)
    for status in front.status("job", store=store), SHELL.status("new", store=store, key=key):
        assert (status["status"], status.get("pid")) == ("running", None)

    waiter = front.start("job", store=store, key=key, wait="inf")
    until(database.sessions)
    theirs.finish()
    assert waiter.entered()


def test_a_crashed_run_is_not_named_as_the_holder(database, store):
    crashed = SHELL.hold("job", store=store, key=database.server.key)
    crashed.kill()
    until(lambda: not database.sessions())
    script(database, database.server.take_key)
    refused = SHELL.attempt("job", store=store, key=database.server.key)
    assert refused.returncode == BUSY and "holder unknown" in refused.stderr


def test_a_run_does_not_overwrite_a_later_one(database, store):
    earlier = SHELL.hold("job", store=store)
    database.sql("UPDATE joblock_runs SET run = 2, status = 'complete'")
    assert earlier.finish("exit 4") == 4
    assert "replaced the job's row" in earlier.errors
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"]) == ("complete", 2)


def test_a_period_that_was_used_up_since_it_was_read_is_not_used_again(database):
    """A proxy could have had a standby answer the read."""
    assert SHELL.runs("other", store=database.url(), once_per="@yearly")
    copy = "SELECT 'job', part, data FROM joblock_state WHERE part = 'period'"

    class Overtaken(Relay):
        def alter(self, request):
            if b"INSERT INTO joblock_runs" in request:
                database.sql(f"INSERT INTO joblock_state {copy}")
            return request

    with Overtaken(database) as network:
        result = SHELL.attempt("job", store=network.url("sslmode=disable"), once_per="@yearly")
    assert_error(result, "used up its period")


def test_a_run_that_forgets_the_key_is_stopped(database, store):
    holder = SHELL.hold("job", store=store, key=database.server.key)
    result = SHELL.attempt("job", store=store, fail_open=1)
    assert (result.ran, result.returncode, "another key" in result.stderr) == (False, ERROR, True)
    holder.finish()
    assert SHELL.runs("job", store=store)


def test_the_run_number_survives_forget(store):
    assert SHELL.runs("job", store=store)
    assert joblock("forget", "job", "--store", store).returncode == 0
    assert SHELL.statuses(store=store) == []
    assert SHELL.hold("job", store=store).ask("number") == "2"


def test_a_user_who_may_not_write_still_locks(front, database):
    user = database.server.new_user()
    if database.server.scheme == "mysql":
        database.sql(f"GRANT SELECT ON {database.name}.* TO {user}")
    else:
        database.sql(f"GRANT pg_read_all_data TO {user}")
    store = database.url(user=user)
    for table_exists in (False, True):
        if table_exists:
            assert SHELL.runs("another", store=database.url())
        holder = front.hold("job", how="handle", store=store)
        assert "locked but not recorded" in holder.errors and "denied" in holder.errors
        assert holder.ask("number") == "0"
        assert not front.runs("job", store=store)
        assert SHELL.status("job", store=database.url())["status"] == "running"
        assert holder.finish() == 0


def test_an_odd_row_spoils_nothing_else(database, store):
    assert SHELL.runs("job", store=store) and SHELL.runs("odd", store=store)
    never = "'infinity'" if database.server.scheme == "postgres" else "'0000-00-00'"
    odd = f"finished = {never}, stalled_after = -1, overdue_after = 1e300, pid = -1, failures = -1"
    lenient = "SET sql_mode = '';" if database.server.scheme == "mysql" else ""
    database.sql(f"{lenient} UPDATE joblock_runs SET {odd} WHERE name = 'odd'")
    assert [job["name"] for job in SHELL.statuses(store=store)] == ["job", "odd"]
    assert SHELL.hold("odd", store=store).ask("number") == "2"


BACKUP = {
    "mysql": "LOCK TABLES joblock_runs READ; SELECT 1;",
    "postgres": "BEGIN; LOCK joblock_runs IN SHARE MODE; SELECT 1;",
}


def test_a_locked_table_costs_the_record_but_not_the_run(database):
    store = database.url("failover_after=9")
    assert SHELL.runs("job", store=store)
    script(database, BACKUP[database.server.scheme])
    holder = SHELL.hold("job", store=store)
    assert "locked but not recorded" in holder.errors
    assert not SHELL.runs("job", store=store)


def test_an_ending_outwaits_a_short_backup(database):
    store = database.url("failover_after=9")
    holder = SHELL.hold("job", store=store)
    backup = script(database, BACKUP[database.server.scheme])
    holder.popen.stdin.close()
    time.sleep(2.5)  # Longer than two statements are given.
    backup.finish()
    assert (holder.wait(), holder.errors) == (0, "")
    assert SHELL.status("job", store=store)["status"] == "complete"


def test_an_error_that_the_encoding_cannot_hold(new_database):
    database = new_database("mariadb")
    assert SHELL.runs("job", store=database.url())
    database.sql("ALTER TABLE joblock_runs MODIFY error TEXT CHARACTER SET ascii")
    PYTHON.hold("job", store=database.url()).finish("throw 5 €")
    assert SHELL.status("job", store=database.url())["error"] == r"RuntimeError: 5 \u{20ac}"


def test_looking_disturbs_no_run_and_sees_no_crash(database, scratch):
    store = database.url("sslmode=disable")  # So that the time goes on the race.
    log = scratch / "log"
    log.touch()
    watch = """if True:
        import joblock, select, sys
        seen = set()
        while not select.select([0], [], [], 0)[0]:
            seen.add(joblock.status("job", store=sys.argv[1]).status)
        print(*sorted(seen))
    """
    monitors = [Process([*stage.python(), "-c", watch, store]) for _ in range(3)]
    assert PYTHON.start("job", how="cycles", store=store, count=150, log=log).wait() == 0
    assert log.read_text().count("+") == 150
    seen = {state for monitor in monitors for state in monitor.ask("stop").split()}
    assert seen - {"never"} == {"running", "complete"}


@pytest.mark.parametrize("has_key", [False, True])
def test_a_hosts_first_run_heeds_the_pause_of_the_bare_name(database, store, has_key):
    name = f"job@{os.uname().nodename}"
    options = {"store": store, **({"key": database.server.key} if has_key else {})}
    assert SHELL.runs(f"before-the-tables-{name}", store=store)
    assert SHELL.runs("job", store=store)
    assert joblock("pause", "job", "--store", store).returncode == 0
    assert not SHELL.runs(name, **options)
    assert joblock("resume", "job", "--store", store).returncode == 0
    assert SHELL.runs(name, **options)
