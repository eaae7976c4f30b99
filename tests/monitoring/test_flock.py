"""`joblock flock`, side by side with util-linux's flock(1)."""

import json
import os
import shlex
import signal
import stat

import pytest

from harness import stage
from harness.files import record
from harness.fronts import C, joblock
from harness.process import Process, is_alive, run, until

HOLD = ["sh", "-c", "echo in flock; exec cat"]


@pytest.fixture(params=["util-linux", "joblock"])
def flock(request):
    """Each test that uses this says what the two have in common."""
    return ["flock"] if request.param == "util-linux" else [stage.command(), "flock"]


def is_locked(file, *flags):
    return run(["flock", "-n", *flags, file, "true"]).returncode == 1


@pytest.mark.parametrize(
    ("line", "code", "output"),
    [
        ("job.lock echo -n -w --help -- x", 0, "-w --help -- x"),
        ("-n job.lock sh -c 'exit 3'", 3, ""),
        ("-xn job.lock sh -c 'exit 127'", 127, ""),
        ("-e --nb job.lock sh -c 'kill -9 $$'", 137, ""),
        ("-w 0.5 -E 9 -o job.lock echo ran", 0, "ran\n"),
        ("-F --exclusive --nonblocking job.lock echo ran", 0, "ran\n"),
        ("-n -n -- job.lock echo ran", 0, "ran\n"),
        ("job.lock -c 'echo a | tr a b; exit 4'", 4, "b\n"),
        ("job.lock --command 'echo $0'", 0, "/bin/sh\n"),
        ("'~a b$' echo ran", 0, "ran\n"),
        (".lock echo ran", 0, "ran\n"),
        ("job.lock rm job.lock", 0, ""),
        ("9 echo ran", 0, "ran\n"),
        (". echo ran", 0, "ran\n"),
        ("./ echo ran", 0, "ran\n"),
        ("/dev/zero echo ran", 0, "ran\n"),
        ("job.lock no-such-program", 69, ""),
        ("job.lock /etc/passwd", 69, ""),
        ("job.lock -n echo ran", 69, ""),
        ("missing/job.lock echo ran", 66, ""),
        ("/dev/null/job.lock echo ran", 66, ""),
        ("'' echo ran", 66, ""),
        ("", 64, ""),
        ("job.lock", 64, ""),
        ("job.lock -c", 64, ""),
        ("job.lock -c echo ran", 64, ""),
        ("-c true job.lock", 64, ""),
        ("-z job.lock true", 64, ""),
        ("-w soon job.lock true", 64, ""),
        ("-E 256 job.lock true", 64, ""),
        ("-F -o job.lock true", 64, ""),
    ],
)
def test_on_a_free_lock(flock, scratch, line, code, output):
    result = run([*flock, *shlex.split(line)], cwd=scratch, env={"SHELL": ""})
    assert (result.returncode, result.stdout) == (code, output)
    assert bool(result.stderr) == (code in (64, 66, 69)), result
    assert not (scratch / "missing").exists()


@pytest.mark.parametrize(
    ("held", "flags", "code"),
    [
        ("-x", "-n", 1),
        ("-x", "--nonblock", 1),
        ("-x", "--non", 1),
        ("-x", "-xnE7", 7),
        ("-x", "-n --conflict-exit-code=0", 0),
        ("-x", "-w0", 1),
        ("-x", "-w .1 -E 75", 75),
        ("-x", "--wait=0.1", 1),
        ("-x", "--timeout 0.1", 1),
        ("-x", "-n -w 600", 1),
        ("-x", "-sn", 1),
        ("-s", "-n", 1),
        ("-s", "-s -x -n", 1),
        ("-s", "-x -s -n", 42),
        ("-s", "--shared", 42),
    ],
)
@pytest.mark.parametrize("holder", ["util-linux", "joblock"])
def test_on_a_held_lock(flock, scratch, holder, held, flags, code):
    file = scratch / "job.lock"
    prefix = [stage.command()] if holder == "joblock" else []
    assert Process([*prefix, "flock", held, file, *HOLD]).entered()
    result = run([*flock, *flags.split(), file, "sh", "-c", "exit 42"])
    assert (result.returncode, result.stdout, result.stderr) == (code, "", "")


def test_it_waits_unless_told_not_to(flock, scratch):
    file = scratch / "job.lock"
    holder = Process(["flock", file, *HOLD])
    assert holder.entered()
    waiter = Process([*flock, file, *HOLD])
    assert run([*flock, "-w", "0.3", file, "true"]).returncode == 1
    assert waiter.popen.poll() is None
    assert (holder.finish(), waiter.entered(), is_locked(file)) == (0, True, True)


def test_a_line_goes_to_the_users_shell(flock, scratch):
    result = run([*flock, scratch / "job.lock", "-c", "echo $0"], env={"SHELL": "/bin/bash"})
    assert result.stdout == "/bin/bash\n"


@pytest.mark.parametrize("name", ["data.txt", "link.lock", "directory"])
def test_other_files_are_locked_and_left_as_they_are(flock, scratch, name):
    (scratch / "data.txt").write_text("data")
    (scratch / "target.lock").touch()
    (scratch / "link.lock").symlink_to("target.lock")
    (scratch / "directory").mkdir()
    before = sorted(scratch.rglob("*"))
    holder = Process([*flock, "-n", scratch / name, *HOLD])
    assert holder.entered() and is_locked(scratch / name)
    assert (holder.finish(), holder.errors, is_locked(scratch / name)) == (0, "", False)
    assert [(scratch / name).read_text() for name in ("data.txt", "target.lock")] == ["data", ""]
    assert sorted(scratch.rglob("*")) == before


@pytest.mark.parametrize(("flags", "kept"), [("-n", True), ("-no", False)])
def test_a_daemon_that_the_job_leaves_keeps_the_lock(flock, scratch, flags, kept):
    file = scratch / "job.lock"
    daemon = int(run([*flock, flags, file, "-c", "sleep 600 >/dev/null & echo $!"]).stdout)
    assert is_locked(file) == kept
    assert run([*flock, "-n", file, "true"]).returncode == (1 if kept else 0)
    os.kill(daemon, signal.SIGKILL)
    until(lambda: not is_alive(daemon))
    assert run([*flock, "-n", file, "true"]).returncode == 0


def test_the_job_keeps_the_lock_of_a_killed_wrapper(flock, scratch):
    holder = Process([*flock, scratch / "job.lock", *HOLD])
    assert holder.entered()
    holder.kill_alone()
    assert is_locked(scratch / "job.lock")


def test_a_job_that_guards_against_itself_is_busy(flock, scratch):
    line = [*flock, "-n", scratch / "job.lock"]
    result = run([*line, *line, "true"])
    assert (result.returncode, result.stderr) == (1, "")


def test_a_store_in_the_environment_changes_nothing(flock, scratch):
    store = {"JOBLOCK_STORE": "postgres://app@127.0.0.1:1/app"}
    assert Process([*flock, scratch / "job.lock", *HOLD], env=store).entered()
    assert is_locked(scratch / "job.lock")


def test_a_lock_file_gets_the_record_of_a_job_of_its_name(ask, directory):
    assert joblock("flock", "-n", directory / "job.lock", "sh", "-c", "exit 3").returncode == 3
    assert record(directory).items() >= {"name": "job", "status": "failed", "exit_code": 3}.items()
    assert json.loads(ask("history", "job", "--json").stdout)["status"] == "failed"
    assert Process([stage.command(), "flock", directory / "job.lock", *HOLD]).entered()
    assert not C.runs("job", store=directory)


def test_a_pause_is_like_a_holder(ask, directory):
    ask("pause", "job")
    assert joblock("flock", "-n", directory / "job.lock", "true").returncode == 1


def test_verbose_names_the_holder(directory):
    line = ["flock", "-n", "--verbose", directory / "job.lock", "true"]
    assert "getting the lock took" in joblock(*line).stderr
    holder = C.hold("job", store=directory)
    assert f"pid {holder.pid} " in joblock(*line).stderr


@pytest.mark.parametrize("line", ["9", "-n 200", "-u 9", "-u job.lock true"])
def test_descriptors_are_refused_with_the_cure(scratch, line):
    result = joblock("flock", *line.split(), cwd=scratch)
    assert (result.returncode, "joblock held" in result.stderr) == (64, True)


def test_a_misplaced_line_gets_the_cure(scratch):
    assert (
        "-c goes after the file" in joblock("flock", "-c", "true", "job.lock", cwd=scratch).stderr
    )


def test_warnings_have_to_be_asked_for(scratch):
    (scratch / "data.lock").write_text("somebody's data")
    assert joblock("flock", scratch / "data.lock", "pwd").stderr == ""
    assert "not recorded" in joblock("flock", "--verbose", scratch / "data.lock", "pwd").stderr


@pytest.mark.parametrize("probe", ["true", "/bin/true", "-c true", "-c :", "sh -c 'exit 0'"])
def test_a_probe_takes_the_lock_and_records_nothing(directory, probe):
    line = ["flock", "-n", directory / "job.lock", *shlex.split(probe)]
    holder = C.hold("job", store=directory)
    assert joblock(*line).returncode == 1
    holder.finish("exit 4")
    before = C.status("job", store=directory)
    assert joblock(*line).returncode == 0
    assert (C.status("job", store=directory), before["skipped"]) == (before, 0)


@pytest.mark.root
def test_a_device_is_locked_as_flock_locks_it(flock, scratch):
    device = scratch / "port"
    os.mknod(device, stat.S_IFCHR | 0o600, os.stat("/dev/zero").st_rdev)
    holder = Process([*flock, device, *HOLD])
    assert holder.entered() and is_locked(device)
    assert joblock("flock", "-n", device, "pwd").returncode == 1
    assert C.status("port", path=device)["status"] == "running"
    assert (holder.finish(), joblock("flock", "-w", "60", device, "pwd").returncode) == (0, 0)
    assert list(scratch.iterdir()) == [device]
