"""The phpize route on musl, and on a PHP that is too new."""

import pytest

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def refusal(scratch):
    """What is said of `scratch/php`, which is the system's PHP but for its version."""
    scripts = {
        "php": '[ "$3" = "echo PHP_VERSION_ID;" ] && exec printf 80600; exec /usr/bin/php "$@"',
        "php-config": f'[ "$1" = --php-binary ] && exec echo {scratch}/php; exec php-config "$@"',
    }
    for name, script in scripts.items():
        (scratch / name).write_text(f"#!/bin/sh\n{script}\n")
        (scratch / name).chmod(0o755)
    return "supports PHP 8.1 to 8.5"


def test_configure_refuses_an_untested_php(sh, scratch, refusal):
    sh('cp -R "$ROOT/bindings-php" source; cd source; phpize; ./configure')
    assert refusal in sh(f"cd source; ! ./configure --with-php-config={scratch}/php-config 2>&1")


def test_cargo_refuses_an_untested_php(sh, scratch, refusal):
    sh('rustc --edition 2024 "$ROOT/bindings-php/build.rs"')
    assert "cargo::error" not in sh("./build")
    said = sh("./build", PHP=scratch / "php")
    assert "cargo::error" in said and refusal in said


def test_cargo_can_make_a_shared_library_for_musl(sh):
    """Rust decides by the target alone, so an empty library with that setting shows it."""
    sh("""
        cargo init --lib --name empty --vcs none
        printf '[lib]\\ncrate-type = ["cdylib"]\\n' >>Cargo.toml
        cd "$ROOT"; . scripts/cross.sh; need_target x86_64-unknown-linux-musl
    """)
    check = "cargo check --target x86_64-unknown-linux-musl --target-dir target 2>&1"
    assert "unsupported crate type" in sh(check)
    assert "unsupported crate type" not in sh(f'cp -R "$ROOT/bindings-php/.cargo" .; {check}')
