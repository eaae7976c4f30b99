"""Runs and listings on the tests' database servers, but with commits that reach the disk."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness.servers import PASSWORD, MariaDB, PostgreSQL
from measuring import (
    COMMAND,
    HERE,
    PHP,
    Result,
    ask,
    check_history,
    cost,
    medians,
    megabytes,
    milliseconds,
    start,
)

COLUMNS = "joblock, status, pid, host, run, started, finished, failures, last_success, \
    first_started, lock_key, lock_session"


def postgres(store: Path) -> Iterator[Result]:
    with PostgreSQL("--fsync=on", "--max_locks_per_transaction=256") as server:
        database = server.new_database()
        # This makes it a SCRAM password, which is the server's default.
        database.sql(f"ALTER USER {database.name} PASSWORD '{PASSWORD}'")
        yield recorded_run("PostgreSQL", database, "pgsql", 1.3)
        crowded = "PostgreSQL, beside 10,000 other advisory locks"
        yield recorded_run(crowded, database, "pgsql", None, other_locks=10_000)
        yield check("PostgreSQL", database, "generate_series(1, 100000) AS seq", store)


def mariadb(store: Path) -> Iterator[Result]:
    with MariaDB("--innodb-flush-log-at-trx-commit=1", "--innodb-log-file-size=96M") as server:
        database = server.new_database()
        yield recorded_run("MariaDB", database, "mysql", 5)
        yield check("MariaDB", database, "seq_1_to_100000", store)


def recorded_run(
    title: str, database: Any, driver: str, target: float | None, other_locks: int = 0
) -> Result:
    place = f"{driver}:host=127.0.0.1;port={database.server.port};dbname={database.name}"
    line = [HERE / "database.php", database.url("sslmode=disable"), place, database.name, PASSWORD]
    with start(*PHP, *line, other_locks) as php:
        ours, plain = medians(501, partial(ask, php, "joblock"), partial(ask, php, "plain"))
    check_history(database.url())
    peer = "a new connection and the plain lock"
    return Result(f"a recorded run in {title}", ours, peer, plain, target, milliseconds)


def check(title: str, database: Any, numbers: str, scratch: Path) -> Result:
    database.sql(f"""
        INSERT INTO joblock_runs (name, {COLUMNS})
        SELECT CONCAT('row-', seq), {COLUMNS} FROM joblock_runs, {numbers} WHERE name = 'job';
        INSERT INTO joblock_state (name, part, data)
        SELECT CONCAT('row-', seq), part, data FROM joblock_state, {numbers} WHERE name = 'job';
    """)
    peak = scratch / "peak"
    cost("time", "--format=%M", f"--output={peak}", COMMAND, "check", "--store", database.url())
    size = int(peak.read_text()) * 1024
    return Result(f"`check` of 100,000 rows in {title}", size, "100 MB", 100e6, 1.0, megabytes)
