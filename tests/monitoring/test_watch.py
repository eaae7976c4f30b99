"""`joblock watch`."""

import email
import email.policy
import json
import os
import shlex
import signal
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from harness import stage
from harness.clock import at
from harness.files import plant
from harness.fronts import SHELL, C, await_server, joblock
from harness.process import Process, free_port, until
from harness.system import NOBODY, as_user


class Watch:
    """A channel that adds each message to a file, unless the file `down` exists."""

    def __init__(self, store, scratch, channel="told"):
        self.file, self.down = scratch / channel, scratch / f"{channel}.down"
        self.file.touch()
        self.flags = ["--exec", f"[ ! -e {self.down} ] && cat >>{self.file}"]
        self.env = {"JOBLOCK_STORE": store, "TMPDIR": scratch}

    def start(self, *flags, env=None, prefix=()):
        line = [*prefix, stage.command(), "watch", *self.flags, *flags]
        return Process(line, env={**self.env, **(env or {})})

    def __call__(self, *flags, env=None):
        """Makes one pass, and answers its changes."""
        result = self.start(*flags, env=env).result()
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
        return self.told()

    def told(self):
        self.messages = [json.loads(line) for line in self.file.read_text().splitlines()]
        self.file.write_text("")
        self.text = "".join(message["text"] for message in self.messages)
        changes = [change for message in self.messages for change in message["changes"]]
        return [f"{it['name']} {it['alert']} {it['change']}" for it in changes]


@pytest.fixture
def watch(directory, scratch):
    return Watch(directory, scratch)


@pytest.fixture
def mail(directory, scratch):
    """Makes one pass that mails root, and answers the letter."""
    sendmail = scratch / "sendmail"
    sendmail.write_text(f'#!/bin/sh\necho "$@" >{scratch}/arguments; cat >{scratch}/letter')
    sendmail.chmod(0o755)

    def mail():
        env = {"PATH": f"{scratch}:/bin"}
        assert joblock("watch", "--store", directory, "--mail", "root", env=env).returncode == 0
        return (scratch / "letter").read_bytes()

    return mail


class Webhook(BaseHTTPRequestHandler):
    """It answers with the server's `codes`, and then with 200."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.headers["Content-Type"], json.loads(body)))
        self.send_response(self.server.codes.pop(0) if self.server.codes else 200)
        self.end_headers()


@pytest.fixture
def webhook(directory):
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        url = f"http://127.0.0.1:{server.server_port}/s3cret"
        env = {"JOBLOCK_WEBHOOK": url, "JOBLOCK_STORE": directory, "no_proxy": "127.0.0.1"}
        server.posts, server.codes, server.watch = [], [], lambda: joblock("watch", env=env)
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fail(store, name="job", error="no route", **options):
    C.hold(name, store=store, **options).finish(f"fail {error}")


def succeed(store, name="job", **options):
    assert C.runs(name, store=store, **options)


def crash(store, name="job", **options):
    C.hold(name, store=store, **options).kill()
    await_server(store, name)


def test_each_change_is_told_once(store, scratch):
    watch = Watch(store, scratch)
    succeed(store)
    assert watch() == []
    fail(store)
    assert watch() == ["job failed raised"]
    assert watch.messages[0]["changes"][0]["status"]["error"] == "no route"
    for words in ['"job" failed', os.uname().nodename, "no route", "joblock history job"]:
        assert words in watch.text
    fail(store)
    assert watch() == []
    succeed(store)
    assert (watch(), watch()) == (["job failed cleared"], [])


def test_failures_that_came_and_went_are_told(store, scratch):
    watch = Watch(store, scratch)
    fail(store, error="before the first pass")
    succeed(store)
    assert watch() == []
    for _ in range(2):
        fail(store)
    succeed(store)
    assert watch() == ["job failed raised", "job failed cleared"]
    assert "failed 2 times" in watch.text and "no route" in watch.text
    assert watch() == []


def test_a_new_outage_is_told_although_no_pass_saw_the_success(watch, directory):
    fail(directory)
    watch()
    succeed(directory)
    fail(directory)
    assert watch() == ["job failed cleared", "job failed raised"]


def test_a_daemons_failure_that_a_checkpoint_has_cleared_is_told(watch, directory):
    daemon = C.hold("job", store=directory, how="single_instance")
    assert watch() == []
    daemon.ask("fail no route")
    daemon.ask("checkpoint")
    assert (watch(), watch()) == (["job failed raised", "job failed cleared"], [])


def test_a_crash_is_one_alert_although_the_next_run_counts_it_as_a_failure(store, scratch):
    watch = Watch(store, scratch)
    crash(store)
    assert watch() == ["job crashed raised"]
    run = C.hold("job", store=store)
    assert watch() == []
    run.finish()
    assert (watch(), watch()) == (["job crashed cleared"], [])


def test_fewer_failures_than_asked_for_tell_nobody(watch, directory):
    def after(*runs):
        for run in runs:
            run(directory)
        return watch("--failures", "3")

    assert after(succeed) == after(fail, fail) == after(succeed, fail, succeed) == []
    assert after(fail, fail) == []
    assert after(fail, succeed) == ["job failed raised", "job failed cleared"]
    assert after(fail, crash, fail) == ["job failed raised"]


def test_slots_fail_as_one_job(watch, directory):
    slots = [C.hold("job", store=directory, slots=2) for _ in range(2)]
    for slot in slots:
        slot.finish("fail no route")
    assert watch() == ["job failed raised"]
    succeed(directory, slots=2)
    assert (watch(), watch()) == (["job failed cleared"], [])


def test_a_stall_and_a_long_time_without_success(watch, directory):
    run = C.hold("job", store=directory, stalled_after=0, overdue_after=3600)
    assert watch() == ["job stalled raised"]
    assert f"pid {run.pid}" in watch.text and "joblock stop job" in watch.text
    assert watch("--overdue-after", "0") == ["job overdue raised"]
    run.finish()
    assert watch() == ["job stalled cleared", "job overdue cleared"]


def test_a_miss_waits_for_a_pause_and_ends_with_a_start(watch, directory):
    def do(time, *words):
        assert joblock(*words, env={**at(f"2026-03-{time}"), **watch.env}).returncode == 0

    def told(time):
        return watch(env=at(f"2026-03-{time}"))

    do("02T12:00", "declare", "job", "--schedule", "0 2 * * *")
    assert (told("03T02:04"), told("03T02:06")) == ([], ["job missed raised"])
    assert "2026-03-03 02:00 UTC" in watch.text and "joblock forget job" in watch.text
    do("03T03:00", "pause", "job", "--for", "1w")
    assert told("05T03:01") == []
    do("05T04:00", "resume", "job")
    assert told("05T04:01") == ["job missed reminder"]
    do("05T05:00", "run", "job", "--", "true")
    assert told("05T05:01") == ["job missed cleared"]
    do("06T02:30", "run", "job", "--", "true")
    assert (told("06T03:00"), told("06T03:01")) == (["job missed raised", "job missed cleared"], [])


def test_what_is_still_wrong_is_told_again(watch, directory):
    plant(directory, "job", "failed", failures=1)
    told = [watch(env=at(f"2026-03-{time}")) for time in ("01T12:00", "02T11:59", "02T12:01")]
    assert told == [["job failed raised"], [], ["job failed reminder"]]
    assert watch("--remind", "inf", env=at("2027-01-01")) == []


def test_a_job_that_is_forgotten_is_cleared(store, scratch):
    watch = Watch(store, scratch)
    fail(store)
    watch()
    joblock("forget", "job", "--store", store)
    assert (watch(), "forgotten" in watch.text, watch()) == (["job failed cleared"], True, [])


def test_names_leave_the_other_jobs_to_another_pass(watch, directory):
    for name in "ab":
        fail(directory, name)
    assert (watch("a"), watch(), watch("b")) == (["a failed raised"], ["b failed raised"], [])
    assert watch("typo") == [f"{directory} unreadable raised"]
    assert 'there is no job "typo"' in watch.text
    assert watch() == watch("typo") == []


def test_of_many_passes_at_once_one_tells(store, scratch):
    watch = Watch(store, scratch)
    watch.flags[-1] += "; sleep 0.2"
    fail(store)
    passes = [watch.start() for _ in range(8)]
    assert ({each.wait() for each in passes}, watch.told()) == ({0}, ["job failed raised"])


def test_without_the_ledgers_lock_two_passes_would_tell(watch, directory, scratch):
    """The control of the test above: here every `flock` succeeds and locks nothing."""
    unlocked = ["strace", "-o", "/dev/null", "-e", "inject=flock:retval=0"]
    (scratch / "arrived").mkdir()
    meet = f"cd {scratch}/arrived; touch $$; until [ $(ls | wc -l) = 2 ]; do sleep 0.05; done"
    watch.flags[-1] += f"; {meet}"
    fail(directory)
    passes = [watch.start(prefix=unlocked) for _ in range(2)]
    assert ({each.wait() for each in passes}, watch.told()) == ({0}, ["job failed raised"] * 2)


def test_a_delivery_that_fails_is_tried_again_and_holds_up_no_other(store, scratch):
    flaky, sound = Watch(store, scratch, "flaky"), Watch(store, scratch, "sound")
    fail(store)
    flaky.down.touch()
    result = flaky.start(*sound.flags).result()
    assert (result.returncode, "job failed" in result.stderr) == (125, True)
    assert (flaky.told(), sound.told()) == ([], ["job failed raised"])
    succeed(store)
    flaky.down.unlink()
    assert flaky(*sound.flags) == ["job failed raised", "job failed cleared"]
    assert ("no route" in flaky.text, sound.told()) == (True, ["job failed cleared"])


def stuck_in_delivery(watch, scratch):
    """A pass whose delivery has begun, and that delivery's pid."""
    once = scratch / "once"
    watch.flags[-1] = f"[ -e {once} ] || {{ echo $$ >{once}; exec sleep 60; }}; {watch.flags[-1]}"
    stuck = watch.start()
    return stuck, int(until(lambda: once.exists() and once.read_text()))


def test_a_pass_that_is_killed_in_mid_delivery_loses_nothing(store, scratch):
    watch = Watch(store, scratch)
    fail(store)
    stuck, delivery = stuck_in_delivery(watch, scratch)
    stuck.kill()
    assert (watch(), watch()) == (["job failed raised"], [])
    os.kill(delivery, signal.SIGKILL)


@pytest.mark.slow
def test_a_pass_that_is_stuck_does_not_silence_the_others(watch, directory, scratch):
    fail(directory)
    stuck, delivery = stuck_in_delivery(watch, scratch)
    assert watch(env=at("2100-01-01")) == [f"{directory} unreadable raised"]
    assert "is stuck" in watch.text
    stuck.kill()
    os.kill(delivery, signal.SIGKILL)


def test_a_store_that_cannot_be_used_is_told_hourly(scratch):
    store = scratch / "unmounted"
    watch = Watch(store, scratch)
    told = [watch(env=at(f"2026-03-01T{time}")) for time in ("12:00", "12:59", "13:01")]
    assert told == [[f"{store} unreadable raised"], [], [f"{store} unreadable raised"]]
    assert not store.exists()
    store.mkdir()
    assert (watch(), watch()) == ([f"{store} unreadable cleared"], [])


def test_a_database_that_is_down_is_told_without_its_password(scratch, receiver):
    watch = Watch(f"postgres://me:s3cret@127.0.0.1:{free_port()}/jobs", scratch)
    watch.down.touch()
    assert watch.start().wait() == 125
    watch.down.unlink()
    assert len(watch("--ping", receiver.check)) == 1
    assert "refused" in watch.text and "s3cret" not in str(watch.messages)
    assert (watch("--ping", receiver.check), receiver.events()) == ([], ["fail", "fail"])


def test_a_record_that_cannot_be_read_is_told_and_clears_nothing(watch, directory):
    fail(directory)
    watch()
    (directory / "job.lock").write_text('{"joblock":2,"sta')
    assert (watch(), watch()) == ([f"{directory} unreadable raised"], [])


def test_a_crontab_line_that_cannot_be_declared_is_told(watch, directory, scratch):
    def told(name):
        (scratch / "tab").write_text(f"@daily joblock run {name} -- true\n")
        assert watch.start(f"--crontab={scratch}/tab").wait() == 0
        return watch.told()

    assert told("$NAME") == [f"{directory} unreadable raised"]
    assert "tab:1: not declared" in watch.text
    assert (told("$NAME"), told("job")) == ([], [f"{directory} unreadable cleared"])


@pytest.mark.root
def test_one_users_pass_does_not_clear_what_anothers_cannot_check(watch, directory, scratch):
    directory.chmod(0o770)
    os.chown(directory, 0, 4242)
    watch.file.chmod(0o666)
    assert watch.start(f"--crontab={scratch}/missing").wait() == 0
    assert watch.told() == [f"{directory} unreadable raised"]
    env = {"JOBLOCK_STORE": directory, "LOGNAME": "nobody", "SUDO_USER": ""}
    other = joblock("watch", *watch.flags, env=env, **as_user(NOBODY, [4242]))
    assert (other.returncode, other.stderr, watch.told()) == (0, "", [])


def test_a_store_that_stays_empty_is_told(watch, directory):
    assert watch(env=at("2026-03-01")) == []
    assert watch(env=at("2026-03-03")) == [f"{directory} unreadable raised"]


def test_the_job_of_its_own_wrapper_is_left_out(ask, directory):
    for name in ("watchdog", "job"):
        fail(directory, name)
    told = ask("run", "watchdog", "--", stage.command(), "watch").stdout
    assert '"job" failed' in told and "watchdog" not in told
    fail(directory, "watchdog")
    succeed(directory)
    assert ask("run", "watchdog", "--", stage.command(), "check").returncode == 0


def test_with_no_channel_it_prints_and_a_terminal_uses_nothing_up(ask, on_terminal, directory):
    fail(directory, "-it's late")
    assert "failed" in on_terminal("watch")
    first, second = ask("watch"), ask("watch")
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, "")
    _, *words = shlex.split(first.stdout.split("Next: ")[1].splitlines()[0])
    assert "no route" in joblock(*words).stdout


@pytest.mark.parametrize("name", ["backup", "=?utf-8?b?eA==?=", "отчёт", "x" * 500])
def test_names_stay_text_in_mail(mail, directory, scratch, name):
    joblock("run", name, "--store", directory, "--", "x\n.\nBcc: spy@example.com\n")
    raw = mail()
    letter = email.message_from_bytes(raw, policy=email.policy.strict)
    subject = "joblock: backup failed" if name == "backup" else "joblock: 1 failed"
    assert (letter["To"], letter["Subject"], letter["Bcc"]) == ("root", subject, None)
    assert name[:100] in letter.get_content()
    assert max(map(len, raw.splitlines())) < 998
    assert (scratch / "arguments").read_text() == "-i root\n"


def test_a_webhook_gets_json_that_wakes_no_whole_team(webhook, directory):
    name = "<!channel> & @here @ALL"
    fail(directory, name)
    fail(directory, "backup@hereford")
    webhook.codes.append(500)
    results = [webhook.watch() for _ in range(3)]
    assert [result.returncode for result in results] == [125, 0, 0]
    assert "500" in results[0].stderr and "s3cret" not in results[0].stderr
    _, (kind, message) = webhook.posts
    assert (kind, message["changes"][0]["name"]) == ("application/json", name)
    assert "&lt;!channel&gt; &amp;" in message["text"]
    assert not any(markup in message["text"] for markup in ("<", ">", " @here", "@ALL"))
    assert "joblock history backup@hereford" in message["text"]
    assert not any(b"s3cret" in file.read_bytes() for file in directory.iterdir())


@pytest.mark.parametrize("has_recovered", [False, True])
def test_what_a_job_said_or_printed_stays_on_the_host(
    watch, mail, webhook, directory, has_recovered
):
    fail(directory, "earlier")
    watch(), mail(), webhook.watch()
    joblock("run", "printed", "--store", directory, "-k", "-c", "echo error: hunter2 >&2; exit 3")
    fail(directory, "thrown", error="KeyError: hunter2")
    fail(directory, "said", error="hunter2")
    if has_recovered:
        for name in ("printed", "thrown", "said"):
            succeed(directory, name)

    watch(), webhook.watch()
    assert watch.text.count("hunter2") == 3
    for message in (mail().decode(), json.dumps(webhook.posts[-1])):
        assert "hunter2" not in message and message.count("Error: ") == 2
        assert "Error: exit code 3" in message and "Error: KeyError" in message


def test_the_ping_reports_the_pass_and_not_the_jobs(watch, directory, receiver):
    fail(directory)
    watch.down.touch()
    watch.start(env={"JOBLOCK_PING": receiver.check}).wait()
    watch.down.unlink()
    watch("--ping", receiver.check)
    assert receiver.events() == ["fail", "success"]


def test_a_whole_store_that_goes_red_is_still_one_short_message(watch, directory):
    for number in range(500):
        plant(directory, f"job{number}", "failed", failures=1, error="no route")
    assert (len(watch()), len(watch.messages)) == (500, 1)
    assert watch.text.startswith("In all, 500 failed") and "And 480 more" in watch.text
    assert len(watch.text) < 6000


def test_a_pass_is_not_a_job(store, scratch):
    watch = Watch(store, scratch)
    succeed(store)
    watch()
    assert [status["name"] for status in SHELL.statuses(store=store)] == ["job"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mail", "a@example.com,b@example.com"], "repeat --mail"),
        (["--mail=-oQ/tmp"], "one address"),
        (["--webhook", "example.com/s3cret"], "--webhook URL must start with https://"),
        (["--ping-header", "s3cret"], "a name and a value"),
    ],
)
def test_bad_flags_are_refused(ask, flags, cause):
    result = ask("watch", *flags)
    assert (result.returncode, cause in result.stderr) == (125, True)
    assert "s3cret" not in result.stderr
