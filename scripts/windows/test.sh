#!/bin/sh
# Lints the Windows code, and tests it and what is in dist/windows under Wine.
set -eu
. scripts/cross.sh
target=x86_64-pc-windows-gnu
need_target $target

# That one lint misfires on this target when the standard library is built from source.
cargo clippy --locked --target $target --workspace --exclude joblock-php --exclude joblock-node --all-targets -- \
    -D warnings -A clippy::missing_const_for_thread_local

. scripts/windows/wine.sh

stage=build/windows/stage
rm -rf $stage
pip install --quiet --no-index --platform win_amd64 --only-binary :all: --target $stage dist/windows/*.whl
cp dist/windows/joblock.dll $stage
for source in tests/windows/*.c; do
    compile -municode "$source" -Ldist/windows -ljoblock -lntdll -o "$stage/$(basename "$source" .c).exe"
done

# The simulations are slow, and the same on every platform.
CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine cargo test --locked --target $target \
    --workspace --exclude joblock-php --exclude joblock-node --tests -- --skip simulation
[ $# -gt 0 ] || set -- tests/windows
PYTHONPATH=tests pytest -p windows.wine --numprocesses 2 --dist worksteal \
    --reruns 2 --only-rerun ExitCodeLost "$@"
