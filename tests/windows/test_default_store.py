r"""%ProgramData%\joblock."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.files import record
from harness.fronts import BUSY, names_holder
from windows.wine import JOBLOCK_EXE, STAGE, WineProcess, python, spell


@pytest.fixture
def default_store():
    store = Path(os.environ["WINEPREFIX"], "drive_c/ProgramData/joblock")
    shutil.rmtree(store, ignore_errors=True)
    return store


@pytest.mark.parametrize("unset", [{}, {"JOBLOCK_STORE": ""}])
def test_it_is_created_in_program_data(front, default_store, unset):
    assert front.runs("job", spawn={"env": unset})
    assert record(default_store)["status"] == "complete"


def test_a_bare_environment_finds_the_same_lock(front, default_store):
    holder = front.hold("job")
    bare = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], env={'A': 'B'}))"
    refused = python(bare, JOBLOCK_EXE, "run", "job", "-E", BUSY, "--", "hostname").result()
    assert refused.returncode == BUSY
    assert names_holder(refused.stderr, holder.pid)


@pytest.fixture
def as_nobody(scratch):
    """The prefix of a command for another account, which in Wine is another Unix user."""
    home = scratch / "home"
    home.mkdir()
    shutil.chown(home, 65534)
    prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    prefix += ["env", "--chdir", home, f"HOME={home}", f"TMPDIR={home}", f"WINEPREFIX={home}"]

    def run(*command):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        subprocess.run([*prefix, *command], check=True, **quiet)

    run("wineserver", "--persistent")
    try:
        run("wine", "wineboot", "--init")
        yield prefix
    finally:
        run("wineserver", "--kill")
        run("wineserver", "--wait")


@pytest.mark.root
def test_two_accounts_exclude_each_other(scratch, as_nobody):
    """Files inherit no rights under Wine, so the second account may only read this one."""
    shim = Path(os.environ["WINEPREFIX"], "drive_c/windows/system32/bcryptprimitives.dll")
    for program in (JOBLOCK_EXE, STAGE / "driver.exe", STAGE / "joblock.dll", shim):
        shutil.copy(program, scratch)

    def start(account=()):
        job = f"joblock.exe run job -E {BUSY} -- driver.exe job -"
        line = f"set ProgramData={spell(scratch)}&& cd /d {spell(scratch)} && {job}"
        return WineProcess(["cmd", "/c", line], prefix=account)

    ours = start()
    assert ours.entered(), ours.errors
    refused = start(as_nobody).result()
    assert refused.returncode == BUSY
    assert names_holder(refused.stderr, ours.pid)
    assert ours.finish() == 0

    theirs = start(as_nobody)
    assert theirs.entered(), theirs.errors
    assert start().wait() == BUSY
    assert "locked but not recorded" in theirs.errors
    assert theirs.finish() == 0
