"""Under php-fpm a worker outlives its request, and a client can hang up in mid-work."""

import os
import socket
import struct

import pytest

from harness import stage
from harness.files import record
from harness.fronts import SHELL
from harness.process import Process, open_files, run, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("PHP" in os.environ, reason="Debian's php-fpm is another version"),
]

CONFIGURATION = """
[global]
error_log = {scratch}/fpm.log
[jobs]
listen = {scratch}/fpm.sock
pm = static
pm.max_children = 1
env[JOBLOCK_STORE] = {directory}
"""
REQUESTS = [
    ("Joblock\\single_instance('job');", "complete"),
    ("Joblock\\single_instance('job'); exit(4);", "failed"),
    ("$lock = Joblock\\Lock::acquire('job');", "complete"),
    (
        "$lock = Joblock\\Lock::acquire('job'); $all = [$lock]; $all[] = &$all; throw new Error;",
        "failed",
    ),
    ("Joblock\\single_instance('job'); proc_close(proc_open(['true'], [], $pipes));", "complete"),
    ("Joblock\\with_lock('job', function () { set_time_limit(1); for (;;); });", "failed"),
    ("Joblock\\with_lock('job', fn () => str_repeat('x', 1 << 30));", "failed"),
    ("Joblock\\with_lock('job', fn () => exit);", "complete"),
]


@pytest.fixture(autouse=True)
def server(directory, scratch):
    version = run(["php", "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;"]).stdout
    (scratch / "fpm.conf").write_text(CONFIGURATION.format(scratch=scratch, directory=directory))
    server = [f"/usr/sbin/php-fpm{version}", "-n", "-F", "-R", "-y", scratch / "fpm.conf"]
    Process([*server, "-d", f"extension={stage.extension()}"])
    until((scratch / "fpm.sock").exists)


def test_a_worker_holds_nothing_after_its_request(directory, scratch):
    workers = set()
    for number, (source, ending) in enumerate(REQUESTS, start=1):
        (scratch / "page.php").write_text(f"<?php {source}")
        request = {"SCRIPT_FILENAME": scratch / "page.php", "REQUEST_METHOD": "GET"}
        run(["cgi-fcgi", "-bind", "-connect", scratch / "fpm.sock"], env=request)
        until(lambda: SHELL.status("job", store=directory)["status"] != "running")
        assert (record(directory)["run"], record(directory)["status"]) == (number, ending), source
        workers.add(record(directory)["pid"])

    (worker,) = workers
    assert not [path for path in open_files(worker) if path.startswith(str(directory))]
    assert SHELL.runs("job", store=directory)


def start_request(scratch, source):
    """Sends a FastCGI request, and answers the connection."""
    (scratch / "page.php").write_text(f"<?php {source}")
    variables = {b"SCRIPT_FILENAME": bytes(scratch / "page.php"), b"REQUEST_METHOD": b"GET"}
    encoded = b"".join(
        struct.pack(">II", len(key) | 1 << 31, len(value) | 1 << 31) + key + value
        for key, value in variables.items()
    )
    begin, parameters, standard_input = 1, 4, 5
    as_responder = struct.pack(">H6x", 1)
    records = [
        (begin, as_responder),
        (parameters, encoded),
        (parameters, b""),
        (standard_input, b""),
    ]
    client = socket.socket(socket.AF_UNIX)
    until(lambda: client.connect_ex(str(scratch / "fpm.sock")) == 0)
    for kind, body in records:
        client.sendall(struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body)
    return client


@pytest.mark.parametrize(
    "way",
    [
        "Joblock\\with_lock('job', $work);",
        "(function () use ($work) { $lock = Joblock\\Lock::acquire('job'); $work(); })();",
        "$lock = Joblock\\Lock::acquire('job'); $work();",
        "$l = Joblock\\Lock::acquire('job'); register_shutdown_function([$l, 'release']); $work();",
        "Joblock\\single_instance('job'); $work();",
    ],
    ids=["with_lock", "local", "global", "shutdown-function", "single_instance"],
)
def test_a_client_that_hangs_up(directory, scratch, way):
    def ending_after(setting):
        gone = scratch / "gone"
        gone.unlink(missing_ok=True)
        work = f"while (!file_exists('{gone}')) usleep(1000); echo str_repeat(' ', 1 << 20);"
        with start_request(scratch, f"{setting} $work = function () {{ {work} }}; {way}"):
            until(lambda: SHELL.status("job", store=directory)["status"] == "running")
        gone.touch()
        until(lambda: SHELL.status("job", store=directory)["status"] != "running")
        return record(directory).get("error", record(directory)["status"])

    assert "the client hung up" in ending_after("")
    # In these the work goes on to its end.
    assert ending_after("ignore_user_abort(true);") == "complete"
    assert ending_after("ob_start();") == "complete"
