"""Lock files and rows that 0.1 wrote open whole, and their counts go on."""

import json
import shutil

import pytest

from harness import stage
from harness.fronts import SHELL
from harness.servers import SERVERS

FIXTURES = stage.ROOT / "tests/fixtures"


def test_version_1(front, directory):
    shutil.copytree(FIXTURES / "v1", directory, dirs_exist_ok=True)
    stored = {
        record["name"]: record
        for record in (json.loads(file.read_bytes()) for file in directory.iterdir())
    }
    states = {"backup": "failed", "sync": "complete", "отчет/1": "crashed"}
    assert stored.keys() == states.keys()

    for name, old in stored.items():
        status = front.status(name, store=directory)
        assert status.items() >= {**old, "status": states[name]}.items()

        assert front.hold(name, store=directory).finish("exit 1") == 1
        new = front.status(name, store=directory)
        assert new["run"] == old["run"] + 1
        assert new["failures"] == old["failures"] + 1 + (states[name] == "crashed")
        assert new.get("last_success") == old.get("last_success")


# What the rows of fixtures/v1-rows say.
ROWS = {
    "backup": {
        "status": "failed",
        "run": 2,
        "failures": 1,
        "error": "exit code 3",
        "exit_code": 3,
        "stalled_after": 7200,
        "overdue_after": 93600,
    },
    "sync": {"status": "complete", "run": 2, "failures": 0},
    "отчет/1": {"status": "crashed", "run": 1, "failures": 0},
}
BACKUP_TIMES = {
    "mysql": ["00.790", "00.807", "00.813"],
    "postgres": ["02.455", "02.469", "02.474"],
}


@pytest.mark.parametrize("kind", SERVERS)
def test_version_1_rows(kind, new_database):
    database = new_database(kind)
    scheme, store = database.server.scheme, database.url("failover_after=9")
    as_its_user = f"SET ROLE {database.name};" if scheme == "postgres" else ""
    database.sql(as_its_user + (FIXTURES / f"v1-rows/{scheme}.sql").read_text())

    statuses = {status["name"]: status for status in SHELL.statuses(store=store)}
    assert statuses.keys() == ROWS.keys()
    times = [statuses["backup"][key] for key in ("last_success", "started", "finished")]
    assert times == [f"2026-12-26T10:46:{seconds}Z" for seconds in BACKUP_TIMES[scheme]]

    for name, old in ROWS.items():
        assert statuses[name].items() >= {**old, "joblock": 1, "host": "web1"}.items()
        assert SHELL.hold(name, store=store).finish("exit 1") == 1
        new = SHELL.status(name, store=store)
        assert new["run"] == old["run"] + 1
        assert new["failures"] == old["failures"] + 1 + (old["status"] == "crashed")
        assert new.get("last_success") == statuses[name].get("last_success")
