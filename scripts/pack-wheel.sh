#!/bin/sh
# Packs a module and a command that are already compiled, which `maturin build` would compile again.
# Usage: pack-wheel.sh MODULE COMMAND DIRECTORY
set -eu
tools=build/venv/bin
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

case $2 in
*.exe) platform=win_amd64 module=_native.pyd strip=x86_64-w64-mingw32-strip ;;
*)
    # What was linked here runs on this glibc and on later ones.
    glibc=$(getconf GNU_LIBC_VERSION | sed 's/glibc //; s/\./_/')
    platform=manylinux_${glibc}_$(uname -m) module=_native.abi3.so strip=strip
    ;;
esac

# maturin insists on its data directory, even to write the metadata.
mkdir -p bindings-python/joblock.data
if ! said=$($tools/maturin pep517 write-dist-info --metadata-directory "$work" -i $tools/python 2>&1); then
    echo "$said" >&2
    exit 1
fi
rmdir bindings-python/joblock.data
information=$(echo "$work"/*.dist-info)
sed -i "s/^\(Tag: .*-\).*/\1$platform/" "$information/WHEEL"
[ -z "${THIRD_PARTY_LICENSES:-}" ] || cp "$THIRD_PARTY_LICENSES" "$information/licenses"

tar -C bindings-python/python --exclude __pycache__ -c . | tar -C "$work" -x
scripts=${information%.dist-info}.data/scripts
mkdir -p "$scripts"
$strip --strip-debug "$1" -o "$work/joblock/$module"
# Only now, since strip can damage a file that patchelf has changed.
[ -z "${MUSL_NAME:-}" ] || patchelf --replace-needed libc.so "$MUSL_NAME" "$work/joblock/$module"
$strip --strip-debug "$2" -o "$scripts/${2##*/}"
$tools/wheel pack "$work" --dest-dir "$3" >/dev/null
