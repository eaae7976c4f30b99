#!/bin/sh
# Lints the Windows code, and tests it and what is in dist/windows under Wine.
set -eu
. scripts/cross.sh
target=x86_64-pc-windows-gnu
need_target $target
conda_create build/windows/python --platform win-64 python=3.11

# That one lint misfires on this target when the standard library is built from source.
cargo clippy --locked --target $target --workspace --exclude joblock-php --all-targets -- \
    -D warnings -A clippy::missing_const_for_thread_local
compile() {
    x86_64-w64-mingw32-gcc -std=c99 -Wall -Wextra -Werror -Iinclude "$@"
}

# Wine would otherwise offer to download .NET and a browser, and add itself to the desktop's menus.
export WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=
export WINEPREFIX="$PWD/build/windows/wine" WINEDEBUG=-all LC_ALL=C.UTF-8 DISPLAY=
mkdir -p "$WINEPREFIX"
# These reach the server of this prefix and its programs, and no others.
trap 'wineserver --kill && wineserver --wait' EXIT
trap 'exit 1' HUP INT TERM
# Started by a test, the server and its services would keep that test's pipes open.
wineserver --persistent
wine wineboot --init </dev/null >build/windows/wineboot.log 2>&1
compile -shared scripts/windows/bcryptprimitives.c -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"

stage=build/windows/stage
rm -rf $stage
pip install --quiet --no-index --platform win_amd64 --only-binary :all: --target $stage dist/windows/*.whl
cp dist/windows/joblock.dll $stage
for source in tests/windows/*.c; do
    compile -municode "$source" -Ldist/windows -ljoblock -lntdll -o "$stage/$(basename "$source" .c).exe"
done

CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine cargo test --locked --target $target \
    --workspace --exclude joblock-php --tests
[ $# -gt 0 ] || set -- tests/windows
PYTHONPATH=tests pytest -p windows.wine --numprocesses 2 --dist worksteal "$@"
