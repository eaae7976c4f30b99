# shellcheck shell=sh
# Sourced by what runs Windows programs. It sets Wine and Windows's Python up, until the shell exits.
. scripts/cross.sh
conda_create build/windows/python --platform win-64 python=3.11

compile() {
    x86_64-w64-mingw32-gcc -std=c99 -Wall -Wextra -Werror -Iinclude "$@"
}

# Wine would otherwise offer to download .NET and a browser, and add itself to the desktop's menus.
export WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=
export WINEPREFIX="$PWD/build/windows/wine" WINEDEBUG=-all LC_ALL=C.UTF-8 DISPLAY=
mkdir -p "$WINEPREFIX"
# These reach the server of this prefix and its programs, and no others.
trap 'wineserver --kill && wineserver --wait' EXIT
trap 'exit 1' HUP INT TERM
# Started by a test, the server and its services would keep that test's pipes open.
wineserver --persistent
wine wineboot --init </dev/null >build/windows/wineboot.log 2>&1
compile -shared scripts/windows/bcryptprimitives.c -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
