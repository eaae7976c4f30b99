"""These tests try the files in dist/release/: `make release` builds them and then runs these."""

import os
import platform
import shutil
import sys

import pytest

from harness import stage
from install.conftest import sh  # noqa: F401


@pytest.fixture(autouse=True)
def release(monkeypatch):
    monkeypatch.setenv("RELEASE", str(stage.DIST / "release"))
    return stage.DIST / "release"


@pytest.fixture(params=os.environ.get("TARGETS", "x86_64 aarch64").split())
def architecture(request, monkeypatch):
    """Sets ARCH, and EMULATE to the words that go before a program of that architecture."""
    name = request.param
    emulator = f"qemu-{name}-static -L /usr/{name}-linux-gnu"
    monkeypatch.setenv("ARCH", name)
    monkeypatch.setenv("EMULATE", "" if name == platform.machine() else emulator)
    return name


@pytest.fixture
def native(monkeypatch):
    """For what cannot be emulated."""
    if platform.machine() not in os.environ.get("TARGETS", "x86_64 aarch64").split():
        pytest.skip("this machine's architecture is not in TARGETS")
    monkeypatch.setenv("ARCH", platform.machine())


@pytest.fixture
def conda(sh):  # noqa: F811
    """Installs from conda-forge into a directory of the given name under build/, once."""

    def create(name, packages):
        sh(f'cd "$ROOT"; . scripts/cross.sh; conda_create build/release/{name} {packages}')
        return stage.ROOT / "build/release" / name

    return create


@pytest.fixture
def dist(scratch):
    """A copy of dist/, in which a test puts a released file in place of the one built here."""
    ignore = shutil.ignore_patterns("release", "windows", "*.a")
    return shutil.copytree(stage.DIST, scratch / "dist", symlinks=True, ignore=ignore)


@pytest.fixture
def suite(sh, dist):  # noqa: F811
    """Runs a part of the ordinary tests on that copy."""

    def run(selection, python=sys.executable):
        line = f'cd "$ROOT"; {python} -m pytest -q -n 3 --dist worksteal --stale {selection}'
        print(sh(line, JOBLOCK_DIST=dist).splitlines()[-1])

    return run
