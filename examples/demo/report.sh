#!/bin/sh
# A few seconds of made-up jobs, and the report of them. Usage: report.sh FILE
set -eu
JOBLOCK_STORE=$(mktemp -d)
export JOBLOCK_STORE
trap 'rm -r "$JOBLOCK_STORE"' EXIT

printf '\nFive more jobs run. One fails, one is killed, and one keeps a second run out:\n\n'
{
    joblock run backup --schedule '0 2 * * *' -- sh -c 'sleep 2; exit 1' &
    joblock run sync --schedule '*/5 * * * *' -- sleep 3 &
    # shellcheck disable=SC2016 # the job's own shell expands it
    joblock run import -- sh -c 'sleep 1; kill -KILL $PPID' &
    for _ in 1 2 3 4; do
        joblock run mail -- sleep 0.4
    done
    joblock run sync -- sleep 3
    joblock run payouts --schedule '0 4 * * MON-FRI' -- sleep 1
    wait
} 2>/dev/null
joblock history

joblock report --since 10s --output "$1"
printf '\nOpen their report in a browser:\n\n%s\n' "$1"
