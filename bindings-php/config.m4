dnl For phpize and PIE. Cargo does the building: see Makefile.frag.

PHP_ARG_ENABLE([joblock], [whether to build joblock],
  [AS_HELP_STRING([--enable-joblock], [Build the joblock extension])], [yes])

if test "$PHP_JOBLOCK" != "no"; then
  dnl build.rs refuses too, but only after minutes of compiling.
  if test "$("$PHP_EXECUTABLE" -n -r 'echo PHP_VERSION_ID;')" -ge 80600; then
    AC_MSG_ERROR([this joblock supports PHP 8.1 to 8.5: get a newer joblock, choose another PHP with --with-php-config, or use the joblock command])
  fi
  AC_PATH_PROG([CARGO], [cargo])
  if test -z "$CARGO"; then
    AC_MSG_ERROR([joblock needs Rust's cargo, and libclang])
  fi
  JOBLOCK_PHP_CONFIG=$(command -v "$PHP_CONFIG")
  PHP_SUBST([CARGO])
  PHP_SUBST([JOBLOCK_PHP_CONFIG])
  PHP_MODULES="$PHP_MODULES \$(phplibdir)/joblock.so"
  PHP_ADD_MAKEFILE_FRAGMENT([$abs_srcdir/Makefile.frag], [$abs_srcdir], [.])
fi
