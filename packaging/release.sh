#!/bin/sh
# Builds the release files for the given targets. Usage: release.sh DIRECTORY x86_64|aarch64|windows...
#
# Zig does the linking, since it carries every version of glibc and musl for every architecture.
# shellcheck disable=SC2030,SC2031 # Each kind of build keeps its settings in its own subshell.
set -eu
. scripts/cross.sh
out=$1
shift
targets=${CARGO_TARGET_DIR:-target}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# compile TARGET PACKAGE-OPTION...
compile() {
    need_target "${1%.2.17}"
    cargo zigbuild --locked --profile dist -p joblock-cli -p joblock-python -p joblock-node --target "$@"
}

# pack_wheel BUILT TAG
pack_wheel() {
    scripts/pack-wheel.sh "$1/libjoblock_python.so" "$1/joblock" "$work"
    wheel tags --remove --platform-tag "$2" "$work"/*.whl >/dev/null
    mv "$work"/*.whl "$out"
}

build_for_musl() (
    # Otherwise musl has no shared libraries.
    export RUSTFLAGS=-Ctarget-feature=-crt-static
    export RUSTC_WORKSPACE_WRAPPER="$PWD/packaging/static-programs.sh"
    compile "$1-unknown-linux-musl"
    built=$targets/$1-unknown-linux-musl/dist
    cp "$built/joblock" "$out/joblock-$1-linux"
    use_binutils_for "$1"
    # Zig links to `libc.so`, and the musllinux policy allows only Alpine's name for it.
    export MUSL_NAME="libc.musl-$1.so.1"
    pack_wheel "$built" "musllinux_1_2_$1"
)

build_for_glibc() (
    export RUSTC_WORKSPACE_WRAPPER="$PWD/packaging/system-unwinder.sh"
    export LIBGCC="/usr/$1-linux-gnu/lib/libgcc_s.so.1"
    [ "$1" != "$(uname -m)" ] || LIBGCC=$(cc -print-file-name=libgcc_s.so.1)
    # The extension is compiled against the headers of this machine's PHP.
    extension=$([ "$1" != "$(uname -m)" ] || echo --package=joblock-php)
    # So bindgen reads the system's other headers too. Zig's are too new for its libclang.
    headers="-I$(clang -print-resource-dir)/include -I/usr/include/$1-linux-gnu -I/usr/include"
    BINDGEN_EXTRA_CLANG_ARGS=$headers compile "$1-unknown-linux-gnu.2.17" -p joblock-ffi ${extension:+"$extension"}
    built=$targets/$1-unknown-linux-gnu/dist
    use_binutils_for "$1"
    pack_wheel "$built" "manylinux_2_17_$1.manylinux2014_$1"
    packaging/pack-debs.sh "$1" "$built" "$out"
)

use_binutils_for() {
    PATH=/usr/$1-linux-gnu/bin:$PATH
}

build_for_windows() {
    scripts/windows/build.sh dist
    cp dist/windows/*.whl "$out"
}

[ $# -gt 0 ] || set -- ""
for wanted; do
    case $wanted in
    x86_64 | aarch64 | windows) ;;
    *) echo "TARGETS takes x86_64, aarch64 or both, not '$wanted'" >&2 && exit 2 ;;
    esac
done

rm -rf "$out"
mkdir -p "$out"
# The wheels and the Debian packages each get a copy.
export THIRD_PARTY_LICENSES="$out/THIRD-PARTY-LICENSES"
python packaging/licenses.py >"$THIRD_PARTY_LICENSES"
for wanted; do
    if [ "$wanted" = windows ]; then
        build_for_windows
    else
        build_for_musl "$wanted"
        build_for_glibc "$wanted"
    fi
done
packaging/pack-node.sh "$out" dist "$@"
pyproject-build --sdist --no-isolation --outdir "$out"
(cd "$out" && sha256sum -- *) >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" "$out"
ls -l "$out"
