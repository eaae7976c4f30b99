"""`record=0`: a lock and nothing else."""

import pytest

from harness.fronts import FRONTS, SHELL, C, await_server, joblock
from harness.scenes import assert_refused
from harness.servers import SERVERS


def test_it_excludes_like_any_other(front, directory):
    for holders, askers in [(0, 0), (0, 1), (1, 0)]:
        holder = front.hold("order-1", store=directory, record=holders)
        assert_refused(front, "busy", "order-1", store=directory, record=askers)
        assert holder.finish() == 0


def end_in_every_way(store):
    for number, front in enumerate(FRONTS):
        holder = front.hold(f"order-{number}", store=store, record=0)
        assert holder.ask("number") == "0"
        assert not C.runs(f"order-{number}", store=store, record=0)
        assert not C.runs(f"order-{number}", store=store)
        holder.finish("exit 4" if number % 2 else None)
    killed = C.hold("order-killed", store=store, record=0)
    assert killed.ask("checkpoint") == "ok"
    assert "order" not in str(SHELL.statuses(store=store))
    killed.kill()
    await_server(store, "order-killed")


def test_nothing_is_listed(store):
    end_in_every_way(store)
    assert SHELL.statuses(store=store) == []
    assert "order" not in joblock("metrics", "--store", store).stdout
    assert C.history("order-1", store=store) == []
    assert C.status("order-killed", store=store)["status"] == "never"


def test_a_directory_gets_one_empty_file_for_each_name(directory):
    end_in_every_way(directory)
    files = [(file.suffix, file.stat().st_size) for file in directory.iterdir()]
    assert files == [(".lock", 0)] * (len(FRONTS) + 1)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_database_gets_no_row(new_database, kind):
    database = new_database(kind)
    assert C.runs("recorded", store=database.url())
    tables = ["joblock_runs", "joblock_state"]
    counts = "".join(f"SELECT count(*) FROM {table};" for table in tables)
    before = database.sql(counts)
    end_in_every_way(database.url())
    assert database.sql(counts) == before


def test_an_earlier_record_is_left_as_it_is(store):
    assert C.runs("job", store=store)
    before = C.status("job", store=store)
    holder = C.hold("job", store=store, record=0)
    assert C.status("job", store=store)["status"] == "running"
    holder.kill()
    await_server(store)
    assert C.status("job", store=store) == before


def test_it_outlives_its_file(directory):
    C.hold("job", store=directory, record=0)
    (directory / "job.lock").unlink()
    assert not C.runs("job", store=directory, record=0)
