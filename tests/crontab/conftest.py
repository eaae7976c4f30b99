import pytest

from harness import stage
from harness.process import run


@pytest.fixture
def crontab(directory, scratch):
    """Runs `joblock crontab ACTION` on a file that has this text."""

    def call(action, text, *flags, **variables):
        file = scratch / "tab"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        environment = {"JOBLOCK_STORE": directory, "TZ": "UTC", **variables}
        return run([stage.command(), "crontab", action, *flags, file], env=environment)

    return call


@pytest.fixture
def path():
    """A variable line with which cron finds joblock."""
    return f"PATH={stage.command().parent}:/usr/bin:/bin\n"
