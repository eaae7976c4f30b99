import pytest

from harness import stage
from harness.process import run


@pytest.fixture
def php(directory, scratch):
    """Runs PHP source to its end."""

    def execute(source, store=directory, *, prefix=(), settings=()):
        (scratch / "script.php").write_text(f"<?php\n{source}")
        line = [*prefix, *stage.php(), *(f"-d{setting}" for setting in settings)]
        return run([*line, scratch / "script.php"], env={"JOBLOCK_STORE": store})

    return execute
