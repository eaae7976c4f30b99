#!/bin/sh
# A wrapper round rustc that links shared libraries to $LIBGCC. Zig would give them LLVM's unwinder,
# which crashes when glibc ends a thread with GCC's, as it does for Python's daemon threads at exit.
case " $* " in
*" --crate-type cdylib "*) exec "$@" -Clink-arg="$LIBGCC" ;;
*) exec "$@" ;;
esac
