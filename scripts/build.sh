#!/bin/sh
# Compiles in the given Cargo profile, and lays the results out in dist/.
# Usage: build.sh PROFILE all|all-and-node|command|library|extension|wheel|node
#
# `all` is every part that needs no Node. It is a single Cargo run, since each other choice of
# packages changes the dependencies' features and so compiles them again. dist/.made/PART.PROFILE
# lists the files that a part was made from, and bears the time at which its sources were read.
set -eu
profile=$1
parts=$2
built=${CARGO_TARGET_DIR:-target}/$([ "$profile" = dev ] && echo debug || echo "$profile")
addon=$built/libjoblock_node.so
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

lay_out_command() {
    install -D "$built/joblock" dist/bin/joblock
    rm -rf dist/share
    "$built/examples/manuals" dist/share
}

lay_out_library() {
    install -D "$built/libjoblock_ffi.so" dist/lib/libjoblock.so
    ln -sf libjoblock.so dist/lib/libjoblock.so.0
    scripts/seal-archive.sh "$built/libjoblock_ffi.a" dist/lib/libjoblock.a
}

lay_out_extension() {
    install -D "$built/libjoblock_php.so" dist/php/joblock.so
}

lay_out_wheel() {
    rm -f dist/joblock-*.whl
    scripts/pack-wheel.sh "$built/libjoblock_python.so" "$built/joblock" dist
    build/venv/bin/pip install --quiet --force-reinstall --no-index --no-deps dist/joblock-*.whl
}

lay_out_node() {
    platform=$(node --print 'process.platform + "-" + process.arch')
    scripts/pack-npm.sh dist "$platform=$addon"
}

lay_out_driver() {
    install -D "$built/examples/driver" dist/tests/driver-rust
}

list_inputs() {
    case $1 in
    command) set -- "$built/joblock" "$built/examples/manuals" ;;
    library) set -- "$built/libjoblock_ffi.so" "$built/libjoblock_ffi.a" include/joblock.h ;;
    driver) set -- "$built/examples/driver" ;;
    extension) set -- "$built/libjoblock_php.so" ;;
    node) set -- "$addon" bindings-node/lib bindings-node/package.json ;;
    wheel) set -- "$built/libjoblock_python.so" "$built/joblock" bindings-python/python pyproject.toml build/venv/ready ;;
    esac
    find "$@" -name __pycache__ -prune -o -type f -printf '%p %s %T@\n' | sort
}

set -- --workspace --lib --bins --example manuals --example driver
case $parts in
all) set -- "$@" --exclude joblock-node && parts="command library extension wheel driver" ;;
all-and-node) parts="command library extension wheel driver node" ;;
node) set -- -p joblock-node ;;
command) set -- -p joblock-cli --bins --example manuals ;;
library) set -- -p joblock-ffi ;;
extension) set -- -p joblock-php ;;
wheel) set -- -p joblock-cli -p joblock-python ;;
esac
touch "$work/started"
cargo build --locked --profile "$profile" "$@"

mkdir -p dist/.made
for part in $parts; do
    made=dist/.made/$part.$profile
    list_inputs "$part" >"$work/inputs"
    if ! cmp -s "$work/inputs" "$made"; then
        rm -f "dist/.made/$part".*
        "lay_out_$part"
        cp "$work/inputs" "$made"
    fi
    touch -r "$work/started" "$made"
done
