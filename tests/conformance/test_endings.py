"""However a run ends, the next one starts and the record says what happened."""

import os
import signal
import socket

import pytest

from harness.files import record
from harness.fronts import SHELL, await_server


def test_a_run_is_running_and_then_complete(front, store):
    holder = front.hold("job", store=store)
    running = front.status("job", store=store)
    assert (running["status"], running["pid"], running["run"]) == ("running", holder.pid, 1)
    assert running["host"].lower() == socket.gethostname().lower()
    assert running["first_started"] == running["started"]

    assert holder.finish() == 0
    done = front.status("job", store=store)
    assert (done["status"], done["failures"], done["alerts"]) == ("complete", 0, [])
    assert done["last_success"] == done["finished"] >= done["started"] == running["started"]
    assert not {"error", "exit_code", "first_started"} & done.keys()


def test_a_failure_is_kept_until_a_success(front, store):
    assert front.runs("job", store=store)
    success = SHELL.status("job", store=store)["last_success"]
    for _ in range(2):
        assert front.hold("job", store=store).finish("exit 4") == 4

    retry = front.hold("job", store=store)
    status = SHELL.status("job", store=store)
    assert (status["status"], status["run"], status["alerts"]) == ("running", 4, ["failed"])
    assert (status["failures"], status["exit_code"], status["last_success"]) == (2, 4, success)

    retry.finish()
    status = SHELL.status("job", store=store)
    assert (status["failures"], status["alerts"], "error" in status) == (0, [], False)


def test_work_that_throws_has_failed(library, how, store):
    assert library.hold("job", how=how, store=store).finish("throw the bank is offline") != 0
    await_server(store)
    status = SHELL.status("job", store=store)
    assert (status["status"], status["failures"]) == ("failed", 1)
    returns_a_code = (library.name, how) in [
        ("c", "with_lock"),
        ("c", "single_instance"),
        ("rust", "single_instance"),
    ]
    assert ("exit code 3" if returns_a_code else "the bank is offline") in status["error"]


@pytest.mark.every_language(how="with_lock", code=4)
@pytest.mark.parametrize(("code", "ending"), [(0, "complete"), (4, "failed"), (256, "failed")])
def test_exit_inside_the_work(library, how, store, code, ending):
    holder = library.hold("job", how=how, store=store)
    assert holder.finish(f"exit {code}") == holder.reported(code)
    await_server(store)
    status = SHELL.status("job", store=store)
    assert (status["status"], status.get("exit_code", 0)) == (ending, code)


def test_fail_records_without_raising(library, store):
    holder = library.hold("job", how="handle", store=store)
    assert holder.ask("fail no mysql://app:s3cret@db/x " + "я" * 3000) == "ok"
    assert holder.ask("held") == "true"
    assert holder.finish() == 0
    status = SHELL.status("job", store=store)
    assert status["status"] == "failed"
    assert status["error"].startswith("no mysql://app:***@db/x яяя")
    assert len(status["error"].encode()) < 4096


def test_the_work_knows_its_run_number(front, store):
    for number in ("1", "2"):
        holder = front.hold("job", how="handle", store=store)
        assert holder.ask("number") == number
        holder.finish()


def test_a_killed_run_is_crashed_and_blocks_nobody(front, store):
    holder = front.hold("job", store=store)
    holder.kill()
    await_server(store)
    status = front.status("job", store=store)
    assert (status["status"], status["pid"]) == ("crashed", holder.pid)
    assert status["alerts"] == ["crashed"]

    front.hold("job", store=store)
    status = front.status("job", store=store)
    assert (status["status"], status["failures"], status["alerts"]) == ("running", 1, ["failed"])
    assert status["error"].endswith(f"(pid {holder.pid} on {status['host']}) crashed")


def test_the_libraries_leave_signals_alone(library, store):
    holder = library.hold("job", store=store)
    os.kill(holder.pid, signal.SIGTERM)
    assert holder.wait() == -signal.SIGTERM
    await_server(store)
    assert SHELL.status("job", store=store)["status"] == "crashed"


def test_the_record_is_one_line_rewritten_in_place(front, directory):
    file = directory / "job.lock"
    front.hold("job", store=directory, stalled_after=7200).finish("exit 4")
    long, inode = file.read_bytes(), file.stat().st_ino
    assert long.startswith(b'{"joblock":2,"name":"job","status":"failed","pid":')
    assert long.endswith(b',"stalled_after":7200}\n')

    assert front.runs("job", store=directory)
    short = file.read_bytes()
    assert (len(short), short.count(b"\n"), file.stat().st_ino) == (len(long), 1, inode)
    assert record(directory)["status"] == "complete"
