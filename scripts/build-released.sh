#!/bin/sh
# Builds the released 0.1 from git history into build/0.1, for the tests to set beside this version.
set -eu
commit=$(cat tests/compat/released)
if ! git cat-file -e "$commit^{commit}"; then
    echo "The tests need version 0.1 from git history. In a shallow clone: git fetch --unshallow" >&2
    exit 1
fi
rm -rf build/0.1
mkdir -p build/0.1
git archive "$commit" | tar -x -C build/0.1

# Compiled dependencies are shared with this version, and the finished programs are kept apart.
CARGO_BUILD_BUILD_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_BUILD_BUILD_DIR CARGO_INCREMENTAL=0
cd build/0.1
# Cargo puts no hash in a shared library's name, so the two versions would overwrite each other's.
sed -i 's/^name = "joblock_/name = "released_/' ffi/Cargo.toml bindings-*/Cargo.toml
# The example brings in the features that scripts/build.sh has the dependencies compiled with.
cargo build --locked --target-dir target --workspace --lib --bins --example manuals

lay_out() {
    mkdir -p "$(dirname "dist/$2")"
    strip --strip-debug "target/debug/$1" -o "dist/$2"
}
lay_out joblock bin/joblock
lay_out libreleased_ffi.so lib/libjoblock.so
ln -s libjoblock.so dist/lib/libjoblock.so.0
lay_out libreleased_php.so php/joblock.so
lay_out libreleased_python.so site/joblock/_native.abi3.so
cp -R bindings-python/python/joblock dist/site
rm -r target
touch ready
