"""Stores that a deploy deletes or swaps, that hosts share, and that cannot be written."""

import os
import shutil
import subprocess

import pytest

from harness import stage
from harness.checks import assert_error
from harness.files import plant, record
from harness.fronts import ERROR, SHELL, C, joblock
from harness.process import Process, run
from harness.system import NOBODY, as_user, mounted, tmpfs

START = 1_700_000_000


@pytest.fixture
def deploy(scratch):
    """Points `current` at a new release."""

    def switch(release):
        (scratch / release / "var").mkdir(parents=True)
        (scratch / "next").symlink_to(release)
        (scratch / "next").replace(scratch / "current")

    return switch


def swap(directory):
    directory.rename(directory.with_name("old"))
    directory.mkdir()


@pytest.mark.parametrize("lose", [shutil.rmtree, swap], ids=["deleted", "swapped"])
def test_a_store_that_goes_is_a_lost_lock(front, directory, lose):
    holder = front.hold("job", store=directory)
    lose(directory)
    assert (holder.wait() if front is SHELL else holder.finish()) == ERROR
    assert "its store was deleted or replaced" in holder.errors
    assert not (directory / "job.lock").exists()


def test_a_job_that_ignores_term_is_killed_when_its_store_goes(directory):
    line = "trap '' TERM; echo in; read _"
    holder = Process(
        [
            stage.command(),
            "run",
            "job",
            "--store",
            directory,
            "--kill-after=1h",
            "--",
            "sh",
            "-c",
            line,
        ]
    )
    assert holder.hear() == "in"
    shutil.rmtree(directory)
    assert holder.wait() == ERROR


def test_a_link_that_is_switched_is_a_lost_lock(library, scratch, deploy):
    deploy("releases/1")
    holder = library.hold("job", how="handle", store=scratch / "current/var/locks")
    assert holder.ask("held") == "true"
    deploy("releases/2")
    assert holder.ask("held") == "false"


def test_a_job_may_delete_the_directory_of_its_path(directory):
    line = f"rm -r {directory}; sleep 1.2; echo done"
    result = joblock("run", "job", "--path", directory / "job.lock", "--", "sh", "-c", line)
    assert (result.returncode, result.stdout) == (0, "done\n")


@pytest.mark.root
def test_a_daemon_that_changes_its_root_keeps_its_lock(directory, scratch):
    code = f"""
import joblock, os
with joblock.lock("job", store="{directory}") as run:
    os.chroot("{scratch}")
    print(run.held())"""
    result = run([*stage.python(), "-c", code])
    assert (result.stdout, record(directory)["status"]) == ("True\n", "complete")


@pytest.mark.parametrize("is_shipped", [False, True])
@pytest.mark.parametrize(
    ("releases", "through"),
    [("releases/", "current"), ("shop-", "current"), ("releases/", "releases/{}")],
)
def test_the_next_release_gets_no_second_store(scratch, deploy, releases, through, is_shipped):
    first, second = (scratch / through.format(number) / "var/locks" for number in (1, 2))
    deploy(f"{releases}1")
    assert C.runs("job", store=first)
    deploy(f"{releases}2")
    if is_shipped:
        second.mkdir()
    assert_error(C.attempt("job", store=second, fail_open=1), f"{releases}1/var/locks", "share")
    assert second.exists() == is_shipped


def test_a_link_to_what_the_releases_share_goes_on_working(front, scratch, deploy):
    store = scratch / "current/var/storage/locks"
    deploy("releases/0")
    assert C.runs("job", store=store)
    (scratch / "shared").mkdir()
    deploy("releases/1")
    store.parent.symlink_to(scratch / "shared")
    holder = front.hold("job", store=store)
    (scratch / "releases/2/var").mkdir(parents=True)
    (scratch / "releases/2/var/storage").symlink_to(scratch / "shared")
    (scratch / "next").symlink_to("releases/2")
    (scratch / "next").replace(scratch / "current")
    assert not front.runs("job", store=store) and front.runs("other", store=store)
    assert (holder.finish(), holder.errors) == (0, "")


def test_sites_that_are_linked_to_one_disk_are_not_releases(scratch):
    for site in ("shop", "staging"):
        (scratch / "disk" / site).mkdir(parents=True)
        (scratch / site).symlink_to(f"disk/{site}")
        assert C.runs("job", store=scratch / site / "locks")


@pytest.mark.parametrize(
    "line", ["pause job", "pause --all --wait 1", "resume job", "resume --all"]
)
def test_a_pause_creates_no_named_store(scratch, line):
    result = joblock(*line.split(), "--store", scratch / "typo")
    assert (result.returncode, "typo: it does not exist" in result.stderr) == (ERROR, True)
    assert not (scratch / "typo").exists()


@pytest.mark.parametrize(("parent", "mode"), [(0o755, 0o700), (0o1777, 0o700), (0o2775, 0o2770)])
def test_a_new_store_gives_others_no_access(directory, parent, mode):
    directory.chmod(parent)
    assert C.runs("job", store=directory / "locks", spawn={"umask": 0})
    assert (directory / "locks").stat().st_mode & 0o7777 == mode


@pytest.mark.root
@pytest.mark.parametrize("mode", [0o770, 0o775, 0o777])
def test_whoever_ran_first_everyone_admitted_records(front, directory, mode):
    owner, member = as_user(NOBODY), as_user(NOBODY - 1, [4242])
    assert C.runs("job", store=directory, once_per="1d", at=START)
    assert joblock("pause", "job", "--store", directory).returncode == 0
    os.chown(directory, NOBODY, 4242)
    directory.chmod(mode)
    assert joblock("resume", "job", "--store", directory, **member).returncode == 0
    for day, user in enumerate([owner, member, owner], 1):
        holder = front.hold(
            "job", store=directory, spawn=user, once_per="1d", at=START + day * 86400
        )
        assert not C.runs("job", store=directory)
        assert run(["flock", "-n", directory / "job.lock", "true"]).returncode == 1
        assert holder.finish() == 0
        assert holder.errors == "" or (mode == 0o777 and "who could block" in holder.errors)
    assert [past["run"] for past in C.history("job", store=directory)] == [4, 3, 2, 1]


@pytest.mark.root
@pytest.mark.parametrize("fault", ["read-only", "full", "nobody write", "hard links"])
def test_check_is_not_ok_where_runs_cannot_be_recorded(directory, fault):
    with tmpfs(directory):
        assert C.runs("job", store=directory)
        assert joblock("check", "--store", directory).returncode == 0
        if fault == "read-only":
            subprocess.run(["mount", "-o", "remount,ro", directory], check=True)
        elif fault == "full":
            with pytest.raises(OSError, match="No space"):
                (directory / "ballast").write_bytes(bytes(1 << 20))
        elif fault == "nobody write":
            os.chown(directory, NOBODY, NOBODY)
            directory.chmod(0o555)
        else:
            os.link(directory / "job.lock", directory / "backup")
        result = joblock("check", "--store", directory)
        assert (result.returncode, fault in result.stdout) == (3, True)
        assert "\njoblock_unreadable_records 1\n" in joblock("metrics", "--store", directory).stdout


@pytest.mark.root
def test_nor_after_a_run_that_a_sticky_directory_kept_from_recording(front, directory):
    directory.chmod(0o1777)
    assert C.runs("job", store=directory)
    assert "not recorded" in front.attempt("job", store=directory, spawn=as_user(NOBODY)).stderr
    result = joblock("check", "--store", directory)
    assert (result.returncode, f"uid {NOBODY} has run the job" in result.stdout) == (3, True)
    directory.chmod(0o777)
    assert front.attempt("job", store=directory, spawn=as_user(NOBODY)).stderr == ""
    assert joblock("check", "--store", directory).returncode == 0


@pytest.mark.root
def test_nor_after_such_a_run_of_flock(directory):
    directory.chmod(0o1777)
    for user, code in [({}, 0), (as_user(NOBODY), 3)]:
        assert joblock("flock", directory / "job.lock", "echo", **user).returncode == 0
        assert joblock("check", "--store", directory).returncode == code
    joblock("forget", "job", "--store", directory)
    assert [file.name for file in directory.iterdir()] == ["job.lock"]


@pytest.mark.root
@pytest.mark.slow
def test_a_mount_whose_locks_stay_local(front, directory, scratch):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs FUSE")
    web1, web2 = scratch / "web1", scratch / "web2"
    for mount in (web1, web2):
        mount.mkdir()
    elsewhere = ["unshare", "--uts", "sh", "-c", 'hostname web1 && exec "$@"', "-"]
    with mounted(web1, "bindfs", directory), mounted(web2, "bindfs", directory):
        holder = C.hold("job", store=web1, prefix=elsewhere)
        refused = front.attempt("job", store=web2, fail_open=1)
        assert (refused.ran, "web1 is running the job" in refused.stderr) == (False, True)
        assert front.status("job", store=web2)["status"] == "running"
        waiter = front.start("job", store=web2, wait=60)
        assert holder.finish() == 0 and waiter.entered()
        waiter.kill()
        assert front.runs("job", store=web2)


def test_another_hosts_crash_on_a_local_disk_stops_nothing(directory):
    plant(directory, "job", "running", host="an-earlier-container")
    assert C.runs("job", store=directory)
