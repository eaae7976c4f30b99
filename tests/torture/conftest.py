import pytest


@pytest.fixture
def long(request):
    """Whether this is `make torture`."""
    return request.config.getoption("--long")
