#!/bin/sh
# Packs the npm tarball from the addons that release.sh has compiled for glibc and for musl.
# Usage: pack-node.sh DIRECTORY PROFILE x86_64|aarch64|windows...
set -eu
out=$1
profile=$2
shift 2
wanted=$*

set --
for architecture in $wanted; do
    case $architecture in
    x86_64) platform=linux-x64 ;;
    aarch64) platform=linux-arm64 ;;
    *) continue ;;
    esac
    targets=${CARGO_TARGET_DIR:-target}/$architecture-unknown-linux
    set -- "$@" "$platform=$targets-gnu/$profile/libjoblock_node.so"
    set -- "$@" "$platform-musl=$targets-musl/$profile/libjoblock_node.so"
done
[ $# = 0 ] || scripts/pack-npm.sh "$out" "$@"
