"""Under php-fpm a worker outlives its request, and must hold nothing afterwards."""

import os

import pytest

from harness import stage
from harness.files import record
from harness.fronts import SHELL
from harness.process import Process, open_files, run, until

pytestmark = pytest.mark.skipif("PHP" in os.environ, reason="Debian's php-fpm is another version")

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


def test_a_worker_holds_nothing_after_its_request(directory, scratch):
    version = run(["php", "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;"]).stdout
    (scratch / "fpm.conf").write_text(CONFIGURATION.format(scratch=scratch, directory=directory))
    server = [f"/usr/sbin/php-fpm{version}", "-n", "-F", "-R", "-y", scratch / "fpm.conf"]
    Process([*server, "-d", f"extension={stage.extension()}"])
    until((scratch / "fpm.sock").exists)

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
