"""The static command."""

import platform

import pytest

pytestmark = pytest.mark.timeout(3600)


def test_the_checksums_cover_every_file(sh, release):
    checked = sh('cd "$RELEASE"; sha256sum --check --strict SHA256SUMS').splitlines()
    others = {file.name for file in release.iterdir()} - {"SHA256SUMS"}
    assert set(checked) == {f"{name}: OK" for name in others}


def test_it_needs_no_other_file(sh, architecture):
    headers = sh('readelf --program-headers --dynamic "$RELEASE/joblock-$ARCH-linux"')
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers


@pytest.mark.root
def test_it_runs_in_an_empty_root(sh, native):
    sh('mkdir root; cp "$RELEASE/joblock-$ARCH-linux" root/joblock')
    sh("chroot root /joblock run job --store /locks -- /joblock --version")
    assert "complete" in sh("chroot root /joblock status job --store /locks")


@pytest.fixture
def static(sh, dist, native, monkeypatch):
    sh('cp "$RELEASE/joblock-$ARCH-linux" dist/bin/joblock')
    monkeypatch.setenv("JOBLOCK_TEST_STATIC", "1")


def test_the_commands_tests(suite, static):
    suite("tests/command tests/monitoring")


def test_conformance(suite, static):
    suite("tests/conformance -k shell")


def test_a_short_set_under_emulation(sh, suite, dist, architecture):
    """qemu-user lacks what the command needs to adopt orphans, so that is only tested natively."""
    if architecture == platform.machine():
        pytest.skip("it has run natively")
    line = sh('echo $EMULATE "$PWD/dist/bin/emulated"').strip()
    sh('cp "$RELEASE/joblock-$ARCH-linux" dist/bin/emulated')
    (dist / "bin/joblock").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
    files = [f"tests/conformance/test_{name}.py" for name in ("endings", "status", "wait")]
    # That test counts threads, and QEMU has one of its own.
    suite(f"--quick {' '.join(files)} -k 'shell and not a_waiter_sleeps'")


def test_a_database(sh, architecture, store):
    command = '$EMULATE "$RELEASE/joblock-$ARCH-linux"'
    inner = f"{command} run job -E 75 -- echo overlap || echo busy $?"
    assert sh(f"{command} run job -- sh -c '{inner}'", JOBLOCK_STORE=store) == "busy 75\n"
    assert "complete" in sh(f"{command} status job", JOBLOCK_STORE=store)
