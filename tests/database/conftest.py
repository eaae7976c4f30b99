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
def own_server(kind):
    """A server that the test may stop or reconfigure."""
    with SERVERS[kind]() as server:
        yield server
