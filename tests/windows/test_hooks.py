"""Hooks go through cmd.exe."""

import json

from harness.fronts import SHELL
from windows.wine import PYTHON_EXE, spell

HOOK = """
import os, sys
with open(sys.argv[1], "a") as told:
    print(os.environ["JOBLOCK_STATUS"], file=told)
"""


def test_each_hook_runs_once_with_its_quotes_intact(directory, scratch):
    script, told = scratch / "a hook.py", scratch / "who was told"
    script.write_text(HOOK)
    hook = " ".join(f'"{spell(path)}"' for path in (PYTHON_EXE, script, told))
    for code in (4, 4, 0, 0):
        wrapper = SHELL.hold("job", store=directory, on_alert=hook, on_recovery=hook)
        assert (wrapper.finish(f"exit {code}"), wrapper.errors) == (code, "")
    statuses = [json.loads(line) for line in told.read_text().splitlines()]
    assert [(it["run"], it["status"]) for it in statuses] == [(1, "failed"), (3, "complete")]
