#!/bin/sh
# Four languages start one job at once. Usage: race.sh C_RACER PHP_EXTENSION
set -eu
here=$(dirname "$0")
JOBLOCK_STORE=$(mktemp -d)
export JOBLOCK_STORE
trap 'rm -r "$JOBLOCK_STORE"' EXIT

printf '\nFour programs start the job "demo":\n\n'
php -d extension="$2" "$here/racer.php" &
python3 "$here/racer.py" &
"$1" &
# shellcheck disable=SC2016 # the job's own shell expands it
joblock run demo -- sh -c 'echo "shell   runs the job as pid $PPID"; sleep 2' 2>&1 |
    sed 's/^joblock:/shell   skips:/' &
wait

printf '\nThe lock file:\n\n%s\n\njoblock status:\n\n' "$(cat "$JOBLOCK_STORE/demo.lock")"
joblock status
