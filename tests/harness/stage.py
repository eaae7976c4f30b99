"""What `make build` left, laid out where any user can run it."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = Path(os.environ.get("JOBLOCK_DIST", ROOT / "dist"))
C_FLAGS = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]


def open_directory():
    """A new temporary directory that other users may enter, unlike pytest's own."""
    directory = Path(tempfile.mkdtemp(prefix="joblock-test-"))
    directory.chmod(0o755)
    return directory


def is_fresh():
    """Whether all of dist/ was built, in one profile, after the last change to its sources."""
    # The flags of a make that started the tests are not for this one.
    environment = {**os.environ, "MAKEFLAGS": ""}
    for made in DIST.glob(".made/driver.*"):
        question = ["make", "--question", "fresh", f"PROFILE={made.suffix[1:]}"]
        if subprocess.run(question, cwd=ROOT, env=environment, capture_output=True).returncode == 0:
            return True
    return False


def npm_tarball():
    """None after a plain `make build`, which needs no Node."""
    return next(DIST.glob("joblock-*.tgz"), None)


@functools.cache
def stage():
    directory = open_directory()
    atexit.register(shutil.rmtree, directory)
    for part in ("bin", "lib", "php", "tests"):
        shutil.copytree(DIST / part, directory / part, ignore=shutil.ignore_patterns("*.a"))
    shutil.copytree(ROOT / "tests/drivers", directory / "drivers")
    (wheel,) = DIST.glob("joblock-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory / "site")
    if tarball := npm_tarball():
        with tarfile.open(tarball) as archive:
            archive.extractall(directory / "node_modules")
        (directory / "node_modules/package").rename(directory / "node_modules/joblock")
    _compile(directory / "drivers/driver.c", directory / "drivers/driver", directory / "lib")
    return directory


def command():
    return stage() / "bin/joblock"


def extension():
    """JOBLOCK_EXTENSION and PHP choose another PHP version's build."""
    return os.environ.get("JOBLOCK_EXTENSION") or stage() / "php/joblock.so"


def php():
    settings = [f"extension={extension()}", "display_errors=stderr", "error_log="]
    return [os.environ.get("PHP", "php"), *(f"-d{setting}" for setting in settings)]


def python():
    return ["env", f"PYTHONPATH={stage()}/site", os.path.realpath(sys.executable)]


def node():
    """NODE chooses another version. Only a script under `stage()` can import the package."""
    return [shutil.which(os.environ.get("NODE", "node"))]


def compile_c(source, program):
    _compile(source, program, stage() / "lib")
    return program


def _compile(source, program, libraries):
    compiler = ["c++"] if source.suffix == ".cpp" else ["cc", "-std=c99"]
    link = [f"-L{libraries}", "-ljoblock", f"-Wl,-rpath,{libraries}", "-pthread"]
    subprocess.run([*compiler, "-g", *C_FLAGS, source, *link, "-o", program], check=True)
