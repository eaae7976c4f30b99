#!/bin/sh
# A wrapper round rustc that links programs statically and leaves libraries alone. Cargo has one
# setting for both, so a static command and a Python module would compile everything twice.
case " $* " in
*" --crate-type bin "*" --target "*) exec "$@" -Ctarget-feature=+crt-static ;;
*) exec "$@" ;;
esac
