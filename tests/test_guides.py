"""The lines that the guides to cron, hosts, systemd and self-locking scripts say to copy."""

import re
import shlex

import pytest

from harness import stage
from harness.fronts import SHELL, C
from harness.process import Process, run

DOCS = stage.ROOT / "docs"


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    assert found, page
    return found


def lines_to_run(page, language):
    return re.findall(r"joblock run .*", "".join(blocks(page, language)))


@pytest.fixture
def environment(directory, scratch):
    """The jobs that the guides name are programs that say that they ran."""
    (scratch / "bin").mkdir()
    for name in ("rsync", "backup.sh", "send-report", "sh"):
        (scratch / "bin" / name).write_text(f"#!/bin/sh\necho ran >> {scratch}/ran\n")
        (scratch / "bin" / name).chmod(0o755)
    path = f"{stage.command().parent}:/usr/bin:/bin"
    return {"JOBLOCK_STORE": directory, "PATH": path, "TMPDIR": scratch}


def with_stand_ins(environment):
    return {**environment, "PATH": f"{environment['TMPDIR']}/bin:{environment['PATH']}"}


@pytest.mark.parametrize(
    "line",
    lines_to_run("guides/cron.md", "crontab")
    + lines_to_run("guides/systemd-and-containers.md", "ini"),
)
def test_a_line_runs_its_job_unless_it_is_busy(line, environment, directory, scratch):
    holder = C.hold(shlex.split(line)[2], store=directory)
    assert run(["/bin/sh", "-c", line], env=with_stand_ins(environment)).returncode == 0
    assert not (scratch / "ran").exists()
    holder.finish()
    assert run(["/bin/sh", "-c", line], env=with_stand_ins(environment)).returncode == 0
    assert (scratch / "ran").read_text() == "ran\n"


def test_five_hosts_run_one_tick_once(environment, new_database, scratch):
    (line,) = lines_to_run("guides/five-hosts.md", "crontab")
    environment = {**with_stand_ins(environment), "JOBLOCK_STORE": new_database("postgres").url()}
    for ticks, tick in enumerate(["2026-01-01T10:00:01Z", "2026-01-01T10:01:00Z"], 1):
        fired = line.replace(" -- ", f" --at {tick} -- ")
        hosts = [Process(["/bin/sh", "-c", fired], env=environment) for _ in range(5)]
        assert [(host.wait(), host.errors) for host in hosts] == [(0, "")] * 5
        assert (scratch / "ran").read_text() == "ran\n" * ticks


@pytest.mark.parametrize("language", ["sh", "python", "php"])
def test_a_script_that_locks_itself(language, environment, directory, scratch):
    script = scratch / "payouts"
    script.write_text(blocks("guides/self-locking.md", language)[0])
    script.chmod(0o755)
    line = [*{"sh": [], "python": stage.python(), "php": stage.php()}[language], script]
    holder = C.hold("payouts", store=directory)
    assert run(line, env=environment).stdout == ""
    holder.finish()
    lent = ["joblock", "run", "payouts", "--lend", "--", *line]
    assert [run(it, env=environment).stdout for it in (line, lent)] == ["paying\n"] * 2
    assert SHELL.status("payouts", store=directory)["run"] == 3


@pytest.mark.parametrize("line", lines_to_run("options.md", "sh"))
def test_the_examples_of_the_options(line, environment):
    result = run(["/bin/sh", "-c", line], env=environment)
    assert (result.returncode, result.stderr, result.stdout.count("\n")) == (0, "", 1)
