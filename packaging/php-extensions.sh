#!/bin/sh
# Adds prebuilt PHP extensions to a directory of release files, named as PIE looks for them.
# Usage: php-extensions.sh DIRECTORY [PHP-CONFIG...]
#
# With no php-config, it builds for every PHP that it can get. Each archive has the static command
# in it too, so that a shared host needs no other upload.
set -eu
. scripts/cross.sh
out=$1
shift
profile=${JOBLOCK_PROFILE:-dist}
architecture=$(uname -m)
target=$architecture-unknown-linux-gnu
built=${CARGO_TARGET_DIR:-target}/$target/$([ "$profile" = dev ] && echo debug || echo "$profile")
version=$(cargo pkgid --locked joblock | sed 's/.*[#@]//')
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

if [ ! -e "$out/joblock-$architecture-linux" ]; then
    echo "$out has no command for $architecture yet: run make release first" >&2
    exit 2
fi
mkdir "$work/archive"
install "$out/joblock-$architecture-linux" "$work/archive/joblock"
cp LICENSE-APACHE LICENSE-MIT "$out/THIRD-PARTY-LICENSES" "$work/archive"

if [ $# = 0 ]; then
    conda_create build/php-8.1 php=8.1
    conda_create build/php-8.5 php=8.5
    scripts/build-php.sh bookworm 8.2 zts
    scripts/build-php.sh trixie 8.4 nts
    scripts/build-php.sh trixie 8.4 zts
    set -- php-config "$PWD"/build/php-8.*/bin/php-config
fi

# As for the other shared libraries: see release.sh.
export RUSTC_WORKSPACE_WRAPPER="$PWD/packaging/system-unwinder.sh"
LIBGCC=$(cc -print-file-name=libgcc_s.so.1)
BINDGEN_EXTRA_CLANG_ARGS="-I$(clang -print-resource-dir)/include -I/usr/include/$architecture-linux-gnu -I/usr/include"
export LIBGCC BINDGEN_EXTRA_CLANG_ARGS

for config; do
    PHP_CONFIG=$(command -v "$config") || { echo "there is no program $config" >&2 && exit 2; }
    PHP_CONFIG=$(realpath "$PHP_CONFIG")
    PHP=$("$PHP_CONFIG" --php-binary)
    export PHP PHP_CONFIG
    cargo zigbuild --locked --profile "$profile" -p joblock-php --target "$target.2.17"
    cp "$built/libjoblock_php.so" "$work/archive/joblock.so"
    "$PHP" -n -d "extension=$work/archive/joblock.so" -r 'Joblock\version();'

    minor=$("$PHP" -n -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')
    kind=$("$PHP" -n -r 'echo PHP_DEBUG ? "debug-" : "", PHP_ZTS ? "zts" : "nts";')
    name=php_joblock-${version}_php$minor-$(echo "$architecture" | sed s/aarch64/arm64/)-linux-glibc-$kind
    python3 -m zipfile --create "$out/$name.zip" "$work"/archive/*
done

rm -f "$out/SHA256SUMS"
(cd "$out" && sha256sum -- *) >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" "$out"
