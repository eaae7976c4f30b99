#!/bin/sh
# Cross-builds the command, the C library and the wheel into dist/windows, in the given Cargo profile.
set -eu
. scripts/cross.sh
profile=$1
target=x86_64-pc-windows-gnu
need_target $target

# The example brings in the features that `cargo test` needs, so the dependencies are compiled once.
cargo build --locked --profile "$profile" --target $target --workspace --exclude joblock-php --exclude joblock-node \
    --lib --bins --example driver
built=${CARGO_TARGET_DIR:-target}/$target/$([ "$profile" = dev ] && echo debug || echo "$profile")
rm -rf dist/windows
mkdir -p dist/windows
cp "$built/joblock.exe" dist/windows
cp "$built/joblock_ffi.dll" dist/windows/joblock.dll
cp "$built/libjoblock_ffi.dll.a" dist/windows/libjoblock.dll.a
scripts/pack-wheel.sh "$built/joblock_python.dll" "$built/joblock.exe" dist/windows
