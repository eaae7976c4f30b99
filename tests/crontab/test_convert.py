"""`joblock crontab convert`."""

import re
import shutil

import pytest

from harness import stage
from harness.host import Host
from harness.process import run

WATCH = "*/5 * * * * joblock watch --crontab\n"


def names_in(text):
    return re.findall(r"joblock run (\S+)", text)


def test_all_but_the_commands_stays_byte_for_byte(crontab, path, scratch):
    kept = f"# caf\xe9 \n\n \t\n  MAILTO = 'a b' \n{path}".encode("latin-1")
    (scratch / "tab").write_bytes(kept + b" 0\t4  * * sun\tbackup  -v # why\n")
    line = f"{stage.command()} crontab convert - < tab > new"
    assert run(["sh", "-c", line], cwd=scratch).returncode == 0
    converted = b" 0\t4  * * sun\tjoblock run backup -qk -- backup  -v # why\n"
    assert (scratch / "new").read_bytes() == kept + converted + WATCH.encode()


NAMES = {
    "/usr/local/bin/backup.sh --password s3cret": "backup.sh",
    "mysqldump -ps3cret shop | gzip > /srv/shop.gz": "mysqldump",
    "curl -fsS https://example.test/ping/s3cret": "curl",
    "wget -qO- https://me:s3cret@example.test/": "wget",
    "TOKEN=s3cret upload s3cret": "upload",
    "echo s3cret | sshpass -p s3cret ssh host": "sshpass",
    "cd /srv && /usr/bin/php8.2 -d memory_limit=1G artisan schedule:run": "schedule-run",
    "sudo -u www-data nice -n 19 ionice -c 3 python3 -u /srv/feed.py": "feed.py",
    "venv/bin/python manage.py clearsessions": "clearsessions",
    "python3 -m shop.digest": "shop.digest",
    "/bin/bash -l -c 'cd /srv && RAILS_ENV=x bundle exec rake mail:send[s3cret]'": "mail-send",
    "docker exec -e KEY=s3cret -i db pg_dump shop": "pg_dump",
    "test -x /usr/bin/certbot && perl -e 'sleep int(rand(9))' && certbot -q renew": "certbot",
    "test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }": "cron.daily",
    "flock -n /tmp/a.lock timeout -k 5 50m stock-import": "stock-import",
    "$HOME/bin/sync": "sync",
    "~/bin/SYNC --other": "SYNC-2",
    "$(which tool) s3cret": "job",
}


def test_names_are_short_distinct_and_free_of_secrets(crontab, path):
    result = crontab("convert", path + "".join(f"@daily {line}\n" for line in NAMES))
    assert names_in(result.stdout) == list(NAMES.values())


def test_which_lines_are_one_job(crontab, path):
    lines = (
        "@daily a\nMAILTO=x\n@reboot a\n@daily a\nDB=other\n@hourly a\n@daily joblock run a -- b\n"
    )
    assert names_in(crontab("convert", path + lines).stdout) == ["a-2", "a-2", "a-3", "a-4", "a"]


@pytest.mark.parametrize(
    ("flags", "wait"),
    [("-n", ""), ("-xn", ""), ("--nonblock", ""), ("-w 0", ""), ("", "inf"), ("-E 3 -x", "inf")]
    + [("-w 30", "30"), ("-xw30", "30"), ("--timeout=1.5", "1.5"), ("--wait 9", "9")],
)
def test_a_flock_stays_and_its_wait_is_kept(crontab, path, flags, wait):
    command = f"flock {flags} /tmp/a.lock job -n"
    expected = f"job -qk {wait and f'--wait {wait} '}-- {command}\n"
    assert expected in crontab("convert", f"{path}@daily {command}\n").stdout


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("@reboot nohup serve >log 2>&1 &", "background"),
        ("@daily job &>/dev/null", ">FILE 2>&1"),
        ("* * * * * pgrep -f serve || serve", "--healthy-after"),
        ("* * * * * ps ax | grep -q [s]erve || serve", "--healthy-after"),
        ("@daily tar cf $(date +%F).tar /srv", r"\%"),
        ("@daily curl https://example.test/a%20b", r"\%"),
        ("@daily job 'open", "not closed"),
        ("@daily job && \\", "backslash"),
        ("@weekly sudo /sbin/shutdown -r now", "shuts the host down"),
        ("0 0 31 2 * job", "never comes"),
        ("61 * * * * job", "schedule"),
        ("* * * * job s3cret", "schedule"),
        ("0\xa00 * * * job x", "schedule"),
        ("@daily", "needs a command"),
        ("@daily job " + "x" * 980, "too long"),
        ("@daily job " + "x" * 20_000, "too long"),
        ("@daily A=x;" + " A=$A$A;" * 200 + " job", "too long"),
        ("SHELL=/usr/bin/fish\n@daily job", "SHELL"),
    ],
    ids=lambda it: it[:20].encode("ascii", "ignore").decode(),
)
def test_a_line_that_is_not_safe_stays_and_is_reported(crontab, path, line, reason):
    result = crontab("convert", f"{path}{line}\n")
    assert (result.returncode, result.stdout) == (0, f"{path}{line}\n{WATCH}")
    assert f"tab:{2 + line.count(chr(10))}: left as it is" in result.stderr
    assert reason in result.stderr and "s3cret" not in result.stderr


def test_schedules_as_people_write_them(crontab, path):
    schedules = ["09,39 00 * * *", "0-59/5 */2 1-7 jan,JUL Mon-Fri", "0 0 * * 0,7", "5 0 * * 5-7"]
    schedules += ["@midnight", "@annually", "*/60 */24 * * *", "0 0 29 2 *", "*/90 * * * *"]
    text = path + "".join(f"{schedule} job{n}\n" for n, schedule in enumerate(schedules))
    result = crontab("convert", text, "--hosts")
    assert (result.stderr, crontab("check", result.stdout).stdout) == ("", "")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("test -x /missing && false", 0),
        ("cd / && [ -x missing ] && false", 0),
        ("test -x /bin/sh && false", 1),
        ("cd /missing && test -x missing && true", 2),
        ("true && test -s /missing && true", 1),
    ],
)
def test_a_test_that_says_no_before_the_work_is_no_failure(crontab, path, directory, command, code):
    line = re.search("@daily (.*)", crontab("convert", f"{path}@daily {command}\n").stdout)[1]
    environment = {"JOBLOCK_STORE": directory, "PATH": path[5:-1], "SHELL": "/bin/sh"}
    assert run(["sh", "-c", line], env=environment).returncode == code


@pytest.mark.parametrize(
    "guard",
    ["[ -d {0}/bin ]", "test -x {0}/bin/tool -a -f {0}/bin/tool", "cd {0} && [ -e bin/tool ]"]
    + ["command -v tool >/dev/null", "which tool", "[ -w {0}/bin ] && [ 1 = 2 ]"],
)
def test_it_is_a_failure_if_what_was_there_has_gone(crontab, scratch, directory, guard):
    (scratch / "bin").mkdir()
    (scratch / "bin/tool").touch(0o755)
    path = f"{scratch}/bin:{stage.command().parent}:/usr/bin:/bin"
    converted = crontab("convert", f"PATH={path}\n@daily {guard.format(scratch)} && true\n").stdout
    line = ["sh", "-c", re.search("@daily (.*)", converted)[1]]
    environment = {"JOBLOCK_STORE": directory, "PATH": path, "SHELL": "/bin/sh"}
    assert run(line, env=environment).returncode == 0
    shutil.rmtree(scratch / "bin")
    assert run(line, env=environment).returncode != 0


def test_in_a_database_each_host_keeps_its_own_jobs(crontab, path, scratch):
    text = f"{path}JOBLOCK_STORE=postgres:///shop?socket={scratch}\n@daily a\n"
    assert "run a -qk --per-host -- a" in crontab("convert", text).stdout
    assert "run a -qk --once-per @daily -- a" in crontab("convert", text, "--hosts").stdout


@pytest.mark.root
def test_the_hosts_store_is_shared_with_other_crontabs(scratch):
    host = Host(scratch / "host")

    def job(user):
        line = f"echo @daily backup | {stage.command()} crontab convert -"
        return re.search("run (.*) --", host.shell(line, user))[1]

    assert [job("root"), job("alice")] == ["backup -qk"] * 2
    host.shell("install -d -m 0770 -g alice /var/lib/joblock")
    assert [job("root"), job("alice")] == ["backup -qk", "alice-backup -qk"]
    host.shell("mkdir -p /etc/joblock; echo 'postgres:///shop?socket=/tmp' >/etc/joblock/store")
    assert [job("root"), job("bob")] == ["backup -qk --per-host", "bob-backup -qk --per-host"]


def test_hosts_gives_each_line_its_own_period(crontab, path):
    text = f"{path}0 9 * * 1-5 a\n@reboot a\n@reboot b\nTZ=Asia/Tokyo\n@daily c\n"
    lines = crontab("convert", text, "--hosts").stdout.splitlines()
    assert lines[1].endswith("a -qk --once-per '0 9 * * 1-5' -- a")
    assert lines[2:4] == [
        "@reboot joblock run a -qk -- a",
        "@reboot joblock run b -qk --per-host -- b",
    ]
    assert "--once-per @daily --zone " in lines[5] and "--zone Asia" not in lines[5]


def test_a_joblock_that_cron_would_not_find_gets_its_path(crontab):
    result = crontab("convert", "PATH=/nowhere\n@daily job\n")
    assert f"@daily {stage.command()} run job" in result.stdout
    assert f"{stage.command()} watch --crontab" in result.stdout


def test_a_system_crontab_keeps_its_user_column(crontab, path):
    result = crontab("convert", f"{path}@daily\troot\tjob\n", "--system")
    watch = WATCH.replace("joblock", "root joblock")
    assert result.stdout == f"{path}@daily\troot\tjoblock run job -qk -- job\n{watch}"


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (lambda text: text.replace("\n", "\r\n"), "CRLF"),
        (lambda text: "\ufeff" + text, "byte order mark"),
        (lambda text: text[:-1], "newline"),
    ],
)
def test_crontabs_as_editors_save_them(crontab, path, saved, complaint):
    text = f"{path}# a comment\n@daily cd /srv && job\n"
    assert crontab("convert", saved(text)).stdout == crontab("convert", text).stdout
    assert complaint in crontab("check", saved(text)).stdout


@pytest.mark.parametrize("action", ["convert", "check", "sync"])
def test_what_is_no_crontab_is_refused(crontab, action):
    for text, cause in [("@daily a\n".encode("utf-16"), "UTF-16"), (b"#\n" * 500_001, "1 MB")]:
        result = crontab(action, text)
        assert (result.returncode, result.stdout, cause in result.stderr) == (125, "", True)
    assert "1 MB" in run([stage.command(), "crontab", action, "/dev/zero"]).stderr


@pytest.mark.parametrize(
    ("script", "code", "jobs"),
    [
        ("echo @daily job", 0, ["job"]),
        ("echo no crontab for me >&2; exit 1", 0, []),
        ("echo Permission denied >&2; exit 1", 125, []),
    ],
)
def test_with_no_file_it_reads_the_installed_crontab(scratch, directory, script, code, jobs):
    (scratch / "crontab").write_text(f'#!/bin/sh\n[ "$*" = -l ] || exit 9\n{script}\n')
    (scratch / "crontab").chmod(0o755)
    environment = {"PATH": scratch, "JOBLOCK_STORE": directory}
    result = run([stage.command(), "crontab", "convert"], env=environment)
    assert (result.returncode, names_in(result.stdout)) == (code, jobs)


def test_where_the_cron_is_busyboxs(crontab, path, scratch):
    (scratch / "crontab").symlink_to(shutil.which("busybox"))
    result = crontab("convert", f"{path}@daily date +%F >log\n", PATH=scratch)
    assert f"@daily {stage.command()} run date -qk -c 'date +%F >log'\n" in result.stdout
