#!/bin/sh
# Packs the npm tarball. Usage: pack-npm.sh DIRECTORY PLATFORM=LIBRARY...
#
# A PLATFORM is Node's name for it, such as linux-x64, with -musl added for that C library.
set -eu
out=$1
shift
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT

bindings-node/node_modules/.bin/tsc --project bindings-node --outDir "$package/lib"
for binary; do
    install -D "${binary#*=}" "$package/prebuilds/${binary%%=*}.node"
done
cp LICENSE-APACHE LICENSE-MIT ${THIRD_PARTY_LICENSES:+"$THIRD_PARTY_LICENSES"} "$package"
cp docs/node.md "$package/README.md"
# The README links to the rest of the manual.
cp -R docs/*.md docs/guides "$package"
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
node --print '
    const { devDependencies, prettier, ...manifest } = require("./bindings-node/package.json");
    JSON.stringify({ ...manifest, version: process.argv[1] }, null, 2);
' "$version" >"$package/package.json"
rm -f "$out"/joblock-*.tgz
npm pack --silent --pack-destination "$out" "$package" >/dev/null
