"""The phpize route on musl and on thread-safe PHP, neither of which Debian or conda-forge has."""

import pytest

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def thread_safe_php(scratch):
    """The system's PHP, but for its answer about threads."""
    scripts = {
        "php": '[ "$*" = "-n -r echo PHP_ZTS;" ] && exec printf 1; exec /usr/bin/php "$@"',
        "php-config": f'[ "$1" = --php-binary ] && exec echo {scratch}/php; exec php-config "$@"',
    }
    for name, script in scripts.items():
        (scratch / name).write_text(f"#!/bin/sh\n{script}\n")
        (scratch / name).chmod(0o755)
    return scratch


def test_configure_refuses_thread_safe_php(sh, thread_safe_php):
    sh('cp -R "$ROOT/bindings-php" source; cd source; phpize; ./configure')
    said = sh(f"cd source; ! ./configure --with-php-config={thread_safe_php}/php-config 2>&1")
    assert "does not support thread-safe (ZTS) PHP" in said


def test_cargo_refuses_thread_safe_php(sh, thread_safe_php):
    sh('rustc --edition 2024 "$ROOT/bindings-php/build.rs"')
    assert "cargo::error" not in sh("./build")
    said = sh("./build", PHP=thread_safe_php / "php")
    assert "cargo::error=joblock does not support thread-safe (ZTS) PHP" in said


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
