import pytest

from harness.host import Host


@pytest.fixture
def host(scratch):
    return Host(scratch / "host")
