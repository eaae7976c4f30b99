"""Every line that these guides give for copying."""

import re

import pytest

from harness.clock import at
from harness.fronts import SHELL, C, names_holder
from harness.guides import Guide
from harness.process import Process, run, until


@pytest.fixture
def guide(scratch, directory):
    def load(page, blocks, places=(), **env):
        guide = Guide(page, scratch, {"JOBLOCK_STORE": directory, **env}, places)
        assert len(guide.blocks) == blocks, "each block needs a test"
        return guide

    return load


def test_a_job_is_red_or_hung(guide, ask, directory):
    page = guide("guides/trouble.md", 4)
    page.install("backup", "echo 'No space left on device' >&2; exit 1")
    assert page.run(2).returncode == 1
    C.hold("old-report", store=directory).finish("exit 1")
    hung = SHELL.hold("sync", store=directory, stalled_after=0)

    shown = page.run(0).stdout
    assert " stalled " in shown and "0 of 1 run succeeded" in shown
    assert shown.count("No space left on device") == 3

    page.install("backup", "true")
    assert [page.run(block).returncode for block in (1, 2, 3)] == [0, 0, 0]
    assert hung.wait() != 0 and C.runs("sync", store=directory)
    assert ask("status", "--alerts").stdout == ""


def test_being_told(guide, receiver, scratch):
    page = guide("guides/alerts.md", 4, PING_URL=receiver.check)
    page.install("backup", "echo copied")
    assert page.run(0).stdout == ""
    page.env.update(at("2100-01-01"))
    assert '"backup" missed its run' in page.run(0).stdout
    page.env["TZ"] = "Europe/Berlin"
    assert [page.run(1).stdout for _ in range(2)] == ["copied\n", ""]
    assert (page.run(2).stdout, receiver.events()) == ("copied\n", ["start", "success"])

    page.install("mail", '{ echo "$2"; cat; } >>mailbox')
    for lines in ["echo refused; exit 1"] * 4 + ["echo synced"] * 2:
        page.install("sync-files", lines)
        page.run(3)
    mail = "sync is in trouble\nrefused\nsync works again\nsynced\n"
    assert (scratch / "mailbox").read_text() == mail


def test_deploys(guide, directory, scratch):
    page = guide("guides/deploys.md", 2, RELEASE="v2")
    (scratch / "deploy").symlink_to(page.install("deploy", "echo in deploy; read _; exit 1"))
    holder = C.hold("backup", store=directory)
    deploy = page.start(0)
    until(lambda: names_holder(deploy.errors, holder.pid))
    assert holder.finish() == 0
    assert "deploying v2" in deploy.hear() and deploy.entered()
    assert not C.runs("new", store=directory)
    assert (deploy.finish(), C.runs("sync", store=directory)) == (1, True)

    assert re.search(r"^backup(, sync)?: paused .*\(moving the disk\)$", page.run(1).stdout, re.M)
    assert C.runs("backup", store=directory)


def test_moving_from_flock(guide, scratch):
    page = guide("flock.md", 4, places=["/var/lock"])
    page.install("backup", f"flock -n {scratch}/var/lock/backup.lock true || echo locked")
    assert [page.run(block).stdout for block in (0, 2)] == ["locked\n"] * 2
    shown = page.run(1).stdout
    assert "backup  complete" in shown and "2 of 2 runs succeeded" in shown

    script = page.install("script", page.blocks[3] + 'echo "in $1"; cat')
    assert Process([script, "script"], env=page.env).hear() == "in script"
    assert run([script, "second"], env=page.env).stdout == ""
    assert run(["flock", "-n", scratch / "var/lock/backup.lock", "true"]).returncode == 1
