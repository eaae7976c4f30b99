"""A program that PyInstaller has frozen, with its default options."""

import sys

import pytest

from harness.process import Process, run

SOURCE = """
import asyncio, pathlib, sys, joblock

@joblock.exclusive("job", store=pathlib.Path(sys.argv[1]))
async def job():
    return joblock.status("job").status

print(asyncio.run(job()), joblock.single_instance("job"), len(joblock.history("job")))
"""


@pytest.mark.slow
def test_every_part_that_loads_late_is_bundled(directory, scratch):
    (scratch / "tool.py").write_text(SOURCE)
    build = Process([sys.executable, "-m", "PyInstaller", "tool.py"], cwd=scratch)
    assert build.popen.wait() == 0, build.errors
    result = run([scratch / "dist/tool/tool", directory], env={"JOBLOCK_STORE": directory})
    assert (result.stdout, result.stderr) == ("running True 1\n", "")
