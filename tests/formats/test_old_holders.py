"""A run of any release excludes a run of any other.

Stand-ins take the locks that 0.1 and 0.2 take. The file names, offsets and keys are those that
0.2 was seen to use, written out so that no change to the code can move them.
"""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness.files import byte_range, mark
from harness.fronts import SHELL
from harness.process import Process
from harness.servers import SERVERS, Database, Server

# A job, its lock file, and the offset of its mark.
FILES = [
    ("backup", "backup.lock", 2761392555173728104),
    ("отчет/1", "%D0%BE%D1%82%D1%87%D0%B5%D1%82%2F1.lock", 1104673634506841752),
    ("resize#2", "resize%232.lock", 862176420308299864),
    (".nul", "%2Enul.lock", 405083949417197848),
    ("a" * 201, "a" * 150 + "~a92efd82109373e58f9a2056dee01e80.lock", 495327461016505352),
]
# In a database called `shop`.
MYSQL_KEYS = {
    "backup": "joblock:ab389b6d278bff07cc5baf80c5e02f4f53038016ed0845e67ad83634",
    "отчет/1": "joblock:f5d55c907ebe069c3c7b4056f16583ff889524687cf15ef58416f44d",
    "resize#2": "joblock:175a8392e9bcf65e6d2db042633957fdf90ffe95d03fafa562866e7d",
}
POSTGRES_KEYS = {
    "backup": 6111399565520850680,
    "отчет/1": 150504481079900493,
    "resize#2": -776909025815730773,
}


@contextlib.contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o644)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def old_run(file: Path, offset: int, length: int, kind: int) -> Iterator[None]:
    """Holds the file and marks its directory. It raises BlockingIOError if the file is held."""
    with opened(file, os.O_RDWR | os.O_CREAT) as lock, opened(file.parent, os.O_RDONLY) as parent:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
        fcntl.fcntl(parent, fcntl.F_OFD_SETLK, byte_range(fcntl.F_RDLCK, offset, length))
        yield


@pytest.mark.parametrize(("name", "file", "offset"), FILES, ids=lambda value: str(value)[:8])
@pytest.mark.parametrize("shared", [0, 1], ids=["alone", "shared"])
def test_in_a_directory(directory: Path, name: str, file: str, offset: int, shared: int) -> None:
    its_mark, kind = ((offset + 2, 1), fcntl.LOCK_SH) if shared else ((offset, 2), fcntl.LOCK_EX)
    with old_run(directory / file, *its_mark, kind):
        assert not SHELL.runs(name, store=directory)
        assert SHELL.runs(name, store=directory, shared=1) == bool(shared)
        (directory / file).unlink()
        assert not SHELL.runs(name, store=directory)

    SHELL.hold(name, store=directory, shared=shared)
    assert mark(directory) == its_mark
    with pytest.raises(BlockingIOError), old_run(directory / file, offset, 2, fcntl.LOCK_EX):
        pass


@pytest.fixture(params=SERVERS)
def shop(request: pytest.FixtureRequest, server_of: Callable[[str], Server]) -> Iterator[Database]:
    """A database with a fixed name, since MySQL's keys depend on it."""
    server = server_of(request.param)
    server.create_user("shop")
    server.create_database("shop")
    yield Database(server, "shop")
    server.drop_database("shop")
    server.sql("DROP USER shop")


def test_in_a_database(shop: Database) -> None:
    for name in MYSQL_KEYS:
        take = {
            "mysql": f"SELECT GET_LOCK('{MYSQL_KEYS[name]}', 0);",
            "postgres": f"SELECT pg_try_advisory_lock({POSTGRES_KEYS[name]})::int;",
        }[shop.server.scheme]
        old = Process(shop.server.client(shop.name))
        assert old.ask(take) == "1"
        assert not SHELL.runs(name, store=shop.url())
        old.finish()

        new = SHELL.hold(name, store=shop.url(), wait="inf")
        assert shop.sql(take) == "0"
        assert new.finish() == 0


def test_the_slots_are_the_same_locks(directory: Path) -> None:
    file, offset = next((file, offset) for name, file, offset in FILES if name == "resize#2")
    with old_run(directory / file, offset, 2, fcntl.LOCK_EX):
        holders = [SHELL.hold("resize", store=directory, slots=3) for _ in range(2)]
        assert [holder.ask("slot") for holder in holders] == ["1", "3"]
