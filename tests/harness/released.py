"""The released 0.1, which scripts/build-released.sh builds, as more front ends."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from harness import stage
from harness.fronts import Front, Shell

SOURCE = stage.ROOT / "build/0.1"


@functools.cache
def build():
    """0.1's programs and drivers, where any user can run them."""
    if not (SOURCE / "ready").exists():
        pytest.fail("version 0.1 is not built: run `make released`", pytrace=False)
    directory = stage.stage() / "0.1"
    shutil.copytree(SOURCE / "dist", directory, symlinks=True)
    shutil.copytree(SOURCE / "tests/drivers", directory / "drivers")
    compile_c(directory / "drivers/driver.c", directory / "drivers/driver")
    return directory


def compile_c(source, program):
    """As a user of 0.1 did. It has no path to a library, so LD_LIBRARY_PATH picks the version."""
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wswitch", "-Werror", f"-I{SOURCE}/include"]
    link = [f"-L{SOURCE}/dist/lib", "-ljoblock", "-pthread"]
    subprocess.run(["cc", *flags, source, *link, "-o", program], check=True)
    return program


def _libraries(suffix, libraries):
    """0.1's drivers, on the libraries in the directory that `libraries` answers."""

    def python():
        interpreter = ["env", f"PYTHONPATH={libraries()}/site", os.path.realpath(sys.executable)]
        return [*interpreter, build() / "drivers/driver.py"]

    def php():
        settings = [
            f"extension={libraries()}/php/joblock.so",
            "display_errors=stderr",
            "error_log=",
        ]
        return ["php", *(f"-d{setting}" for setting in settings), build() / "drivers/driver.php"]

    def c():
        return ["env", f"LD_LIBRARY_PATH={libraries()}/lib", build() / "drivers/driver"]

    return [Front(driver.__name__ + suffix, driver) for driver in (python, php, c)]


PYTHON, PHP, C = _libraries("-0.1", build)
SHELL = Shell("shell-0.1", C.driver, lambda: [build() / "bin/joblock"])
FRONTS = [PYTHON, PHP, C, SHELL]

UPGRADED = _libraries("", stage.stage)
"""Programs that were written for 0.1, on this version's libraries."""
