"""The Python driver: see README.md."""

import contextlib
import dataclasses
import json
import logging
import os
import signal
import subprocess
import sys
import time

import joblock

how, name, *settings = sys.argv[1:]
options = dict(setting.split("=", 1) for setting in settings)
gate, log, count = (options.pop(key, None) for key in ("gate", "log", "count"))
for key in options.keys() & {
    "wait",
    "stalled_after",
    "overdue_after",
    "grace",
    "once_per",
    "at",
    "for",
}:
    with contextlib.suppress(ValueError):
        options[key] = float(options[key])
for key in options.keys() & {"fail_open", "retry_failed", "shared", "record"}:
    options[key] = options[key] != "0"
for key in options.keys() & {"slots", "run"}:
    options[key] = int(options[key])


def say(answer):
    print(json.dumps(answer) if not isinstance(answer, str) else answer, flush=True)


def work(run=None):
    run = run or joblock.current(name)
    say(f"in {os.getpid()}")
    for line in iter(sys.stdin.buffer.raw.readline, b""):
        order, _, text = line.decode().strip().partition(" ")
        if order == "throw":
            raise RuntimeError(text)
        elif order == "exit":
            sys.exit(int(text))
        elif order == "fail":
            run.fail(text)
            say("ok")
        elif order == "held":
            say(run.held())
        elif order == "stopping":
            say(run.stop_requested())
        elif order == "trap":
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            say("ok")
            while True:
                time.sleep(0.01)
        elif order == "number":
            say(run.run_number() or 0)
        elif order == "slot":
            say(run.slot())
        elif order == "checkpoint":
            run.checkpoint()
            say("ok")
        elif order == "again" and how == "single_instance":
            say(joblock.single_instance(name, **options))
        elif order == "again":
            say(bool(joblock.with_lock(name, lambda: True, **options)))
        elif order == "adopt":
            say(joblock.adopt(name))
            run = joblock.current(name) or run
        elif order == "fork-leave":
            if not os.fork():
                sys.stdout = None
                return
            say(os.wait()[1])
        elif order == "fork-stay":
            if not os.fork():
                say(os.getpid())
                time.sleep(600)
        elif order == "spawn":
            sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
            say(subprocess.Popen(sleeper, close_fds=False).pid)
        elif order == "daemonise":
            if os.fork() or os.fork():
                sys.exit(0)
            say(os.getpid())
        elif order == "reuse":
            os.closerange(3, 1024)
            say(all(os.open(text, os.O_RDWR) == number for number in range(3, 23)))
        elif order == "reused":
            say(all(os.path.exists(f"/proc/self/fd/{number}") for number in range(3, 23)))


def refuse(message, refusal):
    print(f"{message}\nrefusal: {refusal}", file=sys.stderr)
    sys.exit(75)


def on_busy(holder):
    refuse(f"pid {holder.pid}", holder.refusal)


def single_instance():
    """It gives no reason for a refusal, but logs a line if the lock is busy."""
    logged = []
    logging.getLogger("joblock").addFilter(lambda entry: not logged.append(entry.getMessage()))
    if not joblock.single_instance(name, **options):
        if any("is already running" in line for line in logged):
            refusal = "busy"
        else:
            place = {key: options.get(key) for key in ("store", "path", "key")}
            refusal = "paused" if joblock.status(name, **place).paused else "too_soon"
        print(f"refusal: {refusal}", file=sys.stderr)
        sys.exit(75)
    work()


def show(status):
    fields = {key: value for key, value in dataclasses.asdict(status).items() if value is not None}
    for key in ("paused", "holders", "held_back", "schedule"):
        if not fields.get(key):
            fields.pop(key, None)
    spell = lambda time: time.isoformat(timespec="milliseconds").replace("+00:00", "Z")  # noqa: E731
    line = json.dumps(fields, default=spell)
    assert json.loads(line).items() <= json.loads(status.to_json()).items()
    say(line)


def cycles():
    notes = os.open(log, os.O_WRONLY | os.O_APPEND)
    entry, leave = (f"{sign}{os.getpid()}\n".encode() for sign in "+-")

    def note():
        os.write(notes, entry)
        os.write(notes, leave)

    for _ in range(int(count)):
        joblock.with_lock(name, note, **options)


if gate:
    say("ready")
    sys.stdin.buffer.raw.readline()
try:
    if how == "with_lock":
        joblock.with_lock(name, work, on_busy=on_busy, **options)
        say("done")
    elif how == "handle":
        with joblock.lock(name, **options) as run:
            work(run)
        say("done")
    elif how == "single_instance":
        single_instance()
    elif how == "status":
        show(joblock.status(name, **options))
    elif how == "statuses":
        for status in joblock.statuses(**options):
            show(status)
    elif how == "history":
        for past in joblock.history(name, **options):
            show(past)
    elif how == "pause":
        for status in joblock.pause(name, duration=options.pop("for", None), **options):
            show(status)
    elif how == "resume":
        say(joblock.resume(name, **options))
    elif how == "pause_all":
        for status in joblock.pause_all(duration=options.pop("for", None), **options):
            show(status)
    elif how == "resume_all":
        say(joblock.resume_all(**options))
    elif how == "declare":
        joblock.declare(name, **options)
    elif how == "forget":
        say(joblock.forget(name, **options))
    elif how == "output":
        sys.stdout.buffer.write(joblock.output(name, **options) or b"none")
    elif how == "version":
        say(joblock.__version__)
    elif how == "cycles":
        cycles()
except joblock.Busy as busy:
    refuse(busy, busy.status.refusal)
except joblock.Error as error:
    kinds = {joblock.InvalidArgument: "\nerror: invalid", joblock.StoreError: "\nerror: store"}
    print(f"{error}{kinds.get(type(error), '')}", file=sys.stderr)
    sys.exit(125)
