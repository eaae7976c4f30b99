# shellcheck shell=sh
# Sourced by the scripts that compile for other platforms.

# conda_create DIRECTORY ARGUMENT...: installs conda-forge packages, unless that has been done.
conda_create() {
    directory=$1
    shift
    [ ! -e "$directory/ready" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "This step needs micromamba, to fetch from conda-forge: $*" >&2
        return 1
    fi
    echo "Installing from conda-forge into $directory: $*"
    rm -rf "$directory"
    micromamba create --yes --quiet --root-prefix "$PWD/build/conda" --prefix "$PWD/$directory" \
        --override-channels --channel conda-forge "$@"
    touch "$directory/ready"
}

# need_target TARGET: makes cargo able to compile for TARGET.
need_target() {
    [ -z "${CARGO_UNSTABLE_BUILD_STD:-}" ] || return 0
    [ ! -d "$(rustc --print target-libdir --target "$1")" ] || return 0
    echo "Installing Rust's standard library for $1"
    timeout 180 rustup target add "$1" || build_std_from_source
}

# Cargo looks for the source only inside the toolchain, so it goes into a private copy of that.
build_std_from_source() {
    echo "rustup could not, so the standard library will be built from its source"
    version=$(rustc --version | cut -d ' ' -f 2)
    toolchain=build/rust-$version
    conda_create "$toolchain" --no-deps "rust-src=$version"
    if [ ! -e "$toolchain/bin/rustc" ]; then
        sysroot=$(rustc --print sysroot)
        cp -R "$sysroot/lib" "$sysroot/bin" "$toolchain"
    fi
    export PATH="$PWD/$toolchain/bin:$PATH"
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
}
