import contextlib

import pytest

from harness.servers import SERVERS


@pytest.fixture(params=SERVERS)
def kind(request):
    return request.param


@pytest.fixture
def database(new_database, kind):
    """An empty database on a server that the tests share."""
    return new_database(kind)


@pytest.fixture
def store(database):
    return database.url()


@pytest.fixture
def new_server():
    """Starts servers that the test may stop or reconfigure."""
    with contextlib.ExitStack() as running:
        yield lambda kind, *options: running.enter_context(SERVERS[kind](*options))


@pytest.fixture
def own_server(new_server, kind):
    return new_server(kind)
