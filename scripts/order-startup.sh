#!/bin/sh
# Prints cli/startup.ld, given the statically linked command with its symbols:
#
#     scripts/order-startup.sh "$(CARGO_PROFILE_RELEASE_STRIP=false scripts/build-command.sh release)"
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

"$1" run job --store "$work" -- true
valgrind --quiet --tool=callgrind --demangle=no --callgrind-out-file="$work/profile" \
    "$1" run job --store "$work" -- true
sed -n "s/^c\{0,1\}fn=([0-9]*) \([^']*\).*/\1/p" "$work/profile" | LC_ALL=C sort -u >"$work/called"

cat <<'END'
/* Puts the code that `joblock run` executes side by side, which spares it half of the page
   faults in its own file. Made by scripts/order-startup.sh. If it goes stale, only a little speed is lost. */
SECTIONS {
  .text.run : {
END
# Rust's functions each have a section. The hashes in their names change from build to build.
sed -n 's/17h[0-9a-f]\{16\}E.*//; s/Cs[0-9A-Za-z]*_/*/g; s/[$]/?/g; s/^_ZN.*\|^_R.*/    *(.text*.&*)/p' \
    "$work/called" | uniq
# The C library's go by object file.
nm -A --defined-only "$(cc -print-file-name=libc.a)" 2>/dev/null |
    awk -F '[: ]' 'NR == FNR { called[$0]; next } $NF in called { print "    *libc.a:" $2 "(.text .text.*)" }' \
        "$work/called" - | LC_ALL=C sort -u
printf '  }\n} INSERT AFTER .text;\n'
