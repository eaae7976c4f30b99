"""What is particular to Python, in this process."""

import errno
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone

import pytest

import joblock


def test_values_and_exceptions_pass_through_as_the_same_objects():
    value, error = object(), LookupError("no such account")
    assert joblock.with_lock("job", lambda: value) is value

    def work():
        raise error

    with pytest.raises(LookupError) as raised:
        joblock.with_lock("job", work)
    assert raised.value is error
    assert joblock.status("job").error == "LookupError: no such account"


def test_false_is_a_success():
    assert joblock.with_lock("job", lambda: False) is False
    assert joblock.status("job").status == "complete"


def test_busy_in_each_form():
    with joblock.lock("job"):
        assert joblock.with_lock("job", pytest.fail) is None
        assert joblock.with_lock("job", pytest.fail, on_busy=lambda held: held.run) == 1
        assert joblock.exclusive("job")(pytest.fail)() is None
        with pytest.raises(joblock.Busy, match='"job" is already running') as raised:
            with joblock.lock("job"):
                pytest.fail("entered")
    assert isinstance(raised.value, joblock.Error)
    assert pickle.loads(pickle.dumps(raised.value)).status == raised.value.status


def test_another_locks_busy_is_the_works_own_exception():
    with joblock.lock("inner"), pytest.raises(joblock.Busy):
        joblock.with_lock("outer", joblock.lock("inner").__enter__)


def test_a_lock_that_is_discarded_has_not_succeeded():
    joblock.lock("job").__enter__()
    assert joblock.status("job").status == "failed"


def test_the_decorator_keeps_the_function():
    @joblock.exclusive("job", stalled_after=timedelta(hours=1))
    def add(a, *, name):
        """Adds."""
        return a + name

    assert (add(1, name=2), add.__name__, add.__doc__) == (3, "add", "Adds.")
    assert joblock.status("job").stalled_after == 3600


def test_a_status_has_python_types():
    joblock.with_lock("job", int)
    status = joblock.status("job")
    assert isinstance(status, joblock.Status)
    assert abs(datetime.now(timezone.utc) - status.started) < timedelta(hours=1)
    assert (status.error, status.alerts) == (None, [])


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (KeyboardInterrupt(), ("failed", "KeyboardInterrupt", None)),
        (SystemExit(), ("complete", None, None)),
        (SystemExit(4), ("failed", "exit code 4", 4)),
        (SystemExit("no disk"), ("failed", "no disk", 1)),
        (ValueError("\udce9\0"), ("failed", "ValueError: \ufffd\ufffd\ufffd\0", None)),
    ],
    ids=["interrupt", "exit", "exit-4", "exit-text", "surrogate"],
)
def test_exceptions_of_every_kind(error, expected):
    with pytest.raises(type(error)), joblock.lock("job"):
        raise error
    status = joblock.status("job")
    assert (status.status, status.error, status.exit_code) == expected


def backup(): ...


def ship(order): ...


def test_the_decorator_can_make_the_name_from_the_arguments():
    @joblock.exclusive(lambda order, **_: f"ship-{order}", on_busy=lambda holder: holder.name)
    def ship(order, then=None):
        return then() if then else "shipped"

    assert ship(1, then=lambda: [ship(1), ship(order=2)]) == ["ship-1", "shipped"]


def test_options_can_be_shared():
    options = joblock.Options(record=False)
    assert (joblock.with_lock("job", int, **options), joblock.statuses()) == (0, [])


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: joblock.lock("job", timeout=5), TypeError, "'timeout'"),
        (lambda: joblock.exclusive("job", wiat=5), TypeError, "'wiat'"),
        (lambda: joblock.status("job", wait=5), TypeError, "'wait'"),
        (lambda: joblock.lock("job", wait=b"5"), TypeError, "'wait'"),
        (lambda: joblock.lock("job", wait="soon"), ValueError, "wait.*5m"),
        (lambda: joblock.lock("job", wait="1M"), ValueError, "month"),
        (lambda: joblock.lock("job", slots=2.0), TypeError, "'slots'"),
        (lambda: joblock.lock("job", slots=True), TypeError, "'slots'"),
        (lambda: joblock.lock("job", slots=0), ValueError, "slots"),
        (lambda: joblock.lock("job", slots=10**30), ValueError, "slots"),
        (lambda: joblock.lock("job", record=0), TypeError, "'record'"),
        (lambda: joblock.lock("job", once_per="7m"), ValueError, "day"),
        (lambda: joblock.lock("job", once_per="1h", at=date.today()), TypeError, "datetime"),
        (lambda: joblock.exclusive("job", once_per="1h", slots=2), ValueError, "slots"),
        (lambda: joblock.lock("job", store=b"/tmp"), TypeError, "'store'"),
        (lambda: joblock.lock("job", store="/tmp/\ud800"), ValueError, "surrogate"),
        (lambda: joblock.lock("\udce9"), ValueError, "UTF-8"),
        (lambda: joblock.pause("job", duration=-1), ValueError, "duration"),
        (lambda: joblock.pause("job", duration=True), TypeError, "'duration'"),
        (lambda: joblock.history("job", slots=2), TypeError, "'slots'"),
        (lambda: joblock.exclusive(backup), TypeError, r'name.*@joblock.exclusive\("backup"\)'),
        (lambda: joblock.exclusive(ship)(17), TypeError, r'name.*@joblock.exclusive\("ship"\)'),
        (lambda: joblock.exclusive(int)(print)(), TypeError, "name must be a str"),
        (lambda: joblock.exclusive(wait=5), TypeError, "missing .* .name."),
        (lambda: joblock.lock("job", wait=True), TypeError, "math.inf"),
        (lambda: joblock.lock("job", fail_open="no"), TypeError, "'fail_open'"),
        (lambda: joblock.lock("job", wait=timedelta(seconds=-1)), ValueError, "wait"),
        (lambda: joblock.lock("job", key=True), TypeError, "'key'"),
        (lambda: joblock.exclusive("job", on_busy=3), TypeError, "callable"),
        (lambda: joblock.exclusive(""), ValueError, "empty"),
        (lambda: joblock.lock(None), TypeError, "str"),
        (lambda: joblock.with_lock("job", None), TypeError, "callable"),
        (lambda: joblock.with_lock("", int), ValueError, "empty"),
        (lambda: joblock.with_lock("job", int, store=""), ValueError, "empty"),
        (lambda: joblock.with_lock("job", int, store="/dev/null/x"), OSError, "/dev/null/x"),
    ],
)
def test_bad_arguments_raise_the_usual_errors(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()
    assert joblock.statuses() == []


class Unprintable:
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("message", "error"),
    [(KeyError("id"), "KeyError: 'id'"), (404, "404"), ("", "failed"), (Unprintable(), "failed")],
)
def test_fail_takes_any_message(message, error):
    with joblock.lock("job") as run:
        run.fail(message)
    assert (joblock.status("job").status, joblock.status("job").error) == ("failed", error)


def test_dir_lists_the_names_that_load_late():
    assert {"exclusive", "Status", "with_lock"} <= set(dir(joblock))
    assert all(callable(getattr(joblock, name)) for name in joblock.__all__)


def test_a_store_error_has_the_systems_reason():
    with pytest.raises(joblock.StoreError) as raised:
        joblock.with_lock("job", int, store="/dev/null/x")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.errno, str(error)[:7]) == (errno.ENOTDIR, "cannot ")


def test_a_nested_wait_is_busy_at_once():
    with joblock.lock("job"), pytest.raises(joblock.Busy):
        with joblock.lock("job", wait=math.inf):
            pytest.fail("entered")


@pytest.mark.parametrize(
    "take",
    [
        lambda work: joblock.with_lock("job", work),
        lambda work: joblock.exclusive("job")(work)(),
    ],
    ids=["with_lock", "exclusive"],
)
def test_current_is_the_run_under_way(take):
    def work():
        run = joblock.current("job")
        assert (run.held(), run.run_number(), run.slot()) == (True, 1, 1)
        assert joblock.current("another") is None
        run.fail("2 bounced")

    take(work)
    assert (joblock.current("job"), joblock.status("job").error) == (None, "2 bounced")


def test_a_checkpoint_clears_the_failures_and_the_run_goes_on():
    with joblock.lock("job") as run:
        run.fail("no disk")
    with joblock.lock("job") as run:
        run.checkpoint()
        status = joblock.status("job")
        assert (status.status, status.run, status.alerts) == ("running", 2, [])
        assert status.last_success >= status.started


def test_a_run_keeps_its_lock_without_the_lock_object():
    run = joblock.lock("job").__enter__()
    assert (run.held(), joblock.status("job").status) == (True, "running")


def test_an_interrupted_report_still_releases():
    class Interrupting(Exception):
        def __str__(self):
            raise KeyboardInterrupt

    shared = joblock.lock("job")
    with pytest.raises(KeyboardInterrupt), shared:
        raise Interrupting
    assert joblock.status("job").status == "failed"


def test_an_interruption_before_the_work_leaves_no_trace(monkeypatch):
    def interrupt(*_):
        assert joblock.status("job").status == "running"
        raise KeyboardInterrupt

    joblock.with_lock("job", int)
    before = joblock.status("job")
    monkeypatch.setattr("joblock._lock.Run", interrupt)
    with pytest.raises(KeyboardInterrupt), joblock.lock("job"):
        pytest.fail("entered")
    assert joblock.status("job") == before


def test_a_run_holds_nothing_after_its_block():
    with joblock.lock("job") as run:
        assert run.held()
    run.fail("too late")
    assert (run.held(), run.run_number(), joblock.status("job").status) == (False, 1, "complete")


def test_warnings_go_to_the_logger(directory, caplog):
    (directory / "100%25s.lock").write_text("data")
    assert joblock.with_lock("100%s", lambda: "ran") == "ran"
    (warning,) = caplog.records
    assert (warning.name, warning.levelname) == ("joblock", "WARNING")
    assert '"100%s" is locked but not recorded' in warning.getMessage()


def test_threads_exclude_each_other_and_wait_without_the_gil():
    shared, inside, crowds = joblock.lock("job", wait=60), [], []

    def work():
        for _ in range(50):
            with shared:
                inside.append(None)
                threading.Event().wait(0.0001)
                crowds.append(len(inside))
                inside.pop()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert crowds == [1] * 200
    assert joblock.status("job").run == 200


def test_a_thread_that_ran_unlocked_does_not_release_anothers_lock(scratch):
    (scratch / "blocked").write_text("not a directory")
    shared = joblock.lock("job", store=scratch / "blocked", fail_open=True)
    with ThreadPoolExecutor(1) as other:
        with shared as unlocked:
            assert not unlocked.held()
            (scratch / "blocked").unlink()
            holder = other.submit(shared.__enter__).result()
        assert holder.held()
        other.submit(shared.__exit__, None, None, None).result()
    assert not holder.held()
