#!/bin/sh
# Copies the static library with every symbol but joblock_* made local, so that it cannot clash with
# another Rust library in the same program. Usage: seal-archive.sh FROM TO
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

grep -o 'joblock_[a-z_]*(' include/joblock.h | tr -d '(' | sort -u >"$work/public"
sed 's/^/--undefined=/' "$work/public" >"$work/roots"
ld -r --gc-sections --force-group-allocation "@$work/roots" "$1" -o "$work/joblock.o"
objcopy --keep-global-symbols="$work/public" --strip-debug --strip-unneeded \
    --remove-section=.llvmbc --remove-section=.llvmcmd "$work/joblock.o"
rm -f "$2"
ar rcs "$2" "$work/joblock.o"
