#!/bin/sh
# usage: fuzz.sh SECONDS [TARGET...]
# Builds the fuzz targets, and runs each one that is named for that long. The corpus, and any input
# that fails, stay in build/fuzz.
set -eu

seconds=$1
shift
out=$PWD/build/fuzz
PATH=$PWD/build/tools/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --debug --locked --root build/tools cargo-fuzz

cp Cargo.lock .fuzz/
# A sanitizer needs nightly Rust, and the parsers have no unsafe code.
cargo fuzz build --fuzz-dir .fuzz --sanitizer none --codegen-units 16 --target-dir "$out/target"

for target; do
    mkdir -p "$out/$target"
    # In 1 GiB of address space, merely to set too much aside is a crash.
    FUZZ_CORPUS=$out/$target prlimit --as=1073741824 "$out"/target/*/release/"$target" "$out/$target" \
        -max_total_time="$seconds" -max_len=8192 -print_final_stats=1 -artifact_prefix="$out/$target-"
done
