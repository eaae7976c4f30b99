"""`--lend`: one descendant at a time takes part in the wrapper's run."""

import os
import shutil
import signal

import pytest

from harness.fronts import SHELL, C
from harness.process import until
from harness.scenes import assert_refused, wrapper
from harness.servers import SERVERS

# A job whose own exit code says nothing.
CARELESS = ["sh", "-c", '"$@"; exit 0', "-"]


def borrow(library, store, *, lender=None, **options):
    """The wrapper, whose pipes lead to the borrower, and the borrower's pid."""
    prefix = [*wrapper(store, lend=1, **(lender or {})), *CARELESS]
    job = library.start("job", store=store, prefix=prefix, **options)
    line = job.hear()
    assert line, job.errors
    return job, int(line.removeprefix("in "))


def assert_is_the_wrappers_run(library, store, how):
    assert C.runs("job", store=store)
    job, _ = borrow(library, store, how=how)
    assert [job.ask(order) for order in ("number", "held", "slot")] == ["2", "true", "1"]
    assert SHELL.status("job", store=store)["pid"] == job.pid
    assert_refused(C, "busy", store=store)

    assert (job.finish(), job.errors) == (0, "")
    runs = [(run["run"], run["status"]) for run in C.history("job", store=store)]
    assert runs == [(2, "complete"), (1, "complete")]


def test_every_way_of_taking_borrows(library, how, directory):
    assert_is_the_wrappers_run(library, directory, how)


def test_every_store_lends(store):
    assert_is_the_wrappers_run(C, store, "with_lock")


def test_a_second_borrower_is_busy(library, directory):
    job, _ = borrow(library, directory)
    assert job.ask("again") == "false"


def test_borrowers_take_turns_and_the_first_failure_counts(store):
    script = 'echo "fail no route" | "$@"; echo number | "$@"'
    prefix = [*wrapper(store, lend=1), "sh", "-c", script, "-"]
    result = C.attempt("job", store=store, prefix=prefix)
    assert result.stdout.splitlines()[-2:] == ["1", "done"]
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"], status["error"]) == ("failed", 1, "no route")


@pytest.mark.parametrize(
    ("order", "error"),
    [("throw no route", "no route"), ("fail no route", "no route"), ("exit 4", "exit code 4")],
    ids=["throw", "fail", "exit"],
)
def test_a_borrowers_failure_fails_the_run(library, directory, order, error):
    job, _ = borrow(library, directory, how="handle")
    job.finish(order)
    status = SHELL.status("job", store=directory)
    assert (status["status"], status["failures"]) == ("failed", 1)
    assert error in status["error"]


def test_a_borrower_that_dies_fails_the_run(store):
    job, borrower = borrow(C, store)
    os.kill(borrower, signal.SIGKILL)
    job.wait()
    status = SHELL.status("job", store=store)
    assert status["status"] == "failed"
    assert f"(pid {borrower}) ended without releasing" in status["error"]


def test_a_job_that_empties_its_temporary_directory(directory, scratch):
    """The job exits at once, and leaves its borrower behind."""
    (scratch / "tmp").mkdir()
    leave = f'exec 9<&0; "$@" <&9 & until [ -e {scratch}/emptied ]; do sleep 0.05; done'
    lender = ["env", f"TMPDIR={scratch}/tmp", *wrapper(directory, lend=1), "sh", "-c", leave, "-"]
    job = C.start("job", store=directory, prefix=lender)
    assert job.entered()
    shutil.rmtree(scratch / "tmp")
    (scratch / "emptied").touch()
    assert not C.runs("job", store=directory, wait=0.5)
    job.finish()
    assert "cannot tell how the borrower ended" in SHELL.status("job", store=directory)["error"]


def test_periods_and_pauses_do_not_apply_again(store):
    period = {"once_per": 60, "at": 1_700_000_000}
    job = C.start("job", store=store, gate=1, prefix=wrapper(store, lend=1, **period), **period)
    assert job.hear() == "ready"
    assert C.attempt("job", how="pause", store=store).returncode == 0
    job.tell("go")
    assert job.entered(), job.errors
    assert (job.ask("number"), job.finish()) == ("1", 0)


def test_a_borrowers_checkpoint_is_the_runs(store):
    C.hold("job", store=store).finish("exit 4")
    job, _ = borrow(C, store, lender={"wait": 60})
    assert SHELL.status("job", store=store)["alerts"] == ["failed"]
    assert job.ask("checkpoint") == "ok"
    until(lambda: SHELL.status("job", store=store)["alerts"] == [])


def test_a_straggler_has_a_run_of_its_own(store):
    later = ["sh", "-c", 'exec 9<&0; (read _ <&9; exec "$@" <&9) &', "-"]
    straggler = C.start("job", store=store, prefix=[*wrapper(store, lend=1), *later])
    assert straggler.wait() == 0
    straggler.tell("go")
    pid = int(straggler.hear().removeprefix("in "))
    assert straggler.ask("number") == "2"
    assert SHELL.status("job", store=store)["pid"] == pid


def test_the_same_name_in_another_store_is_not_borrowed(directory, scratch):
    C.hold("job", store=directory)
    assert_refused(C, "busy", store=directory, prefix=wrapper(scratch / "elsewhere", lend=1))


@pytest.mark.parametrize("kind", SERVERS)
def test_held_answers_for_the_wrappers_lock(new_database, kind):
    database = new_database(kind)
    job = C.start("job", store=database.url(), gate=1, prefix=wrapper(database.url(), lend=1))
    assert job.hear() == "ready"
    (session,) = database.sessions()
    job.tell("go")
    assert job.entered()
    assert job.ask("held") == "true"
    # A wrapper that is awake would end its job before the borrower could be asked.
    os.kill(job.pid, signal.SIGSTOP)
    database.server.kill_session(session)
    until(lambda: session not in database.sessions())
    assert job.ask("held") == "false"
