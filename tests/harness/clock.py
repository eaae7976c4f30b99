"""Running a process at another time."""

import math
import os
import time
from datetime import datetime
from pathlib import Path

import pytest


def at(moment, **env):
    """The `env` for a process whose clock starts at this UTC time, or at most a second later."""
    if "JOBLOCK_TEST_STATIC" in os.environ:
        pytest.skip("a static command loads no libfaketime")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    offset = math.ceil(datetime.fromisoformat(f"{moment}+00:00").timestamp() - time.time())
    faked = {"FAKETIME": f"{offset:+d}", "FAKETIME_DISABLE_SHM": 1, "DONT_FAKE_MONOTONIC": 1}
    return {"LD_PRELOAD": library, "TZ": "UTC", **faked, **env}
