"""These tests build from the last commit, outside the checkout: `make test-install` runs them."""

import os
import subprocess

import pytest

from harness import stage


@pytest.fixture
def sh(scratch):
    """Runs a shell line in the test's directory, however long it takes, and answers its output."""
    # One target directory for all of them, so that the dependencies are compiled once.
    target = os.environ.get("CARGO_TARGET_DIR", stage.ROOT / "target")
    settings = {"CARGO_TARGET_DIR": target, "JOBLOCK_STORE": scratch / "locks", "ROOT": stage.ROOT}

    # `make build` has made the optimised builds. These are about everything else, and are many.
    settings["JOBLOCK_PROFILE"] = "dev"

    def execute(line, **more):
        environment = {key: str(value) for key, value in {**os.environ, **settings, **more}.items()}
        line = ["bash", "-euo", "pipefail", "-c", line]
        result = subprocess.run(line, cwd=scratch, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    return execute
