"""Every pair of features either works, or is an error that says why.

An option is a line in OPTIONS. Each of the other features has a test that it meets every option in.
"""

import itertools
import os
import signal

import pytest

from harness import stage
from harness.checks import assert_error
from harness.clock import at
from harness.fronts import BUSY, ERROR, SHELL, C, as_flags, await_server, joblock
from harness.process import Process, run, until
from harness.scenes import assert_refused, wrapper

PERIOD = {"once_per": 60, "at": 1_700_000_000}
OPTIONS = {
    "wait": {"wait": 0.05},
    "once_per": PERIOD,
    "retry_failed": {**PERIOD, "retry_failed": 1},
    "slots": {"slots": 2},
    "shared": {"shared": 1},
    "unrecorded": {"record": 0},
}
ERRORS = {
    ("once_per", "slots"): "a period has one run",
    ("once_per", "shared"): "needs a record",
    ("once_per", "unrecorded"): "without a record",
    ("retry_failed", "slots"): "a period has one run",
    ("retry_failed", "shared"): "needs a record",
    ("retry_failed", "unrecorded"): "without a record",
    ("slots", "shared"): "no limit",
}

with_each_option = pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)


@pytest.fixture(params=["file", "postgres"])
def store(request, directory, new_database):
    """The stores that have shared locks."""
    return directory if request.param == "file" else new_database(request.param).url()


def is_recorded(options):
    return options.get("record", 1) and not options.get("shared")


def may_follow_a_failure(options):
    return "once_per" not in options or "retry_failed" in options


def operate(verb, store, *flags):
    return joblock(verb, "job", "--store", store, *flags)


def held(store, *flags):
    return [stage.command(), "held", "job", "--store", store, *flags]


def gated(store, lend):
    """A wrapper whose job will ask for the same lock once it is told to go on."""
    job = C.start("job", store=store, gate=1, prefix=wrapper(store, lend=lend))
    assert job.hear() == "ready"
    return job


def assert_was_stopped(store):
    slots = SHELL.statuses(store=store)
    assert {(slot["status"], "stopped by" in slot["error"]) for slot in slots} == {("failed", True)}


@pytest.mark.parametrize("pair", itertools.combinations(OPTIONS, 2), ids="+".join)
def test_two_options(store, pair):
    options = {"store": store, **OPTIONS[pair[0]], **OPTIONS[pair[1]]}
    if pair in ERRORS:
        assert_error(C.attempt("job", **options), ERRORS[pair])
        return

    holders = [C.hold("job", **options) for _ in range(options.get("slots", 1))]
    assert C.runs("job", **options) == ("shared" in options)
    assert not C.runs("job", store=store)
    assert {holder.finish("fail no route") for holder in holders} == {0}
    endings = [past["status"] for past in C.history("job", store=store)]
    assert endings == (["failed"] * len(holders) if is_recorded(options) else [])
    assert C.runs("job", **options) == may_follow_a_failure(options)


@with_each_option
def test_a_loan(store, options):
    borrower = C.hold("job", store=store, prefix=wrapper(store, lend=1, **options), **options)
    assert borrower.ask("again") == ("true" if "shared" in options else "false")
    assert not C.runs("job", store=store)
    borrower.finish("fail no route")
    errors = [past["error"] for past in C.history("job", store=store)]
    assert errors == (["no route"] if is_recorded(options) else [])
    assert C.runs("job", store=store, **options) == may_follow_a_failure(options)


@with_each_option
def test_a_loan_from_a_wrapper_that_lacks_the_option(store, options):
    result = C.attempt("job", store=store, prefix=wrapper(store, lend=1), **options)
    if "once_per" in options:
        assert_error(result, "--once-per")
    elif "slots" in options:
        assert_error(result, "--slots 2")
    else:
        assert (result.ran, result.returncode, result.stderr) == (True, 0, "")


def test_a_wrapper_lends_its_period_once(store):
    twice = [*wrapper(store, lend=1, **PERIOD), "sh", "-c", '"$@"; "$@"', "-"]
    result = C.attempt("job", store=store, prefix=twice, **PERIOD)
    assert (result.stdout.count("in "), "refusal: too_soon" in result.stderr) == (1, True)


def test_a_borrowers_limits_are_stored(store):
    assert C.runs("job", store=store, prefix=wrapper(store, lend=1), overdue_after=7200)
    assert SHELL.status("job", store=store)["overdue_after"] == 7200


@with_each_option
def test_held(store, options):
    """It is true only of a lock that keeps out all whom the script's own would."""
    flags = ["--shared"] if "shared" in options else []
    if "slots" in options:
        C.hold("job", store=store)
        flags = ["--slots", 2]
    ask = '"$@"; echo $?; "$1" "$2" "$3" "$4" "$5"; echo $?'
    result = run([*wrapper(store, **options), "sh", "-c", ask, "-", *held(store, *flags)])
    assert result.stdout.split() == ["0", "1" if flags else "0"]
    assert run(held(store, *flags)).returncode == 1


@with_each_option
def test_a_job_that_asks_for_its_wrappers_lock(store, options):
    result = C.attempt("job", store=store, prefix=wrapper(store, **options), **options)
    if "shared" in options or "slots" in options:
        assert (result.ran, result.returncode) == (True, 0)
    else:
        assert_error(result, "own wrapper", "--lend")


@with_each_option
def test_a_pause(store, options):
    holder = C.hold("job", store=store, **options)
    assert operate("pause", store, "--wait=0.1").returncode == 124
    assert_refused(C, "paused", store=store, **options)
    holder.finish("fail no route")
    assert_refused(C, "paused", store=store, **options)
    assert operate("resume", store).returncode == 0
    assert C.runs("job", store=store, **options) == may_follow_a_failure(options)


@with_each_option
def test_a_stop(store, options):
    holders = [SHELL.hold("job", store=store, **options) for _ in range(options.get("slots", 1))]
    result = operate("stop", store)
    if not is_recorded(options) and not isinstance(store, os.PathLike):
        assert (result.returncode, "find its holder" in result.stderr) == (ERROR, True)
        return
    assert (result.returncode, result.stderr) == (0, "")
    assert all(holder.wait() != 0 for holder in holders)
    if is_recorded(options):
        assert_was_stopped(store)
    assert C.runs("job", store=store, **options) == may_follow_a_failure(options)


@with_each_option
def test_forget(store, options):
    holder = C.hold("job", store=store, **options)
    refused = operate("forget", store)
    assert (refused.returncode, "not forgotten" in refused.stderr) == (ERROR, True)
    holder.finish("fail no route")
    assert operate("forget", store).returncode == 0
    assert (SHELL.statuses(store=store), C.history("job", store=store)) == ([], [])
    assert C.runs("job", store=store, **options)


@pytest.mark.parametrize(
    ("period", "code"), [({}, 1), ({"once_per": 120}, 1), (PERIOD, 0)], ids=str
)
def test_held_with_a_period_needs_a_wrapper_that_keeps_it(store, period, code):
    assert run([*wrapper(store, **period), *held(store, "--once-per=1m")]).returncode == code


@with_each_option
def test_retries_of_a_shell_line(store, scratch, options):
    """Both tries are one run, and all of the line is inside the lock."""
    line = "echo trying | cat; read _; [ -e tried ] || ! touch tried"
    *words, _ = wrapper(store, "--retries=1", "--retry-delay=0", "-c", line, **options)
    job = Process(words, cwd=scratch)
    for _ in range(2):
        assert (job.hear(), C.runs("job", store=store)) == ("trying", False)
        job.tell("go")
    assert job.wait() == 0
    endings = [past["status"] for past in C.history("job", store=store)]
    assert endings == (["complete"] if is_recorded(options) else [])


@with_each_option
def test_per_host(store, options):
    name = f"job@{os.uname().nodename}"
    C.hold("job", store=store)
    work = [*C.driver(), "job", "-"]
    holder = Process([*wrapper(store, "--per-host", **options), *work])
    assert (holder.entered(), C.runs(name, store=store)) == (True, False)
    assert holder.finish() == 0
    endings = [past["status"] for past in C.history(name, store=store)]
    assert endings == (["complete"] if is_recorded(options) else [])


@with_each_option
def test_ignore_pause(store, options):
    """It ignores nothing else, and the pause stays."""
    assert operate("pause", store).returncode == 0
    line = [*wrapper(store, "--ignore-pause", **options), *C.driver(), "job", "-"]
    holder = Process(line)
    assert holder.entered()
    assert run([*wrapper(store, "--ignore-pause", "-E", BUSY), "true"]).returncode == BUSY
    assert holder.finish() == 0
    assert_refused(C, "paused", store=store, **options)


@with_each_option
def test_a_schedule_is_missed_only_by_a_job_that_does_not_start(directory, options):
    def do(time, *words):
        return joblock(*words, "--store", directory, env=at(f"2026-03-{time}"))

    options = {**options, "schedule": "0 2 * * *"}
    options.pop("at", None)
    result = do("02T02:00", "run", "job", "-c", "true", *as_flags(options))
    if not is_recorded(options):
        assert (result.returncode, "record" in result.stderr) == (ERROR, True)
        return
    assert do("03T02:00", "run", "job", "-c", "true", *as_flags(options)).returncode == 0
    assert do("03T12:00", "check").returncode == 0
    assert "job missed" in do("04T12:00", "check").stdout


def test_held_under_a_loan(store):
    assert run([*wrapper(store, lend=1), *held(store)]).returncode == 0
    assert run([*wrapper(store, lend=1), *wrapper(store), *held(store)]).returncode == 0


def test_a_borrowing_wrapper_that_does_not_lend(store):
    prefix = [*wrapper(store, lend=1), *wrapper(store)]
    assert_error(C.attempt("job", store=store, prefix=prefix), "own wrapper")


@pytest.mark.parametrize("shared", [0, 1])
def test_a_script_that_wraps_itself_does_not_ask_again(store, scratch, shared):
    script = scratch / "job.sh"
    script.write_text('"$1" held job || exec "$1" run job -- sh "$0" "$1"; echo alone')
    line = [*wrapper(store, shared=shared), "sh", script, stage.command()]
    result = run(line, env={"JOBLOCK_STORE": store})
    assert (result.returncode, result.stdout) == ((ERROR, "") if shared else (0, "alone\n"))


def test_a_pause_spares_a_borrower(store):
    job = gated(store, lend=1)
    assert operate("pause", store).returncode == 0
    job.tell("go")
    assert (job.entered(), job.finish()) == (True, 0)


def test_a_pause_does_not_hide_that_a_job_asks_for_its_wrappers_lock(store):
    job = gated(store, lend=0)
    assert operate("pause", store).returncode == 0
    assert (job.finish("go"), "own wrapper" in job.errors) == (ERROR, True)


def test_held_is_true_after_a_pause_and_a_refused_forget(store):
    first = '"$1" pause job; "$1" forget job; "$@"'
    line = [*wrapper(store), "sh", "-c", first, "-", *held(store)]
    result = run(line, env={"JOBLOCK_STORE": store})
    assert (result.returncode, "not forgotten" in result.stderr) == (0, True)


def test_held_is_true_while_a_stopped_job_tidies_up(store):
    tidy = """trap '"$@"; echo held $?; exit' TERM; echo ready; while :; do sleep 0.05; done"""
    job = Process([*wrapper(store), "sh", "-c", tidy, "-", *held(store)])
    assert job.hear() == "ready"
    assert operate("stop", store).returncode == 0
    assert job.hear() == "held 0"


def test_a_stop_ends_a_borrower(store):
    job = C.hold("job", store=store, prefix=wrapper(store, lend=1))
    assert operate("stop", store).returncode == 0
    assert (job.wait() != 0, job.hear()) == (True, None)
    assert_was_stopped(store)


def test_a_stop_ends_a_job_that_waits_for_its_wrappers_lock(store):
    job = C.start("job", store=store, wait="inf", prefix=wrapper(store))
    until(lambda: "job_pid" in SHELL.status("job", store=store))
    assert operate("stop", store).returncode == 0
    assert not job.entered()
    assert_was_stopped(store)


@pytest.mark.parametrize("lend", [0, 1])
def test_a_job_cannot_forget_its_wrappers_run(store, lend):
    result = run([*wrapper(store, lend=lend), stage.command(), "forget", "job", "--store", store])
    assert (result.returncode, "not forgotten" in result.stderr) == (ERROR, True)
    assert SHELL.status("job", store=store)["run"] == 1


def test_a_pause_outlasts_a_stop_and_forget(store):
    SHELL.hold("job", store=store)
    assert [operate(verb, store).returncode for verb in ("pause", "stop")] == [0, 0]
    assert_was_stopped(store)
    assert operate("forget", store).returncode == 0
    assert_refused(C, "paused", store=store)


def test_a_stop_that_was_forgotten_spares_the_next_run(store):
    SHELL.hold("job", store=store)
    assert [operate(verb, store).returncode for verb in ("stop", "forget")] == [0, 0]
    assert SHELL.runs("job", store=store)
    assert [past["status"] for past in C.history("job", store=store)] == ["complete"]


def test_a_success_by_hand_ends_the_retries(store):
    retrying = {"store": store, **OPTIONS["retry_failed"]}
    C.hold("job", **retrying).finish("fail no route")
    assert C.runs("job", store=store)
    assert_refused(C, "too_soon", **retrying)


def test_a_gap_in_the_slots_hides_none(store):
    first, second, third = (C.hold("job", store=store, slots=3) for _ in range(3))
    assert (first.finish(), second.finish()) == (0, 0)
    os.killpg(third.pid, signal.SIGKILL)
    third.wait()
    await_server(store, "job#3")
    assert joblock("forget", "job#2", "--store", store).returncode == 0
    assert C.status("job", store=store)["alerts"] == ["crashed"]
    assert operate("forget", store).returncode == 0
    assert SHELL.statuses(store=store) == []


def test_one_slot_cannot_be_paused(store):
    for _ in range(2):
        C.hold("job", store=store, slots=2)
    result = joblock("pause", "job#2", "--store", store)
    assert (result.returncode, 'name "job"' in result.stderr) == (ERROR, True)


def on_this_host(store):
    holder = Process([*wrapper(store, "--per-host"), *C.driver(), "job", "-"])
    assert holder.entered()
    return holder, f"job@{os.uname().nodename}"


@pytest.mark.parametrize("has_run_by_bare_name", [False, True])
def test_a_pause_covers_each_hosts_job(store, has_run_by_bare_name):
    assert not has_run_by_bare_name or C.runs("job", store=store)
    assert C.runs("jobs@web9", store=store)
    holder, name = on_this_host(store)
    waited = joblock("pause", "job", "--wait", "0.1", "--store", store)
    assert (waited.returncode, f'"{name}" is still running' in waited.stderr) == (124, True)
    assert "there is no job" not in waited.stderr
    assert holder.finish() == 0
    names = ["job", name, "jobs@web9"]
    assert [C.runs(it, store=store) for it in names] == [False, False, True]

    resumed = joblock("resume", "job", "--store", store)
    assert (f'"{name}": a pause refused 1' in resumed.stderr, "not" in resumed.stderr) == (1, 0)
    assert [C.runs(it, store=store) for it in names] == [True, True, True]


@with_each_option
def test_a_pause_covers_a_host_that_has_yet_to_run_the_job(store, options):
    assert C.runs("other", store=store)
    assert joblock("pause", "job", "--reason", "deploy", "--store", store).returncode == 0
    name = f"job@{os.uname().nodename}"
    for _ in range(2):
        refused = C.attempt(name, store=store, **options)
        assert (refused.returncode, "deploy" in refused.stderr) == (BUSY, True)
    assert C.runs("@job", store=store, **options)
    assert joblock("resume", "job", "--store", store).returncode == 0
    assert C.runs(name, store=store, **options)


@pytest.mark.parametrize("bare_name", ["job", "j" * 250], ids=["short", "long"])
def test_a_hosts_run_by_hand_leaves_the_pause_in_force(store, bare_name):
    assert C.runs("other", store=store)
    assert joblock("pause", bare_name, "--store", store).returncode == 0
    line = ["run", bare_name, "--per-host", "--store", store, "-E", BUSY, "-c", "true"]
    assert [joblock(*line, *more).returncode for more in ([], ["--ignore-pause"], [])] == [
        BUSY,
        0,
        BUSY,
    ]
    listed = {job["name"]: job.get("paused") for job in SHELL.statuses(store=store)}
    assert listed[f"{bare_name}@{os.uname().nodename}"]


def test_a_pause_holds_back_the_miss_of_a_host_that_has_yet_to_run_the_job(directory):
    def do(time, *words):
        return joblock(*words, "--store", directory, env=at(f"2026-03-02T{time}"))

    assert do("01:00", "pause", "job", "--for", "2h").returncode == 0
    assert do("01:10", "declare", "job@web9", "--schedule", "0 2 * * *").returncode == 0
    assert [do(time, "check").returncode for time in ("02:30", "03:30")] == [0, 2]


def test_a_pause_ends_by_the_name_that_it_was_given(store):
    holder, name = on_this_host(store)
    holder.finish()
    for paused, resumed, cure in [("job", name, 'resume "job"'), (name, "job", "by name")]:
        assert joblock("pause", paused, "--store", store).returncode == 0
        assert cure in joblock("resume", resumed, "--store", store).stderr
        assert not C.runs(name, store=store)
        assert joblock("resume", paused, "--store", store).returncode == 0
        assert C.runs(name, store=store)


def test_a_pattern_resumes_a_name_together_with_its_hosts(store):
    assert C.runs("job@web9", store=store)
    assert joblock("pause", "job", "--store", store).returncode == 0
    resumed = joblock("resume", "--match", "job*", "--store", store)
    assert (resumed.returncode, resumed.stderr, C.runs("job@web9", store=store)) == (0, "", True)


def test_a_torn_pause_of_the_bare_name_stops_a_hosts_run(directory):
    holder, name = on_this_host(directory)
    holder.finish()
    (directory / "job.lock.pause").write_text('{"joblock":2,"by')
    assert_error(C.attempt(name, store=directory), "job.lock.pause", "may be paused")


def test_a_pause_waits_for_a_hosts_run_that_keeps_no_record(directory):
    name = f"job@{os.uname().nodename}"
    holder = C.hold(name, store=directory, record=0)
    assert joblock("pause", "job", "--wait", "0.1", "--store", directory).returncode == 124
    holder.finish()
    assert not C.runs(name, store=directory, record=0)
    assert joblock("resume", "job", "--store", directory).returncode == 0
    assert C.runs(name, store=directory, record=0)


def test_an_exception_covers_each_hosts_job(store):
    holder, name = on_this_host(store)
    result = joblock("pause", "--all", "--except", "job", "--wait", "0.1", "--store", store)
    assert (result.returncode, result.stderr, holder.finish()) == (0, "", 0)
    assert [C.runs(it, store=store) for it in (name, "other")] == [True, False]


@with_each_option
def test_an_exception_covers_a_host_that_has_yet_to_run_the_job(store, options):
    assert C.runs("other", store=store)
    assert joblock("pause", "--all", "--except", "job", "--store", store).returncode == 0
    names = ["job@web9", "other@web9"]
    assert [C.runs(name, store=store, **options) for name in names] == [True, False]


def test_other_commands_point_to_a_hosts_job(store):
    holder, name = on_this_host(store)
    stopped = joblock("stop", "job", "--store", store)
    assert (stopped.returncode, f'such as "{name}"' in stopped.stderr) == (ERROR, True)
    assert f'did you mean "{name}"?' in joblock("status", "job", "--store", store).stderr
    assert (holder.finish(), joblock("stop", "job", "--store", store).returncode) == (0, 0)


def test_a_run_that_a_pause_refused_is_counted(store):
    assert joblock("pause", "--all", "--store", store).returncode == 0
    assert [C.attempt("job", store=store).returncode for _ in range(2)] == [BUSY, BUSY]
    assert joblock("resume", "--all", "--store", store).returncode == 0
    assert SHELL.status("job", store=store)["held_back"] == 2
    assert C.runs("job", store=store)
    assert not SHELL.status("job", store=store).get("held_back")


@pytest.mark.parametrize("option", ["slots", "once_per"])
def test_a_waiter_is_not_woken_by_its_own_tries(directory, scratch, option):
    for _ in range(2):
        C.hold("job", store=directory, slots=2)
    trace = ["strace", "-o", scratch / "trace", "-e", "flock"]
    assert not C.runs("job", store=directory, wait=1, prefix=trace, **OPTIONS[option])
    # It tries four times a second, and some more to learn who holds the lock. To spin is thousands.
    assert (scratch / "trace").read_text().count("flock(") < 200
