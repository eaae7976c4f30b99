"""`make install`, whole and in parts."""

import pytest

pytestmark = pytest.mark.timeout(1800)
INSTALL = 'make -s -C "$ROOT" DESTDIR="$PWD/staged" PREFIX=/opt/joblock'
# The staged tree, as its own root.
PKG_CONFIG = "PKG_CONFIG_SYSROOT_DIR=$PWD/staged PKG_CONFIG_PATH=$P/lib/pkgconfig pkg-config"


@pytest.fixture
def installed(sh, scratch):
    def install(target):
        sh(f"{INSTALL} {target}")
        return lambda line: sh(line, P=scratch / "staged/opt/joblock")

    return install


def test_everything_stays_under_the_prefix(installed):
    sh = installed("install")
    assert sh("ls staged; ls staged/opt; ls $P") == "opt\njoblock\nbin\netc\ninclude\nlib\nshare\n"


@pytest.mark.root
def test_a_system_prefix_gets_the_default_store(sh):
    sh('make -s -C "$ROOT" DESTDIR="$PWD/staged" install-command')
    assert sh("stat -c %a staged/var/lib/joblock") == "770\n"


def test_the_command(installed):
    sh = installed("install-command")
    assert sh("$P/bin/joblock run job -- echo ran") == "ran\n"
    assert "time-limit" in sh("MANPATH=$P/share/man man joblock-run")
    complete = (
        "COMP_WORDS=(joblock sta); COMP_CWORD=1; _joblock joblock sta joblock; echo $COMPREPLY"
    )
    assert sh(f"set +eu; . $P/share/bash-completion/completions/joblock; {complete}") == "status\n"


def test_the_library_needs_no_php(installed):
    sh = installed("install-library PHP_CONFIG=/no/php PHP=/no/php")
    strict = '-Wall -Wextra -Werror -pedantic "$ROOT/examples/rotate.c"'
    sh(f"cc -std=c99 {strict} $({PKG_CONFIG} --cflags --libs joblock) -o shared")
    sh(f"cc -std=c99 {strict} -I$P/include $P/lib/libjoblock.a -lpthread -ldl -lm -o static")
    sh("c++ -x c++ -std=c++11 -Wall -Wextra -Werror -pedantic -fsyntax-only $P/include/joblock.h")
    assert "[libjoblock.so.0]" in sh("readelf -d shared")
    sh("touch log; LD_LIBRARY_PATH=$P/lib ./shared log; touch log; ./static log")
    assert '"run":2' in sh("cat locks/rotate.lock")

    listing = sh("nm --extern-only --defined-only --format=just-symbols $P/lib/libjoblock.a")
    assert {symbol.split("_")[0] for symbol in listing.split()} == {"joblock"}


def test_the_extension(sh):
    sh('make -s -C "$ROOT" install-extension PREFIX="$PWD/home"')
    job = r"""php -r 'echo Joblock\with_lock("job", fn () => "ran");'"""
    assert sh(f"PHP_INI_SCAN_DIR=home/etc/php/conf.d {job}") == "ran"
    assert "No syntax errors" in sh("php -n -l home/share/php/joblock/joblock.stub.php")
