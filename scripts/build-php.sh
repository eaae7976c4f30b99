#!/bin/sh
# Builds a minimal PHP from Debian's source package into build/, unless that has been done.
# Usage: build-php.sh DEBIAN-RELEASE VERSION zts|nts
set -eu
release=$1
version=$2
threads=$3
prefix=$PWD/build/php-$version-$threads
[ ! -e "$prefix/ready" ] || exit 0
scripts/need.sh autoconf bison build-essential dpkg-dev pkg-config re2c xz-utils
echo "Building PHP $version into $prefix"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
trap 'exit 1' INT TERM
cd "$work"

# With lists of its own, apt needs no root and the machine's sources stay as they are.
private_apt() {
    apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o APT::Sandbox::User=root "$@"
}

quietly() {
    "$@" >"$work/log" 2>&1 || { tail -n 50 "$work/log" >&2 && exit 1; }
}

# shellcheck disable=SC2016 # apt expands this
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
if [ -z "$mirror" ]; then
    echo "PHP's source comes from Debian, and apt knows no mirror of it: run apt-get update" >&2
    exit 1
fi
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >sources.list
mkdir -p lists/partial cache source
private_apt update
private_apt source --download-only "php$version"
tar -xf php*.orig.tar.xz -C source --strip-components 1
cd source

[ -e configure ] || quietly ./buildconf --force
thread_safety=$([ "$threads" = nts ] || echo --enable-zts)
quietly ./configure --prefix="$prefix" CFLAGS=-O0 ${thread_safety:+"$thread_safety"} \
    --disable-all --disable-cgi --disable-phpdbg --disable-zend-signals --without-pcre-jit \
    --enable-embed=shared --enable-opcache --disable-opcache-jit --enable-pcntl --enable-posix
quietly make -j "$(nproc)"
quietly make install
touch "$prefix/ready"
