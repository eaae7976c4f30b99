#!/bin/sh
# Writes to $SEEN.ARGUMENT all that it was given, and prints a line on each stream.
{
    printf '[%s]' "$@"
    echo " in $PWD at $(nice) with $(od -c)"
    # bash adds these two, and the wrapper its own.
    env | grep -v -e ^JOBLOCK_ -e ^SHLVL= -e ^_= | sort
} >"$SEEN.$1"
echo "output of $1"
echo "error of $1" >&2
