import pytest

from harness import stage
from harness.process import Process


@pytest.fixture
def wrap(store):
    """Starts `joblock run job OPTIONS -- COMMAND`."""

    def start(*command, options=(), prefix=(), **spawn):
        line = [stage.command(), "run", "job", "--store", store, *options, "--", *command]
        return Process([*prefix, *line], **spawn)

    return start
