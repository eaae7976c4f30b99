import pytest


def pytest_ignore_collect(config):
    """These tests are for `make test-windows` alone."""
    return None if config.pluginmanager.has_plugin("windows.wine") else True


@pytest.fixture
def store(directory):
    return directory
