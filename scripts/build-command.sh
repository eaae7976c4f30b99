#!/bin/sh
# Builds the command in the given Cargo profile, and prints its path.
#
# Loading shared libraries would take longer than everything else that `joblock run` does, so it is
# linked statically where the C library allows.
set -eu
profile=$1
set --
if [ "$(uname)" = Linux ] && [ -f "$(cc -print-file-name=libc.a)" ]; then
    set -- -C target-feature=+crt-static -C relocation-model=static
    # Not every linker reads this script, and binutils' is always there.
    [ "$profile" = dev ] || set -- "$@" -C link-arg=-fuse-ld=bfd -C "link-arg=-T$PWD/cli/startup.ld"
fi
cargo rustc --locked --profile "$profile" -p joblock-cli --bin joblock -- "$@" >&2
[ "$profile" != dev ] || profile=debug
echo "${CARGO_TARGET_DIR:-target}/$profile/joblock"
