"""The guide to shared hosting, followed by an account with no root and a PHP that may do little."""

import os
import re
import shutil
import zipfile

import pytest

from harness import stage
from harness.process import Process, run
from harness.system import as_user

pytestmark = [
    pytest.mark.root,
    pytest.mark.skipif("PHP" in os.environ, reason="the account may not reach another PHP"),
]

GUIDE = (stage.ROOT / "docs/guides/shared-hosting.md").read_text()
ACCOUNT = 41003
RESTRICTIONS = """
open_basedir = {home}/payouts.php:{home}/data
disable_functions = exec, proc_open, dl, system, passthru, shell_exec, popen, pcntl_exec, putenv
enable_dl = Off
"""
WORK = """
    function_exists('proc_open') || ini_get('open_basedir') === '' ? exit(9) : print("paid\\n");
    while (file_exists(__DIR__ . '/data/hold')) usleep(1000);
    if (file_exists(__DIR__ . '/data/fail')) throw new RuntimeException('the bank is closed');
"""


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


def follow_the_guide(archive, scratch):
    home, host = scratch / "home", scratch / "host"
    (home / "data").mkdir(parents=True)
    host.mkdir()
    (host / "restrictions.ini").write_text(RESTRICTIONS.format(home=home))
    (host / "sendmail").write_text('#!/bin/sh\ncat >> "$HOME/mail"\n')
    (host / "sendmail").chmod(0o755)
    shutil.copy(archive, home)
    (home / "payouts.php").write_text(blocks("php")[0].replace("// ... the work ...", WORK))
    os.chown(home, ACCOUNT, ACCOUNT)
    variables = {"HOME": home, "PATH": f"{host}:/usr/bin:/bin", "PHP_INI_SCAN_DIR": host}
    how = {**as_user(ACCOUNT), "cwd": home, "env": variables}

    def succeed(line):
        result = run(["sh", "-ec", line], **how)
        assert result.returncode == 0, result
        return result.stdout

    unpack, look = blocks("sh")
    job, watch = (line.split(maxsplit=5)[5] for line in blocks("text")[0].splitlines())
    succeed(unpack)

    (home / "data/hold").touch()
    first = Process(["sh", "-c", job], **how)
    assert first.hear() == "paid", first.errors
    assert succeed(job) == ""
    (home / "data/hold").unlink()
    assert first.wait() == 0
    assert re.search("payouts +complete", succeed(look))
    assert succeed(watch) == "" and not (home / "mail").exists()

    (home / "data/fail").touch()
    assert run(["sh", "-c", job], **how).returncode == 255
    succeed(watch)
    mail = (home / "mail").read_text()
    assert "you@example.com" in mail and "the bank is closed" in mail


def test_the_guide(scratch):
    archive = scratch / "php_joblock-test.zip"
    with zipfile.ZipFile(archive, "w") as files:
        files.write(stage.extension(), "joblock.so")
        files.write(stage.command(), "joblock")
    follow_the_guide(archive, scratch)
