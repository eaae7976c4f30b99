#!/bin/sh
# Packs what is already compiled as Debian packages. Usage: pack-debs.sh ARCHITECTURE BUILT DIRECTORY
set -eu
built=$2
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
source=$work/joblock
version=$(cargo pkgid --locked joblock | sed 's/.*[#@]//')
maintainer=${MAINTAINER:-$(git log -1 --format='%an <%ae>')}
multiarch=$1-linux-gnu

mkdir "$source"
cp -R packaging/debian dist/share include/joblock.h bindings-php/stubs/joblock.stub.php "$source"
cp "$built/joblock" CHANGELOG.md "$THIRD_PARTY_LICENSES" "$source"
cp "$built/libjoblock_ffi.so" "$source/libjoblock.so.$version"
scripts/seal-archive.sh "$built/libjoblock_ffi.a" "$source/libjoblock.a"
[ "$1" != "$(uname -m)" ] || cp "$built/libjoblock_php.so" "$source/joblock.so"
sed "s|@LIBDIR@|/usr/lib/$multiarch|; s|@INCLUDEDIR@|/usr/include|; s|@VERSION@|$version|" \
    ffi/joblock.pc.in >"$source/joblock.pc"

sed "s/^/ /; s/^ $/ ./" LICENSE-MIT >>"$source/debian/copyright"
sed -i "s|@MAINTAINER@|$maintainer|; s|@NATIVE@|$(dpkg --print-architecture)|" "$source/debian/control"
cat >"$source/debian/changelog" <<END
joblock ($version) unstable; urgency=medium

  * Version $version. CHANGELOG.md has the changes and the upgrade steps.

 -- $maintainer  $(git log -1 --format=%cD)
END

# Nothing is compiled here, so its warnings about the compiler say nothing.
if ! said=$(cd "$source" && dpkg-buildpackage --build=any --host-type "$multiarch" \
    --no-sign --no-check-builddeps --no-pre-clean 2>&1); then
    echo "$said" >&2
    exit 1
fi
mv "$work"/*.deb "$3"
