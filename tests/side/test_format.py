"""Side files and side tables are format: what a release stored opens whole."""

import json
import shutil

import pytest

from harness import stage
from harness.files import record
from harness.fronts import BUSY, SHELL, C, joblock

FIXTURE = stage.ROOT / "tests/fixtures/v1-side"
UTC = {"env": {"TZ": "UTC"}}
ITS_PERIOD = {"once_per": "1d", "at": 1792981800, "spawn": UTC}


@pytest.fixture(params=["file", "mariadb", "postgres"])
def stored(request, directory, new_database):
    """A store with the fixture in it. A row of a side table has the bytes of its side file."""
    if request.param == "file":
        return shutil.copytree(FIXTURE, directory, dirs_exist_ok=True)
    database = new_database(request.param)
    store = database.url()
    joblock("run", "backup", "--store", store, "--keep-output", "--", "echo", "makes the tables")
    columns = json.loads((FIXTURE / "backup.lock").read_text())
    for key in ("started", "finished", "last_success"):
        zone = "" if request.param == "mariadb" else "Z"
        columns[key] = columns[key].replace("T", " ").replace("Z", zone)
    settings = ", ".join(f"{key} = {value!r}" for key, value in columns.items())
    statements = [f"UPDATE joblock_runs SET {settings}"]
    statements += ["DELETE FROM joblock_state", "DELETE FROM joblock_output"]
    for file in set(FIXTURE.iterdir()) - {FIXTURE / "backup.lock"}:
        name, part = ("backup" if "backup" in file.name else ""), file.suffix[1:]
        table = "joblock_output" if part == "output" else "joblock_state"
        digits = file.read_bytes().hex()
        data = f"x'{digits}'" if request.param == "mariadb" else f"decode('{digits}', 'hex')"
        statements.append(f"INSERT INTO {table} VALUES ('{name}', '{part}', {data})")
    database.sql(";\n".join(statements))
    return store


def test_every_part_is_read(stored):
    status = SHELL.status("backup", store=stored)
    assert (status["skipped"], status["failing_since"]) == (3, "2026-10-24T02:30:00.093Z")
    assert (status["paused_by"], status["pause_reason"]) == ("root@web1", "deploy")

    lines = (FIXTURE / "backup.lock.history").read_text().splitlines()
    history = [{"joblock": 1, **run} for run in C.history("backup", store=stored)]
    assert history == [json.loads(line) for line in reversed(lines)]
    for flags, output in [([], "No space left on device\n"), (["--run", 3], "\0\1\2\3\n")]:
        assert joblock("log", "backup", "--store", stored, *flags).stdout == output

    assert "refusal: paused" in C.attempt("backup", store=stored, **ITS_PERIOD).stderr
    assert joblock("resume", "backup", "--store", stored).returncode == 0
    assert "refusal: too_soon" in C.attempt("backup", store=stored, **ITS_PERIOD).stderr
    assert C.runs("backup", store=stored, retry_failed=1, **ITS_PERIOD)
    assert [run["run"] for run in C.history("backup", store=stored)] == [5, 4, 3, 2, 1]


def test_keys_of_a_later_release_are_carried_along(directory):
    shutil.copytree(FIXTURE, directory, dirs_exist_ok=True)
    (directory / "backup.lock.pause").unlink()
    names = ["backup.lock", "backup.lock.details", "backup.lock.tally", "backup.lock.period"]
    for file in (directory / name for name in names):
        file.write_text(file.read_text().replace("}\n", ',"later":[7]}\n'))

    holder = SHELL.hold("backup", store=directory, once_per="1d", spawn=UTC)
    assert C.attempt("backup", store=directory).returncode == BUSY
    assert holder.finish() == 0
    assert record(directory, "backup")["run"] == 5
    assert [json.loads((directory / name).read_text())["later"] for name in names] == [[7]] * 4


def test_a_file_that_is_only_locked_has_no_side_files(directory):
    (directory / "composer.lock").write_text('{"packages": []}')
    for name, options in [
        ("job", {"path": directory / "data"}),
        ("composer", {"store": directory}),
        ("order", {"store": directory, "record": 0}),
    ]:
        holder = SHELL.hold(name, **options)
        assert not C.runs(name, **options)
        assert holder.finish("exit 1") == 1
    assert {file.name for file in directory.iterdir()} == {"composer.lock", "data", "order.lock"}


def test_forget_leaves_only_the_pause(stored):
    assert joblock("forget", "backup", "--store", stored).returncode == 0
    status = SHELL.status("backup", store=stored)
    assert (status["status"], status["skipped"], status["paused"]) == ("never", 0, True)
    assert C.history("backup", store=stored) == []
    assert joblock("log", "backup", "--store", stored).stdout == ""
    assert joblock("resume", "backup", "--store", stored).returncode == 0
    assert C.runs("backup", store=stored, **ITS_PERIOD)
