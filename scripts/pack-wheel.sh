#!/bin/sh
# Packs a module and a command that are already compiled, which `maturin build` would compile again.
# Usage: pack-wheel.sh MODULE COMMAND DIRECTORY
set -eu
tools=build/venv/bin
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

mkdir -p bindings-python/joblock.data
$tools/maturin pep517 write-dist-info --quiet --metadata-directory "$work" --interpreter $tools/python >/dev/null 2>&1
rmdir bindings-python/joblock.data
information=$(echo "$work"/*.dist-info)
scripts=${information%.dist-info}.data/scripts

# What was linked here runs on this glibc and on later ones.
glibc=$(getconf GNU_LIBC_VERSION | sed 's/glibc //; s/\./_/')
sed -i "s/^\(Tag: .*\)-linux_/\1-manylinux_${glibc}_/" "$information/WHEEL"

tar -C bindings-python/python --exclude __pycache__ -c . | tar -C "$work" -x
mkdir -p "$scripts"
strip --strip-debug "$1" -o "$work/joblock/_native.abi3.so"
strip --strip-debug "$2" -o "$scripts/joblock"
$tools/wheel pack "$work" --dest-dir "$3" >/dev/null
