#!/bin/sh
# Cross-builds the command, the C library and the wheel into dist/windows, in the given Cargo profile.
set -eu
. scripts/cross.sh
profile=$1
target=x86_64-pc-windows-gnu
need_target $target

cargo build --locked --profile "$profile" --target $target -p joblock-cli -p joblock-ffi
built=${CARGO_TARGET_DIR:-target}/$target/$([ "$profile" = dev ] && echo debug || echo "$profile")
rm -rf dist/windows
mkdir -p dist/windows
cp "$built/joblock.exe" dist/windows
cp "$built/joblock_ffi.dll" dist/windows/joblock.dll
cp "$built/libjoblock_ffi.dll.a" dist/windows/libjoblock.dll.a

data=bindings-python/joblock.data
trap 'rm -rf $data' EXIT
mkdir -p $data/scripts
cp dist/windows/joblock.exe $data/scripts
maturin build --quiet --profile "$profile" --target $target --out dist/windows
