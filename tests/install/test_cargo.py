"""Cargo gives the command, and can publish the core."""

import pytest

pytestmark = [pytest.mark.compiles, pytest.mark.timeout(1800)]


def test_cargo_install(sh):
    sh('cargo install --debug --locked --git "file://$ROOT" --root .')
    assert sh("bin/joblock run job -- echo ran") == "ran\n"


def test_cargo_package(sh):
    sh('git clone -q "$ROOT" clone; cd clone; cargo package --locked -p joblock --all-features')
    assert "/LICENSE-MIT" in sh('tar tf "$CARGO_TARGET_DIR"/package/joblock-*.crate')
