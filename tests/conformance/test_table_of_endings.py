"""The manual's table of endings: each of its cells is tried."""

import os
import re
import signal

import pytest

from harness import stage
from harness.fronts import FRONTS, NODE, PHP, PYTHON, SHELL
from harness.process import Process, run, until

NOT_POSSIBLE = "none"


def read_table():
    """What each cell says, by its row's words and then by its front end."""
    manual = (stage.ROOT / "docs/guarantees.md").read_text()
    table = re.search(r"^\| the work \| Python .*?\n\n", manual, re.M | re.S)[0]
    header, _, *rows = [line.strip("| ").split(" | ") for line in table.strip().splitlines()]
    fronts = [{"`joblock run`": "shell"}.get(title, title.lower()) for title in header[1:]]
    return {work: dict(zip(fronts, cells)) for work, *cells in rows}


def given(order):
    return lambda front, store: front.hold("job", store=store).finish(order)


def signalled(number):
    def scene(front, store):
        holder = front.hold("job", store=store)
        os.kill(holder.pid, number)
        holder.wait()

    return scene


def kill(front, store):
    front.hold("job", store=store).kill()


def exit_in_a_handler(front, store, **options):
    holder = front.hold("job", store=store, **options)
    assert holder.ask("trap") == "ok"
    os.kill(holder.pid, signal.SIGTERM)
    assert holder.wait() == 0


def stop_a_daemon(front, store):
    daemon = {"healthy_after": "1h"} if front is SHELL else {"how": "single_instance"}
    exit_in_a_handler(front, store, **daemon)


def heed_a_stop(front, store):
    holder = front.hold("job", store=store)
    assert holder.ask("trap" if front is SHELL else "stopping") in ("ok", "false")
    stopping = Process([stage.command(), "stop", "job", "--store", store, "--kill-after=1h"])
    until(lambda: front is SHELL or holder.ask("stopping") == "true")
    if front is not SHELL:
        holder.finish()
    assert stopping.wait() == 0


def evaluating(**sources):
    """For work that only some languages can write."""

    def scene(front, store):
        work = sources[front.name]
        line = {
            PYTHON: [
                *stage.python(),
                "-c",
                f"import joblock, sys; joblock.with_lock('job', {work})",
            ],
            PHP: [*stage.php(), "-r", f"Joblock\\with_lock('job', {work});"],
            NODE: [*stage.node(), "-e", f"require('joblock').withLock('job', {work})"],
        }
        run(line[front], env={"JOBLOCK_STORE": store}, cwd=stage.stage())

    return scene


SCENES = {
    "returns": given(None),
    "calls `exit(0)`": given("exit 0"),
    "throws, or returns an error": given("throw no route"),
    "calls `exit(4)`": given("exit 4"),
    "calls `fail`, and returns": given("fail no route"),
    "exits with a text, as in `die('text')`": evaluating(
        python="lambda: sys.exit('text')", php="fn () => die('text')"
    ),
    "returns work that has yet to run": evaluating(
        python="lambda: (yield)", php="fn () => yield", node="function* () {}"
    ),
    "calls `exit(0)` in a signal handler": exit_in_a_handler,
    "does that as a [daemon](guides/daemon.md)": stop_a_daemon,
    "gives up for [`joblock stop`](command.md#stop-a-run)": heed_a_stop,
    "dies of an unhandled `SIGTERM`": signalled(signal.SIGTERM),
    "is killed with all its processes": kill,
}
TABLE = read_table()


def test_the_manual_has_every_scene_and_front_end():
    assert list(TABLE) == list(SCENES)
    assert all(row.keys() == {front.name for front in [*FRONTS, NODE]} for row in TABLE.values())


def test_a_cell_that_differs_from_its_row_has_a_reason():
    for work, row in TABLE.items():
        assert len({cell for cell in row.values() if not re.search(r" \(\d\)$", cell)}) == 1, work


@pytest.mark.parametrize(
    ("front", "work", "ending"),
    [
        (front, work, row[front.name].split()[0])
        for work, row in TABLE.items()
        for front in FRONTS
        if not row[front.name].startswith(NOT_POSSIBLE)
    ],
    ids=str,
)
def test_a_cell(front, work, ending, directory):
    SCENES[work](front, directory)
    assert SHELL.status("job", store=directory)["status"] == ending
