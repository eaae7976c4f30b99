"""`joblock run --on-alert` and `--on-recovery`."""

import json

import pytest

from harness import stage
from harness.clock import at
from harness.fronts import SHELL, C, await_server, joblock
from harness.process import Process, free_port, is_alive, open_files, until


class Hooked:
    """A job whose hooks each add a line to a file."""

    def __init__(self, store, file):
        self.store, self.file = store, file
        file.touch()
        self.hooks = {
            f"on_{hook}": f'printf "{hook} %s\\n" "$JOBLOCK_STATUS" >>{file}'
            for hook in ("alert", "recovery")
        }

    def start(self, **options):
        return SHELL.start("job", store=self.store, **self.hooks, **options)

    def exit(self, code, **options):
        """Makes one run, and answers the hooks that have run since the last call."""
        wrapper = self.start(**options)
        assert (wrapper.entered(), wrapper.finish(f"exit {code}")) == (True, code)
        assert wrapper.errors == ""
        return self.told()

    def told(self):
        lines = [line.split(" ", 1) for line in self.file.read_text().splitlines()]
        self.file.write_text("")
        self.statuses = [json.loads(status) for _, status in lines]
        return [hook for hook, _ in lines]

    def crash(self, **options):
        wrapper = self.start(**options)
        assert wrapper.entered()
        wrapper.kill()
        await_server(self.store)


@pytest.fixture
def job(directory, scratch):
    return Hooked(directory, scratch / "told")


def test_one_alert_and_one_recovery_for_each_outage(store, scratch):
    job = Hooked(store, scratch / "told")
    assert job.exit(0) == []
    for _ in range(2):
        assert job.exit(3) == ["alert"]
        assert job.statuses[0].items() >= {"status": "failed", "exit_code": 3}.items()
        assert (job.exit(3), job.exit(0)) == ([], ["recovery"])
        assert job.statuses[0].items() >= {"status": "complete", "alerts": []}.items()
    assert job.exit(0) == []


def test_fewer_failures_than_asked_for_tell_nobody(job):
    told = [job.exit(code, failures=3) for code in (1, 1, 0, 1, 1, 1, 1, 0)]
    assert told == [[], [], [], [], [], ["alert"], [], ["recovery"]]


def test_crashes_count(job):
    for _ in range(2):
        job.crash(failures=3)
    assert (job.told(), job.exit(1, failures=3)) == ([], ["alert"])
    assert job.statuses[0]["failures"] == 3


def test_a_job_that_only_ever_crashes_alerts(job):
    job.crash()
    wrapper = job.start()
    assert wrapper.entered()
    until(job.file.read_text)
    assert (job.told(), job.statuses[0]["status"]) == (["alert"], "crashed")
    assert (wrapper.finish(), job.told()) == (0, ["recovery"])


def test_hooks_added_to_a_failing_job_alert(job, directory):
    for _ in range(3):
        C.hold("job", store=directory).finish("exit 1")
    assert job.exit(1, failures=2) == ["alert"]


def test_a_success_without_hooks_ends_an_outage_too(job, directory):
    assert job.exit(1) == ["alert"]
    assert C.runs("job", store=directory)
    assert (job.exit(1), job.exit(1)) == (["alert"], [])


def test_an_old_crash_in_an_idle_slot_is_news_only_once(job):
    first = job.start(slots=2)
    assert first.entered()
    job.crash(slots=2)
    assert (job.exit(1, slots=2), first.finish(), job.told()) == (["alert"], 0, ["recovery"])
    first = job.start(slots=2)
    assert first.entered()
    job.crash(slots=2)
    assert first.finish() == 0
    assert [job.exit(0, slots=2) for _ in range(3)] == [["alert", "recovery"], [], []]


def test_recovery_alone(job):
    del job.hooks["on_alert"]
    assert [job.exit(code) for code in (0, 1, 0, 0)] == [[], [], ["recovery"], []]


def test_of_many_refused_runs_one_reports_the_stall(store, scratch):
    job = Hooked(store, scratch / "told")
    holder = job.start()
    assert holder.entered()
    assert (job.start(stalled_after=3600).wait(), job.told()) == (75, [])
    refused = [job.start(stalled_after=0) for _ in range(12)]
    assert ({each.wait() for each in refused}, job.told()) == ({75}, ["alert"])
    assert job.statuses[0].items() >= {"pid": holder.pid, "alerts": ["stalled"]}.items()
    assert (holder.finish(), job.told()) == (0, ["recovery"])


def test_slots_alert_as_one_job(job):
    first, second = job.start(slots=2), job.start(slots=2)
    assert first.entered() and second.entered()
    assert (first.finish("exit 1"), second.finish("exit 1"), job.told()) == (1, 1, ["alert"])
    assert (job.exit(0, slots=2), job.exit(0, slots=2)) == (["recovery"], [])


def test_a_hook_runs_after_the_release(ask):
    hook = f"{stage.command()} run job -E 9 -- echo free"
    result = ask("run", "job", "--on-alert", hook, "--", "false")
    assert (result.returncode, result.stdout, result.stderr) == (1, "", "free\n")


def test_a_jobs_text_reaches_the_hook_as_data(ask, scratch):
    text = "$(touch bad) `touch bad`; touch bad ' \" %s"
    hook = 'printf %s "$JOBLOCK_NAME" >name; printf %s "$JOBLOCK_STATUS" >status; cat >input'
    work = ["sh", "-c", r'printf "\377\0\n%s\n" "$0" >&2; exit 1', text]
    ask("run", text, "--keep-output", "--on-alert", hook, "--", *work, cwd=scratch)
    assert (scratch / "name").read_text() == text
    assert json.loads((scratch / "status").read_text())["error"].endswith(text)
    assert (scratch / "input").read_bytes() == b"\377\0\n" + text.encode() + b"\n"
    assert not (scratch / "bad").exists()


@pytest.mark.parametrize(("hook", "cause"), [("exit 7", "7"), ("kill -9 $$", "signal: 9")])
def test_a_failing_hook_is_a_warning(ask, hook, cause):
    work = ["sh", "-c", "yes | head -c 200000; exit 3"]
    result = ask("run", "job", "--keep-output", "--on-alert", hook, "--", *work)
    assert result.returncode == 3
    assert "warning: the --on-alert command failed" in result.stderr and cause in result.stderr


def test_a_hook_that_hangs_is_killed_with_its_children(directory, scratch):
    hook = "sleep 600 & echo $! >child; wait"
    line = [stage.command(), "run", "job", "--store", directory, "--on-alert", hook, "--", "false"]
    wrapper = Process(line, cwd=scratch)
    child = until(lambda: (scratch / "child").exists() and (scratch / "child").read_text())
    assert C.runs("job", store=directory)
    assert (wrapper.wait(), "killed after 30s" in wrapper.errors) == (1, True)
    until(lambda: not is_alive(int(child)))


def test_where_failures_cannot_be_counted_each_one_alerts():
    line = ["run", "job", "--store", "/dev/null/x", "--fail-open", "--failures", "5"]
    result = joblock(*line, "--on-alert", 'printf "%s\\n" "$JOBLOCK_STATUS"', "--", "false")
    status = json.loads(result.stderr.splitlines()[-1])
    assert (result.returncode, status["status"], status["exit_code"]) == (1, "failed", 1)


def test_failures_needs_a_hook(ask):
    result = ask("run", "job", "--failures", "2", "--", "true")
    assert (result.returncode, "--on-alert" in result.stderr) == (125, True)


def test_a_crash_in_a_busy_pool_is_told_once(job):
    first, second = (SHELL.hold("job", store=job.store, slots=2) for _ in range(2))
    first.finish()
    second.kill()
    assert [job.exit(0, slots=2) for _ in range(2)] == [["alert", "recovery"], []]


def test_a_waiter_tells_of_the_crash_of_the_run_that_it_waited_for(job):
    holder = C.hold("job", store=job.store)
    waiter = job.start(wait="inf")
    until(lambda: "anon_inode:inotify" in open_files(waiter.pid))
    holder.kill()
    assert (waiter.entered(), waiter.finish(), job.told()) == (True, 0, ["alert", "recovery"])


def test_any_stalled_slot_is_told(job):
    C.hold("job", store=job.store, slots=2, stalled_after=3600)
    hung = C.hold("job", store=job.store, slots=2, stalled_after=0)
    refused = job.start(slots=2)
    assert (refused.entered(), job.told(), job.statuses[0]["pid"]) == (False, ["alert"], hung.pid)


def test_hooks_that_fail_are_tried_again(store, scratch):
    job = Hooked(store, scratch / "told")
    down = scratch / "down"
    job.hooks = {flag: f"[ ! -e {down} ] && {line}" for flag, line in job.hooks.items()}

    def told_after(code, is_down):
        down.touch() if is_down else down.unlink(missing_ok=True)
        wrapper = job.start()
        assert (wrapper.entered(), wrapper.finish(f"exit {code}")) == (True, code)
        return job.told()

    assert [told_after(1, is_down) for is_down in (True, False, False)] == [[], ["alert"], []]
    assert [told_after(0, is_down) for is_down in (True, False, False)] == [[], ["recovery"], []]
    assert (told_after(1, True), told_after(0, False)) == ([], ["alert", "recovery"])


def test_a_wrapper_tells_of_its_own_stall(store, scratch):
    job = Hooked(store, scratch / "told")
    holder = job.start(stalled_after=0.2)
    assert holder.entered()
    until(job.file.read_text)
    assert (job.told(), job.statuses[0]["alerts"]) == (["alert"], ["stalled"])
    assert (job.start().wait(), holder.finish(), job.told()) == (75, 0, ["recovery"])


def test_a_job_that_takes_its_wrapper_with_it_is_told_once(job):
    for _ in range(2):
        job.crash()
    until(job.file.read_text)
    job.crash()
    assert job.exit(1) == ["alert"]


def test_a_late_start_tells_of_the_miss(job):
    SHELL.declare("job", store=job.store, schedule="@daily")
    assert job.exit(0, spawn={"env": at("2100-01-01T12:00")}) == ["alert", "recovery"]
    assert job.statuses[0]["alerts"] == ["missed"]


def test_a_store_that_is_down_is_told_hourly(scratch, receiver):
    job = Hooked(f"postgres://me@127.0.0.1:{free_port()}/jobs", scratch / "told")
    told = []
    for time in ("12:00", "12:59", "13:01"):
        env = at(f"2026-03-01T{time}", TMPDIR=scratch)
        assert job.start(ping=receiver.check, spawn={"env": env}).wait() == 125
        told.append(job.told())
    assert (told, receiver.events()) == ([["alert"], [], ["alert"]], ["fail"] * 3)
    assert "refused" in job.statuses[0]["error"]


def test_a_store_that_is_back_is_a_recovery(scratch):
    (scratch / "mount").touch()
    job, spawn = Hooked(scratch / "mount/store", scratch / "told"), {"env": {"TMPDIR": scratch}}
    assert (job.start(spawn=spawn).wait(), job.told()) == (125, ["alert"])
    (scratch / "mount").unlink()
    assert [job.exit(0, spawn=spawn) for _ in range(2)] == [["recovery"], []]


def test_a_run_that_cannot_start_counts_as_a_failure(job):
    told = []
    for _ in range(3):
        wrapper = job.start(once_per="1d", failures=2, spawn={"env": {"TZ": "Mars/Olympus"}})
        assert wrapper.wait() == 125
        told.append(job.told())
    assert (told, job.exit(0, once_per="1d")) == ([[], ["alert"], []], ["recovery"])
