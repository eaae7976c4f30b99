import pytest

from harness import stage
from harness.process import run


@pytest.fixture
def php(directory, scratch):
    """Runs PHP source to its end."""

    def execute(source):
        (scratch / "script.php").write_text(f"<?php\n{source}")
        return run([*stage.php(), scratch / "script.php"], env={"JOBLOCK_STORE": directory})

    return execute
