"""The store of someone who names none."""

import json
import os

import pytest

from harness import stage
from harness.checks import assert_error
from harness.files import record
from harness.fronts import PHP, SHELL, C
from harness.host import ACCOUNTS, cure_in
from harness.process import run

pytestmark = pytest.mark.root
SYSTEM, ALICES = "/var/lib/joblock", "/home/alice/.local/state/joblock"
FIRST_USERS = [("root", SYSTEM, 0o770), ("alice", ALICES, 0o700)]
SECRETIVE = ["--keep-output", "--", "sh", "-c", "echo why >&2; exit 3"]


def mode(path):
    return path.stat().st_mode & 0o7777


@pytest.mark.parametrize(("user", "store", "rights"), FIRST_USERS)
def test_a_first_run_needs_no_set_up(front, host, user, store, rights):
    misleading = dict.fromkeys(["HOME", "TMPDIR", "XDG_STATE_HOME"], "/tmp")
    result = front.attempt("job", prefix=host.prefix(user), spawn={"env": misleading, "umask": 0})
    assert (result.ran, result.stderr) == (True, "")
    assert (record(host.path(store))["status"], mode(host.path(store))) == ("complete", rights)
    assert not list(host.path("tmp").glob("job.*"))


def test_a_umask_that_admits_the_group_does_not_open_a_home_store(host):
    assert C.runs("job", prefix=host.prefix("alice"), spawn={"umask": 0o002})
    assert mode(host.path(ALICES)) == 0o700


def test_users_do_not_share_names(host):
    for user in ("root", "alice", "bob"):
        C.hold("job", prefix=host.prefix(user), once_per="1d")
        assert not C.runs("job", prefix=host.prefix(user))


def test_a_look_creates_nothing(host):
    assert SHELL.status("job", prefix=host.prefix())["path"] == f"{SYSTEM}/job.lock"
    assert host.joblock("check").returncode == 3
    assert not host.path(SYSTEM).exists()


@pytest.mark.parametrize(("user", "store", "rights"), FIRST_USERS)
def test_a_watch_before_the_first_run_has_nothing_to_tell(host, user, store, rights):
    result = host.joblock("watch", user=user)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert mode(host.path(store)) == rights
    host.joblock("run", "job", "--", "false", user=user)
    assert "exit code 1" in host.joblock("watch", user=user).stdout


def test_a_service_gets_an_error_in_every_language(front, host):
    result = front.attempt("job", prefix=host.prefix("web"), fail_open=1)
    assert_error(result, "web has no default store", SYSTEM)


@pytest.mark.parametrize("before", ["nothing", "root's run", "the package"])
@pytest.mark.parametrize("user", ["web", 54321, "bob"], ids=["service", "unknown", "homeless"])
def test_the_errors_command_cures_it(host, user, before):
    host.shell("rmdir /home/bob")
    if before == "the package":
        host.shell(f"groupadd -r joblock-test; install -d -m 0770 -g joblock-test {SYSTEM}")
    if before != "nothing":
        assert host.joblock("run", "job", "--keep-output", "--", "echo", "hi").returncode == 0
    host.shell(cure_in(C.attempt("job", prefix=host.prefix(user)).stderr))

    result = host.joblock("run", "job", "--keep-output", "--", "echo", "mine", user=user)
    assert (result.returncode, result.stderr) == (0, "")
    assert host.joblock("log", "job", user=user).stdout == "mine\n"
    assert len(C.history("job", prefix=host.prefix(user))) == (1 if before == "nothing" else 2)
    C.hold("job", prefix=host.prefix())
    assert not C.runs("job", prefix=host.prefix(user))
    assert mode(host.path(SYSTEM)) == 0o770


@pytest.mark.parametrize("user", ["web", 54321])
def test_the_cure_admits_to_the_errors_and_output_that_are_there(host, user):
    host.joblock("run", "job", *SECRETIVE)
    host.shell(cure_in(C.attempt("job", prefix=host.prefix(user)).stderr))
    assert C.status("job", prefix=host.prefix(user))["error"] == "exit code 3: why"
    assert host.joblock("log", "job", user=user).stdout == "why\n"


@pytest.mark.parametrize("rights", ["0700", "0755"])
@pytest.mark.parametrize("group", ["root", "mailer", "web"])
def test_a_store_that_is_closed_to_its_group_is_cured_too(host, group, rights):
    host.shell(f"install -d -m {rights} -o mailer -g {group} {SYSTEM}")
    host.joblock("run", "job", *SECRETIVE, user="mailer")
    host.shell(cure_in(C.attempt("new", prefix=host.prefix("web")).stderr))
    assert host.joblock("log", "job", user="web").stdout == "why\n"
    for user in ("web", "mailer"):
        assert C.attempt("job", prefix=host.prefix(user)).stderr == ""
    assert record(host.path(SYSTEM))["run"] == 3


def test_the_debian_package_shares_the_store_and_a_purge_frees_no_lock(host):
    def script(name, action):
        host.shell(f"set -- {action}\n" + (stage.ROOT / "packaging/debian" / name).read_text())

    host.joblock("run", "job", *SECRETIVE)
    script("joblock.postinst", "configure")
    host.shell("usermod -aG joblock web")
    assert host.joblock("log", "job", user="web").stdout == "why\n"
    C.hold("job", prefix=host.prefix("web"))
    script("joblock.postrm", "purge")
    assert not C.runs("job", prefix=host.prefix())


def test_curing_a_second_service_does_not_put_the_first_out(host):
    for user in ("web", "mailer"):
        host.shell(cure_in(C.attempt("job", prefix=host.prefix(user)).stderr))
    for user in ("web", "mailer", "web"):
        assert C.attempt("job", prefix=host.prefix(user)).stderr == ""
    assert record(host.path(SYSTEM))["run"] == 3


@pytest.mark.parametrize("user", ["root", "web", "alice"])
def test_a_read_only_root_is_cured_too(host, user):
    host.shell("mount -t tmpfs tmpfs /var/tmp; mount -o remount,bind,ro /var/lib")
    host.shell("mount -o remount,bind,ro /home")
    cure = cure_in(C.attempt("job", prefix=host.prefix(user)).stderr)
    assert host.shell(f"{cure}; {stage.command()} run job -- echo ran", user) == "ran\n"


def test_a_session_from_before_joining_the_group_is_not_split_off(host):
    host.shell(f"install -d -m 0770 -g web {SYSTEM}; usermod -aG web alice")
    stale = [word.replace("--init", "--clear") for word in map(str, host.prefix("alice"))]
    assert_error(C.attempt("job", prefix=stale), SYSTEM, "Log in again")


def test_every_command_names_its_store(host):
    assert C.runs("job", prefix=host.prefix("alice"))
    for line in ["status", "check", "pause job", "resume job", "pause --all", "resume --all"]:
        result = host.joblock(*line.split(), user="alice")
        assert (result.returncode, ALICES in result.stdout, result.stderr) == (0, True, ""), line


def test_a_pause_in_a_store_that_no_job_has_used_says_so(host):
    C.hold("job", prefix=host.prefix())
    result = host.joblock("pause", "--all", "--wait=1", user="alice")
    assert f"no job has run in {ALICES}" in result.stderr


@pytest.mark.parametrize("store", [None, "/tmp"])
@pytest.mark.parametrize("sudo", [{"SUDO_UID": ACCOUNTS["alice"]}, {"SUDO_USER": "alice"}])
def test_sudo_does_not_split_a_job(host, sudo, store):
    assert C.runs("job", prefix=host.prefix("alice"), **({"store": store} if store else {}))
    for line in ["run job -- true", "status job", "pause job", "check job", "check"]:
        result = host.joblock(*line.split(), env=sudo)
        assert result.returncode != 0, line
        assert f"in {store or ALICES}" in result.stdout + result.stderr, line
    assert C.runs("other", prefix=host.prefix(), spawn={"env": sudo})
    assert C.runs("job", prefix=host.prefix())
    assert C.runs("job", prefix=host.prefix(), spawn={"env": sudo})


@pytest.mark.slow
def test_a_home_on_the_network_does_not_make_cron_mail(host):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs FUSE")
    host.shell("mkdir /tmp/server; chown alice /tmp/server")
    host.shell("bindfs -o subtype=sshfs /tmp/server /home/alice")
    try:
        result = SHELL.attempt("job", prefix=host.prefix("alice"))
        assert (result.ran, result.stderr) == (True, "")
        assert "network file system" in host.joblock("status", user="alice").stderr
    finally:
        host.shell("umount /home/alice")


def test_a_relative_variable_is_an_error(front, scratch):
    spawn = {"env": {"JOBLOCK_STORE": "var/locks"}, "cwd": scratch}
    assert_error(front.attempt("job", spawn=spawn, fail_open=1), "JOBLOCK_STORE", "relative")
    assert not (scratch / "var").exists()
    assert front.runs("job", spawn=spawn, store="var/locks")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("$_ENV[$k] = '/a'; $_SERVER[$k] = '/b';", "/a"),
        ("$_ENV[$k] = ''; $_SERVER[$k] = '/b';", "/b"),
        ("$_ENV[$k] = false; $all = &$_SERVER; $one = &$all[$k]; $one = '/b';", "/b"),
        ("$_ENV = $_SERVER = null;", "/real"),
        ("$_ENV[$k] = '/a'; $own = ['store' => '/given'];", "/given"),
    ],
)
def test_php_looks_where_dotenv_writes(code, expected):
    look = "echo json_encode(Joblock\\status('job', ...$own ?? []));"
    line = [*stage.php(), "-r", f"$k = 'JOBLOCK_STORE'; {code} {look}"]
    result = run(line, env={"JOBLOCK_STORE": "/real"})
    assert json.loads(result.stdout)["path"] == f"{expected}/job.lock"


def test_php_locks_there_and_refuses_a_relative_one(directory):
    code = "$_ENV['JOBLOCK_STORE'] = $argv[1]; Joblock\\with_lock('job', fn () => print 'ran');"
    PHP.hold("job", store=directory)
    busy, relative = (run([*stage.php(), "-r", code, store]) for store in (directory, "locks"))
    assert (busy.returncode, busy.stdout, relative.stdout) == (0, "", "")
    assert "InvalidArgumentException: JOBLOCK_STORE is the relative path" in relative.stderr
