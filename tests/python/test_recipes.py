"""The Python recipes in examples/ and in the guides, each in its real framework."""

import os
import re
import shutil
import signal
import socket
import sys
import textwrap
import time

import pytest

import joblock
from harness import stage
from harness.fronts import SHELL
from harness.process import Process, free_port, is_alive, until

EXAMPLES = stage.ROOT / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def python(directory, scratch):
    """Starts Python in the scratch directory, which is also its home."""

    def start(*arguments, **variables):
        variables.update(JOBLOCK_STORE=directory, HOME=scratch, XDG_RUNTIME_DIR=scratch)
        return Process([sys.executable, *arguments], env=variables, cwd=scratch)

    return start


@pytest.fixture
def gunicorn(python, scratch):
    def start(module, **variables):
        shutil.copy(EXAMPLES / f"{module}.py", scratch)
        flags = ["--workers=3", f"--bind=unix:{scratch}/http"]
        return python("-m", "gunicorn", *flags, f"{module}:app", **variables)

    return start


def code_blocks(guide, language):
    page = (stage.ROOT / "docs/guides" / guide).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def pids(process, pattern):
    return [int(pid) for pid in re.findall(pattern, process.errors)]


def healthy(name, run):
    """The status, once that run is going on and has made a checkpoint."""
    status = joblock.status(name)
    checkpoint = status.last_success and status.started and status.last_success >= status.started
    return (
        (status.status, status.run, status.alerts) == ("running", run, []) and checkpoint and status
    )


def test_a_django_command(python, directory, scratch):
    commands = scratch / "billing/management/commands"
    commands.mkdir(parents=True)
    shutil.copy(EXAMPLES / "django_command.py", commands / "send_invoices.py")
    (scratch / "settings.py").write_text("INSTALLED_APPS = ['billing']")

    def send(month):
        result = python("-m", "django", "send_invoices", month, "--settings=settings").result()
        return result.returncode, result.stdout, joblock.status("send-invoices").error

    holder = SHELL.hold("send-invoices", store=directory)
    assert send(1) == (0, "skipped: busy\n", None)
    holder.finish()
    assert send(13) == (1, "", "CommandError: there is no such month")
    assert send(1) == (0, "sent\n", None)


def test_apscheduler_runs_once_a_tick_in_three_workers_and_through_a_hup(gunicorn):
    began = time.time()
    server = gunicorn("apscheduler_app", REFRESH_SECONDS=1)

    def await_ticks(generation):
        until(lambda: len(pids(server, r"worker with pid: (\d+)")) == 3 * generation)
        workers = set(pids(server, r"worker with pid: (\d+)")[-3:])
        until(lambda: workers <= set(pids(server, r"pid (\d+) (?:skips|refreshes)")))
        until(lambda: sum(pid in workers for pid in pids(server, r"pid (\d+) refreshes")) >= 3)

    await_ticks(1)
    os.kill(server.pid, signal.SIGHUP)
    await_ticks(2)
    server.kill()
    runs, skips = (
        len(pids(server, rf"pid (\d+) {did}")) for did in ("refreshes", "skips: too_soon")
    )
    assert runs <= time.time() - began + 1
    assert skips >= runs


def test_celery_tasks(python, directory, scratch):
    shutil.copy(EXAMPLES / "celery_tasks.py", scratch)
    (scratch / "queue").mkdir()
    (scratch / "celeryconfig.py").write_text(
        "broker_transport_options = dict(\n"
        "    data_folder_in='queue', data_folder_out='queue', polling_interval=0.05\n"
        ")\n"
    )
    flags = ["--pool=prefork", "--concurrency=2", "--loglevel=INFO"]
    broker = {"CELERY_BROKER_URL": "filesystem://", "CELERY_CONFIG_MODULE": "celeryconfig"}
    worker = python("-m", "celery", "--app=celery_tasks", "worker", *flags, **broker)
    client = python("-c", "from celery_tasks import *\nwhile True: eval(input())", **broker)

    def await_log(pattern):
        until(lambda: re.search(pattern, worker.errors))

    await_log(r"ready\.")
    holders = [SHELL.hold(name, store=directory) for name in ("rebuild-index", "order-7")]
    client.tell("rebuild_index.delay(4), ship.delay(7), ship.delay(8)")
    await_log(r"rebuild_index.* succeeded in .*: None")
    await_log(r"ship.* retry: .*Busy")
    await_log("shipped order 8")
    assert "shipped order 7" not in worker.errors

    for holder in holders:
        holder.finish()
    await_log("shipped order 7")
    client.tell("rebuild_index.delay(0)")
    await_log("raised unexpected: ZeroDivisionError")
    assert joblock.status("rebuild-index").error.startswith("ZeroDivisionError")
    client.tell("rebuild_index.delay(4)")
    await_log("rebuilt 250 documents")
    assert joblock.status("rebuild-index").alerts == []
    assert "order-8" not in [status.name for status in joblock.statuses()]


def test_flasks_reloader_moves_the_thread_to_the_new_code(python, scratch):
    source = scratch / "flask_app.py"
    shutil.copy(EXAMPLES / "flask_app.py", source)
    watcher = python("-m", "flask", "--app=flask_app", "run", "--debug", f"--port={free_port()}")
    assert until(lambda: healthy("mailbox", 1)).pid != watcher.pid

    until(lambda: "Debugger is active" in watcher.errors)
    source.write_text(source.read_text().replace("reads the mailbox", "has the new code"))
    # The reloader takes the times of the files only once it has started, so go on touching it.
    until(lambda: "Detected change" in watcher.errors or source.touch())
    (pid, *_) = until(lambda: pids(watcher, r"pid (\d+) has the new code"))
    assert pid != watcher.pid and watcher.pid not in pids(watcher, r"pid (\d+) reads")


def test_a_waiting_thread_takes_over_after_gunicorns_hup(gunicorn):
    server = gunicorn("flask_app")
    until(lambda: healthy("mailbox", 1))
    old = until(lambda: len(booted := pids(server, r"worker with pid: (\d+)")) == 3 and booted)
    assert len(set(pids(server, r"pid (\d+) reads"))) == 1

    os.kill(server.pid, signal.SIGHUP)
    until(lambda: not any(map(is_alive, old)))
    assert until(lambda: healthy("mailbox", joblock.status("mailbox").run)).pid not in old


def test_gunicorns_quick_shutdown_fails_the_request_that_it_cuts_off(python, scratch):
    (scratch / "view.py").write_text(
        "import joblock, time\napp = joblock.exclusive('export')(lambda *_: time.sleep(600))"
    )
    server = python("-m", "gunicorn", f"--bind=unix:{scratch}/http", "view:app")
    until(lambda: pids(server, r"worker with pid: (\d+)"))
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(scratch / "http"))
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        until(lambda: joblock.status("export").status == "running")
        os.kill(server.pid, signal.SIGINT)
        server.wait()
    assert "signal handler" in joblock.status("export").error


def test_the_standby_takes_over_and_turns_green(python):
    first = python(EXAMPLES / "standby.py")
    assert [first.hear(), first.hear()] == ["standing by", f"relaying as pid {first.pid}"]
    second = python(EXAMPLES / "standby.py")
    assert second.hear() == "standing by"
    assert until(lambda: healthy("relay", 1)).pid == first.pid

    first.kill()
    assert second.hear() == f"relaying as pid {second.pid}"
    assert until(lambda: healthy("relay", 2)).overdue_after == 300


@pytest.mark.parametrize("source", ["guide", "example"])
def test_a_restarted_collector_turns_green(python, directory, source):
    if source == "guide":
        arguments = ["-c", code_blocks("daemon.md", "python")[0]]
    else:
        arguments = [EXAMPLES / "collector.py", directory, "--connect-seconds=0"]
    for run in (1, 2):
        daemon = python(*arguments)
        until(lambda run=run: healthy("collector", run))
        assert python(*arguments).finish() == 0
        daemon.kill()
        assert joblock.status("collector").alerts == ["crashed"]


def test_the_daemon_guides_command(directory, scratch):
    (line,) = code_blocks("daemon.md", "sh")
    (scratch / "collector").write_text("#!/bin/sh\nexec sleep 600\n")
    (scratch / "collector").chmod(0o755)
    path = f"{scratch}:{stage.command().parent}:/usr/bin:/bin"
    SHELL.hold("collector", store=directory).kill()
    Process(
        ["sh", "-c", line.replace("30s", "0.1s")], env={"PATH": path, "JOBLOCK_STORE": directory}
    )
    until(lambda: healthy("collector", 2))


def test_the_guides_other_lines_are_from_the_examples():
    examples = "".join(example.read_text() for example in EXAMPLES.glob("*.py"))
    for block in (
        code_blocks("python-frameworks.md", "python") + code_blocks("daemon.md", "python")[1:]
    ):
        assert block in examples or textwrap.indent(block, "    ") in examples
