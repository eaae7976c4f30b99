#!/bin/sh
# Several languages start one job at once. Usage: race.sh C_RACER PHP_EXTENSION [NPM_TARBALL]
set -eu
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export JOBLOCK_STORE="$work/locks"

printf '\nThese programs start the job "demo" at once:\n\n'
if [ $# -gt 2 ]; then
    mkdir "$work/joblock"
    tar -xzf "$3" -C "$work/joblock" --strip-components=1
    NODE_PATH=$work node "$here/racer.cjs" &
fi
php -d extension="$2" "$here/racer.php" &
python3 "$here/racer.py" &
"$1" &
# shellcheck disable=SC2016 # the job's own shell expands it
joblock run demo -- sh -c 'echo "shell   runs the job as pid $PPID"; sleep 2' 2>&1 |
    sed 's/^joblock:/shell   skips:/' &
wait

printf '\nThe lock file:\n\n%s\n\njoblock status:\n\n' "$(cat "$JOBLOCK_STORE/demo.lock")"
joblock status
