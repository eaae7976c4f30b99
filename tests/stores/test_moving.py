"""A job follows its default store: from /tmp, and from a home to /var/lib/joblock."""

import itertools
import os

import pytest

from harness import stage
from harness.clock import at
from harness.fronts import FRONTS, SHELL, C
from harness.host import ACCOUNTS
from harness.process import Process, run

pytestmark = pytest.mark.root
SYSTEM, ALICES = "/var/lib/joblock", "/home/alice/.local/state/joblock"
PERIOD = {"once_per": "1d", "at": 1792981800}
FAILING = ["--once-per=1d", "--at=1792981800", "--keep-output", "--", "sh", "-c", "echo x; exit 3"]


def left_in_tmp(host):
    return sorted(file.name for file in host.path("tmp").iterdir() if file.is_file())


def assert_has_it_all(host, user, name="job"):
    prefix = host.prefix(user)
    assert not C.runs(name, prefix=prefix, **PERIOD)
    status = C.status(name, prefix=prefix)
    assert (status["exit_code"], status["path"].startswith("/tmp")) == (3, False)
    assert [run["run"] for run in C.history(name, prefix=prefix)] == [1]
    assert host.joblock("log", name, user=user).stdout == "x\n"


@pytest.mark.parametrize("user", ["root", "alice"])
def test_everything_comes_along(front, host, user):
    host.joblock("run", "job", "--store=/tmp", *FAILING, user=user)
    assert not front.runs("job", prefix=host.prefix(user), **PERIOD)
    assert left_in_tmp(host) == []
    assert_has_it_all(host, user)


def test_a_job_follows_a_user_who_joins_the_system_store(host):
    host.joblock("run", "job", *FAILING, user="alice")
    host.shell(f"install -d -m 0770 -g alice {SYSTEM}")
    assert_has_it_all(host, "alice")
    assert (host.path(SYSTEM) / "job.lock").exists() and not os.listdir(host.path(ALICES))


def test_a_job_that_was_only_declared_is_still_expected(host):
    host.joblock("declare", "job", "--schedule=* * * * *", user="alice")
    assert C.runs("other", prefix=host.prefix())
    host.shell(f"chgrp -R alice {SYSTEM}")
    later = [f"{name}={value}" for name, value in at("2100-01-01").items()]
    result = run([*host.prefix("alice"), "env", *later, stage.command(), "check"])
    assert (result.returncode, "job missed" in result.stdout) == (2, True), result
    assert C.runs("job", prefix=host.prefix("alice"))
    assert C.status("job", prefix=host.prefix("alice"))["next_due"]
    assert not os.listdir(host.path(ALICES))


def test_hooks_remember_what_they_were_told(host):
    def told(program):
        hooks = ["--on-alert=echo alert", "--on-recovery=echo recovery"]
        result = host.joblock("run", "job", *hooks, "--", program, user="alice")
        return result.stdout + result.stderr

    assert told("false") == "alert\n"
    host.shell(f"install -d -m 0770 -g alice {SYSTEM}")
    assert told("true") == "recovery\n"
    assert not os.listdir(host.path(ALICES))


def test_watch_tells_of_jobs_that_have_yet_to_move(host):
    host.joblock("run", "job", "--store=/tmp", *FAILING)
    assert "exit code 3" in host.joblock("watch").stdout
    assert host.joblock("watch").stdout == ""


@pytest.mark.parametrize(("first", "second"), [("root", "web"), ("web", "root")])
def test_those_who_share_the_store_bring_each_others_jobs(host, first, second):
    assert C.runs("job", prefix=host.prefix(first), store="/tmp", **PERIOD)
    host.shell(f"install -d -m 0770 -g web {SYSTEM}")
    assert not C.runs("job", prefix=host.prefix(second), **PERIOD)


def test_what_0_2_left_shows_the_same_after_its_move(host):
    fixtures = stage.ROOT / "tests/fixtures/0.2/file/store"
    host.shell(f"cp {fixtures}/* /tmp")

    def everything():
        jobs = SHELL.statuses(prefix=host.prefix())
        histories = [C.history(job["name"], prefix=host.prefix()) for job in jobs]
        return [{**job, "path": None} for job in jobs], histories

    before = everything()
    assert len(before[0]) > 10
    for name in {job["name"].partition("#")[0] for job in before[0]} - {"planned", "reindex"}:
        host.joblock("declare", name)
    assert everything() == before
    assert not [name for name in left_in_tmp(host) if name.startswith(("backup", "resize"))]


@pytest.mark.parametrize("which", ["job", "--all"])
@pytest.mark.parametrize("has_run", [True, False])
def test_a_pause_comes_along_and_can_be_ended(host, which, has_run):
    if has_run:
        assert C.runs("job", prefix=host.prefix("alice"), store="/tmp")
    host.joblock("pause", which, "--for=inf", "--store=/tmp", user="alice")
    assert not C.runs("job", prefix=host.prefix("alice"))
    assert left_in_tmp(host) == []
    assert not C.runs("job", prefix=host.prefix("alice"))
    host.joblock("resume", which, user="alice")
    assert C.runs("job", prefix=host.prefix("alice"))


def test_roots_pause_of_all_holds_until_the_user_ends_it(host):
    host.joblock("pause", "--all", "--store=/tmp")
    assert not C.runs("job", prefix=host.prefix("alice"))
    host.joblock("resume", "--all", user="alice")
    assert C.runs("job", prefix=host.prefix("alice"))


def test_a_job_that_is_held_there_is_busy_seen_and_awaited(host):
    root = host.prefix()
    holder = SHELL.hold("job", prefix=root, store="/tmp")
    assert not any(front.runs("job", prefix=root) for front in FRONTS)
    assert f"pid {holder.pid}" in SHELL.attempt("job", prefix=root).stderr
    assert host.joblock("pause", "--all", "--wait=0.1").returncode == 124
    host.joblock("resume", "--all")
    waiter = C.start("job", prefix=root, wait=60)
    assert host.joblock("stop", "job").returncode == 0
    assert waiter.entered() and C.status("job", prefix=root)["run"] == 2


def test_what_is_declared_of_a_job_that_hangs_there_counts(host):
    SHELL.hold("job", prefix=host.prefix(), store="/tmp")
    declared = ["--overdue-after=1h", "--schedule=* * * * *"]
    assert host.joblock("run", "job", *declared, "--", "echo", "ran").stdout == ""
    assert C.status("job", prefix=host.prefix())["next_due"]
    assert "overdue=1" in host.joblock("check", env=at("2100-01-01")).stdout


def test_flock_there_is_a_holder_unless_it_is_on_the_same_line(host):
    flock = [*host.prefix(), "flock", "-n", "/tmp/job.lock"]
    holder = Process([*flock, "sh", "-c", "echo in; read _"])
    assert holder.hear() == "in" and not C.runs("job", prefix=host.prefix())
    holder.finish()
    assert C.runs("job", prefix=flock)
    assert host.joblock("run", "job", "--", *flock[-3:], "echo", "ran").stdout == "ran\n"
    assert left_in_tmp(host) == ["job.lock"]


def test_a_job_that_names_tmp_stays_there_and_can_be_paused(host):
    def runs():
        return host.joblock("flock", "-n", "/tmp/job.lock", "echo").returncode == 0

    assert runs()
    assert host.joblock("pause", "job").returncode == 0
    assert not runs()
    assert host.joblock("resume", "job").returncode == 0
    assert runs()
    assert [run["run"] for run in C.history("job", prefix=host.prefix())] == [2, 1]


def test_a_pause_of_a_job_that_has_not_moved_outlasts_a_reboot(host):
    assert C.runs("job", prefix=host.prefix(), store="/tmp")
    host.joblock("pause", "job")
    host.shell("rm /tmp/job.*")
    assert not C.runs("job", prefix=host.prefix())


def test_a_program_that_is_left_behind_is_pointed_out(front, host):
    assert C.runs("job", prefix=host.prefix())
    assert C.runs("job", prefix=host.prefix(), store="/tmp")
    result = host.joblock("check")
    assert (result.returncode, "has since run in /tmp" in result.stdout) == (3, True)
    assert "has since run in /tmp" in host.joblock("pause", "job").stderr
    host.joblock("resume", "job")
    assert "has since run in /tmp" in front.attempt("job", prefix=host.prefix()).stderr
    assert front.attempt("job", prefix=host.prefix()).stderr == ""


def test_a_job_in_two_former_stores_is_listed_once(host):
    assert C.runs("job", prefix=host.prefix("alice"))
    assert C.runs("job", prefix=host.prefix("alice"), store="/tmp")
    host.shell(f"install -d -m 0770 -g alice {SYSTEM}")
    assert len(SHELL.statuses(prefix=host.prefix("alice"))) == 1


def test_until_then_the_commands_say_where_the_records_are(host):
    assert C.runs("other", prefix=host.prefix())
    host.joblock("run", "job", "--store=/tmp", *FAILING)
    assert host.joblock("check").returncode == 2
    for line in ["status", "check", "pause other", "resume other"]:
        assert "still in /tmp" in host.joblock(*line.split()).stderr, line
    assert C.runs("job", prefix=host.prefix())
    assert host.joblock("status").stderr == ""


@pytest.mark.parametrize("user", ["root", "alice"])
def test_a_strangers_files_do_not_count(host, user):
    C.hold("job", prefix=host.prefix("bob"), store="/tmp", **PERIOD)
    for which in ("job", "--all"):
        host.joblock("pause", which, "--store=/tmp", user="bob")
    before = left_in_tmp(host)
    assert SHELL.statuses(prefix=host.prefix(user)) == []
    assert C.runs("job", prefix=host.prefix(user), **PERIOD)
    assert (C.status("job", prefix=host.prefix(user))["run"], left_in_tmp(host)) == (1, before)


@pytest.mark.parametrize("trick", ["chown", "symlink", "hard link"])
def test_nor_does_a_strangers_file_or_a_link_beside_ones_own(host, trick):
    assert C.runs("job", prefix=host.prefix(), store="/tmp", **PERIOD)
    period, other = host.path("tmp/job.lock.period"), host.path("tmp/other")
    if trick == "chown":
        os.chown(period, ACCOUNTS["bob"], 0)
    elif trick == "symlink":
        period.rename(other)
        period.symlink_to("other")
    else:
        os.link(period, other)
    assert C.runs("job", prefix=host.prefix(), **PERIOD)
    assert C.status("job", prefix=host.prefix())["run"] == 2


def test_of_many_first_runs_at_once_none_repeats_the_period(host):
    host.joblock("run", "job", "--store=/tmp", *FAILING)
    racers = [C.start("job", prefix=host.prefix(), gate=1, **PERIOD) for _ in range(8)]
    assert all(racer.hear() == "ready" for racer in racers)
    for racer in racers:
        racer.tell("go")
    assert not any(racer.entered() for racer in racers)
    assert_has_it_all(host, "root")


@pytest.mark.slow
@pytest.mark.parametrize("call", ["pwrite64", "?rename,?renameat", "?unlink,?unlinkat"])
def test_a_kill_at_any_step_loses_nothing(host, call):
    for step in itertools.count(1):
        name = f"job{step}"
        host.joblock("run", name, "--store=/tmp", *FAILING)
        host.joblock("pause", name, "--store=/tmp")
        kill = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={step}"]
        mover = run([*host.prefix(), *kill, stage.command(), "run", name, "--", "true"])
        assert not C.runs(name, prefix=host.prefix())
        host.joblock("resume", name)
        assert_has_it_all(host, "root", name)
        assert left_in_tmp(host) == []
        if mover.returncode == 0:
            break
    assert step > 3
