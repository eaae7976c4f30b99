"""The guide to shared hosting, followed by an account with no root and a PHP that may do little."""

import os
import re
import shutil
import zipfile

import pytest

from harness import stage
from harness.host import Host
from harness.process import Process, run

pytestmark = [
    pytest.mark.root,
    pytest.mark.skipif("PHP" in os.environ, reason="the account may not reach another PHP"),
]

GUIDE = (stage.ROOT / "docs/guides/shared-hosting.md").read_text()
HOME, PROVIDED = "/home/alice", "/var/lib/provider"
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
    host = Host(scratch / "host")
    home, provided = host.path(HOME), host.path(PROVIDED)
    (home / "data").mkdir()
    provided.mkdir()
    (provided / "restrictions.ini").write_text(RESTRICTIONS.format(home=HOME))
    (provided / "sendmail").write_text('#!/bin/sh\ncat >> "$HOME/mail"\n')
    (provided / "sendmail").chmod(0o755)
    shutil.copy(archive, home)
    (home / "payouts.php").write_text(blocks("php")[0].replace("// ... the work ...", WORK))
    variables = {"HOME": HOME, "PATH": f"{PROVIDED}:/usr/bin:/bin", "PHP_INI_SCAN_DIR": PROVIDED}
    shell = [*host.prefix("alice"), "env", f"--chdir={HOME}", "sh", "-ec"]

    def succeed(line):
        result = run([*shell, line], env=variables)
        assert result.returncode == 0, result
        return result.stdout

    unpack, look = blocks("sh")
    job, watch = (line.split(maxsplit=5)[5] for line in blocks("text")[0].splitlines())
    succeed(unpack)
    assert succeed(watch) == "" and not (home / "mail").exists()

    (home / "data/hold").touch()
    first = Process([*shell, job], env=variables)
    assert first.hear() == "paid", first.errors
    assert succeed(job) == ""
    assert succeed("php -d extension=joblock/joblock.so payouts.php") == ""
    (home / "data/hold").unlink()
    assert first.wait() == 0
    assert re.search("payouts +complete", succeed(look))
    assert succeed(watch) == "" and not (home / "mail").exists()

    (home / "data/fail").touch()
    assert run([*shell, job], env=variables).returncode == 255
    succeed(watch)
    mail = (home / "mail").read_text()
    assert "you@example.com" in mail and "RuntimeException" in mail
    assert "the bank is closed" not in mail


def test_the_guide(scratch):
    archive = scratch / "php_joblock-test.zip"
    with zipfile.ZipFile(archive, "w") as files:
        files.write(stage.extension(), "joblock.so")
        files.write(stage.command(), "joblock")
    follow_the_guide(archive, scratch)
