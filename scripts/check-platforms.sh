#!/bin/sh
# Compiles and lints, without linking or running, for the platforms that no test reaches.
#
# The PHP extension is left out, since it needs each platform's PHP headers. So is the C inside
# ring, which needs each platform's C library: Cargo skips a build script that is overridden.
set -eu
. scripts/cross.sh
# Otherwise musl has no shared libraries.
export RUSTFLAGS=-Ctarget-feature=-crt-static
ring=ring_core_$(cargo pkgid --locked ring | sed 's/.*@//' | tr . _)_
for target in aarch64-apple-darwin x86_64-unknown-freebsd x86_64-unknown-linux-musl; do
    need_target $target
    echo "Checking $target"
    cargo clippy --locked --quiet --target $target --config "target.$target.$ring.rustc-cfg=[]" \
        --workspace --exclude joblock-php -- -D warnings
done
