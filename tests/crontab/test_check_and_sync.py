"""`joblock crontab check` and `sync`, and `watch --crontab`."""

import json

import pytest

from harness import stage
from harness.clock import showing
from harness.host import Host
from harness.process import run


def declared(store):
    result = run([stage.command(), "status", "--json", "--store", store])
    return {it["name"]: it for it in map(json.loads, result.stdout.splitlines())}


def schedules(store):
    return {name: status.get("schedule", []) for name, status in declared(store).items()}


MISTAKES = {
    "@daily joblock run a --time-limt 1h -- a": "--time-limit",
    "@daily joblock run a --once-per 7m -- a": "divide a day",
    "@daily joblock run a --once-per 1d --shared -- a": "--shared",
    "@daily joblock run a a": 'after "--"',
    "@daily joblock watch --mial root": "--mail",
    "JOBLOCK_OPTIONS=--nope\n@daily joblock run a -- a": "JOBLOCK_OPTIONS",
    "JOBLOCK_STORE=$HOME/locks\n@daily joblock run a -- a": "only a shell expands",
    "@daily joblock run a -- a\n@hourly joblock run a -- b": "line 2 runs another command",
    "*/7 * * * * joblock run a --once-per 10m -- a": "--once-per '*/7 * * * *'",
    "0 9,17 * * * joblock run a --once-per 1d -- a": "skip some",
    "CRON_TZ=Asia/Tokyo\n@daily joblock run a --once-per 1d -- a": "--zone Asia/Tokyo",
    "CRON_TZ=Asia/Tokyo\n@hourly joblock run a --once-per 1d --retry-failed -- a": "Asia/Tokyo",
    "TZ=Pacific/Chatham\n@daily joblock run a --once-per 1d -- a": "counts in Pacific/Chatham",
    "@daily joblock run a -- date +%F": r"\%",
    "@daily joblock run a -c 'date +%F'": r"\%",
    "@daily joblock run a -- dump | gzip": "outside the lock",
    "@daily cd /srv && nice joblock run a -- a >log && b": "outside the lock",
    "PATH=/nowhere\n@daily joblock run a -- a": "PATH",
    "@daily /nowhere/joblock run a -- a": "no program",
    "@dayly joblock run a -- a": "schedule",
}
SOUND = r"""
JOBLOCK_OPTIONS=--on-alert 'mail -s "$JOBLOCK_NAME" root'
URL=https://example.test
@daily cd /srv && joblock run a --failures 2 --ping $URL/a -c 'a | b && date +\%F' >log || c
@hourly joblock run a --ping "$(cat url)" -c 'a | b && date +\%F'
@daily joblock run a --shared -- reader
*/5 * * * * joblock run b --once-per 5m -- b
*/5 * * * * joblock run c --once-per 1d --retry-failed -- c
0 0 31 2 * joblock run d -E 75 -- d && e
@reboot joblock run e-$(hostname) -- e
@daily other | thing
CRON_TZ=Asia/Tokyo
@daily joblock run f --once-per 1d --zone Asia/Tokyo -- f
@daily joblock run g -- g
"""


@pytest.mark.parametrize("lines", MISTAKES)
def test_check_finds_a_mistake(crontab, path, scratch, lines):
    result = crontab("check", f"{path}{lines}\n")
    (finding,) = result.stdout.splitlines()
    assert finding.startswith(f"{scratch}/tab:{2 + lines.count(chr(10))}: ")
    assert (result.returncode, MISTAKES[lines] in finding) == (1, True), finding


def test_check_passes_a_sound_crontab(crontab, path):
    result = crontab("check", path + SOUND)
    assert (result.returncode, result.stdout) == (0, "")


def test_sync_declares_each_job(crontab, store):
    text = f"""JOBLOCK_STORE={store}
0 9 * * 1-5 joblock run twice -- a
0 12 * * 6 cd /srv && nice /usr/local/bin/joblock run -q twice -c 'a'
@daily joblock run --nope 5 wrong --once-per 7m --grace soon --overdue-after 2d -- a
@daily joblock run percent -c 'date +%F'
@daily joblock run own --schedule @weekly -- a
@daily joblock run host --per-host -- a
@daily bash -lc 'joblock run nested -- a'
@reboot joblock run reboot -- a
0 0 30 2 * joblock run never -- a
@daily joblock run shared --shared -- a
@daily joblock run unrecorded --no-record -- a
@daily echo joblock run mentioned
"""
    assert crontab("sync", text).stderr == ""
    found = schedules(store)
    (per_host,) = (name for name in found if name.startswith("host@"))
    daily = dict.fromkeys(["wrong", "percent", "nested", per_host], ["@daily"])
    others = {"twice": ["0 9 * * 1-5", "0 12 * * 6"], "own": ["@weekly"], "reboot": [], "never": []}
    assert found == daily | others
    assert crontab("sync", f"JOBLOCK_STORE={store}\n").returncode == 0
    assert schedules(store) == found


def test_sync_uses_the_store_that_the_line_would(crontab, directory, scratch):
    text = f"""HOME={scratch}
JOBLOCK_STORE = "{scratch}/a"
@daily joblock run a -- a
@daily JOBLOCK_STORE=$HOME/b joblock run b -- b
@daily cd ~/a && joblock run c --store ../c -- c
JOBLOCK_OPTIONS=--store {scratch}/d
@daily joblock run d -- d
@daily joblock run e --store="${{HOME}}/e" -- e
"""
    assert crontab("sync", text).stderr == ""
    assert [list(schedules(scratch / name)) for name in "abcde"] == [[name] for name in "abcde"]
    assert list(directory.iterdir()) == []


def test_sync_counts_ticks_in_the_zone_of_cron(crontab, directory):
    text = "TZ=Pacific/Chatham\n@daily joblock run a -- a\n"
    text += "CRON_TZ=Asia/Tokyo\n@daily joblock run b -- b\n"
    assert crontab("sync", text, TZ="Pacific/Chatham").returncode == 0
    found = declared(directory)
    assert (found["a"]["zone"] != "Pacific/Chatham", found["b"]["zone"]) == (True, "Asia/Tokyo")


def test_sync_goes_on_past_a_line_that_it_cannot_declare(crontab, directory, scratch):
    text = f"@daily joblock run a-$(touch {scratch}/ran) -- a\n@daily joblock run b -- b\n"
    result = crontab("sync", text)
    assert (result.returncode, "tab:1: not declared" in result.stderr) == (125, True)
    assert list(schedules(directory)) == ["b"] and not (scratch / "ran").exists()


@pytest.mark.root
def test_each_user_of_a_system_crontab_keeps_their_own_store(scratch):
    host = Host(scratch)
    lines = "@daily root job\\n@daily alice job\\n@daily web job\\n"
    host.shell(f"printf '{lines}' > /etc/cron.d/shop")
    result = host.joblock("crontab", "convert", "/etc/cron.d/shop")
    assert "shop:3: left as it is: web has no store" in result.stderr
    assert result.stdout.count("watch --crontab=/etc/cron.d/shop\n") == 2
    host.path("tmp/new").write_text(result.stdout)
    host.shell("cp /tmp/new /etc/cron.d/shop")

    assert host.joblock("crontab", "sync", "/etc/cron.d/shop").stderr == ""
    for user, name in [("root", "shop-job"), ("alice", "shop-job-2")]:
        assert host.joblock("run", name, "--", "true", user=user).stderr == ""
        status = json.loads(host.joblock("status", "--json", user=user).stdout)
        assert (status["name"], status["schedule"]) == (name, ["@daily"])


def test_a_converted_crontab_tells_of_a_failure_and_of_a_missed_run(crontab, directory, scratch):
    text = crontab("convert", "* * * * * ls /missing\n* * * * * never-started\n").stdout
    (scratch / "crontab").write_text(f"#!/bin/sh\ncat {scratch}/installed\n")
    (scratch / "crontab").chmod(0o755)
    (scratch / "installed").write_text(text + "@daily joblock run $(hostname) -- a\n")
    environment = {"JOBLOCK_STORE": directory, "PATH": f"{scratch}:/usr/bin", "TMPDIR": scratch}
    failing, _, watch = (line.split(" ", 5)[5] for line in text.splitlines())

    first = run(["sh", "-c", watch], env=environment)
    assert (first.returncode, first.stdout, "crontab:4" in first.stderr) == (0, "", True)
    run(["sh", "-c", failing], env=environment)
    second = run(["sh", "-c", watch], env=environment)
    assert ("No such file" in second.stdout, second.stderr) == (True, "")
    later = run([*showing("+10m"), "sh", "-c", watch], env=environment)
    assert "never-started" in later.stdout
