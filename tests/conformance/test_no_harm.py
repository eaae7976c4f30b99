"""A file that is not a lock file is locked, and left as it is."""

import json
import os
import re

import pytest

from harness.files import record
from harness.fronts import SHELL, C, joblock
from harness.marks import cases_of_core
from harness.process import until

COMPOSER = b'{\n    "content-hash": "8b3e",\n    "packages": []\n}\n'


@cases_of_core(
    "data",
    {
        "json": COMPOSER,
        "binary": b"\xff\xfe\x00\x01",
        "late": b" " * 5000 + b"data",
        "long": b'{"status": "running"}' + b" " * 5000,
    },
)
def test_a_data_file(front, directory, data):
    file = directory / "composer.lock"
    file.write_bytes(data)
    holder = front.hold("composer", store=directory)
    assert not SHELL.runs("composer", store=directory)
    assert holder.finish() == 0
    assert holder.errors.count("left as it is") == 1
    assert joblock("forget", "composer", "--store", directory).returncode == 125
    assert file.read_bytes() == data


def test_data_that_the_work_itself_writes(front, directory):
    holder = front.hold("composer", store=directory)
    (directory / "composer.lock").write_bytes(COMPOSER)
    assert holder.finish() == 0
    assert "left as it is" in holder.errors
    assert (directory / "composer.lock").read_bytes() == COMPOSER


@cases_of_core("data", {"pid": b"4242\n", "empty": b""})
def test_a_hard_link(front, directory, scratch, data):
    (scratch / "precious").write_bytes(data)
    os.link(scratch / "precious", directory / "job.lock")
    holder = front.hold("job", store=directory)
    assert not SHELL.runs("job", store=directory)
    assert holder.finish() == 0
    assert "hard links" in holder.errors
    assert (scratch / "precious").read_bytes() == data


@cases_of_core(
    "stamp",
    {
        "pid": b"4242\r\n",
        "blank": b"\0" * 90,
        "json": b'{"status": "complete"}',
        "damaged": b'{"joblock":1,"na' + b"x" * 9000,
    },
)
def test_what_may_be_overwritten(front, directory, stamp):
    (directory / "job.lock").write_bytes(stamp)
    assert front.runs("job", store=directory)
    assert (record(directory)["status"], record(directory)["run"]) == ("complete", 1)
    assert (directory / "job.lock").stat().st_size <= 4096


def test_a_huge_file_is_not_read(directory, scratch):
    with (directory / "job.lock").open("wb") as file:
        file.truncate(1 << 40)
    trace = ["strace", "-o", scratch / "trace", "-P", directory / "job.lock", "-e", "read,pread64"]
    assert SHELL.runs("job", store=directory, prefix=trace)
    assert re.findall(r"= (\d+)$", (scratch / "trace").read_text(), re.M) == ["4096"]


@pytest.mark.parametrize("front", [C, SHELL], ids=repr)
def test_a_closed_standard_stream_never_becomes_the_lock_file(front, directory):
    holder = front.start("job", store=directory, prefix=["sh", "-c", 'exec "$@" >&- 2>&-', "-"])
    until(lambda: SHELL.status("job", store=directory).get("pid"))
    for number in (1, 2):
        assert not os.path.realpath(f"/proc/{holder.pid}/fd/{number}").startswith(str(directory))
    assert holder.finish("number") == 0
    assert record(directory)["status"] == "complete"


@pytest.mark.parametrize(
    "stamp",
    [
        "4242@web1",
        "4242 web1\n",
        "4242 2024-01-02T03:04:05Z\n",
        "4242 Tue Jan  2 03:04:05 UTC 2024",
    ],
)
def test_a_failure_is_recorded_over_a_pid_stamp(directory, stamp):
    (directory / "job.lock").write_text(stamp)
    holder = C.hold("job", store=directory)
    assert (holder.finish("exit 4"), holder.errors) == (4, "")
    assert C.status("job", store=directory)["alerts"] == ["failed"]


def test_a_stamps_status_may_be_in_capitals(front, directory):
    (directory / "job.lock").write_text('{"status":"FAILED"}')
    assert front.status("job", store=directory)["status"] == "failed"


def test_a_json_stamps_other_keys_are_kept(front, directory):
    own = {"cursor": 918273, "batches": [{"id": "a"}, {"id": "b"}]}
    (directory / "job.lock").write_text(json.dumps({"status": "complete", **own}))
    assert "keeps its other keys" in front.attempt("job", store=directory).stderr
    assert front.attempt("job", store=directory).stderr == ""
    assert record(directory).items() >= {"run": 2, **own}.items()


def test_a_stamp_with_too_much_to_keep_is_left_alone(directory):
    stamp = json.dumps({"status": "complete", "rows": "x" * 3000})
    (directory / "job.lock").write_text(stamp)
    assert "left as it is" in C.attempt("job", store=directory).stderr
    assert (directory / "job.lock").read_text() == stamp
