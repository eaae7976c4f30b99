"""Running a process at another time.

This preloads libfaketime. The `faketime` program fails whenever a killed process with its pid has
left a semaphore behind.
"""

import math
import os
import time
from datetime import datetime
from pathlib import Path

import pytest


def _faking(reading):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    settings = {"FAKETIME_DISABLE_SHM": 1, "DONT_FAKE_MONOTONIC": 1}
    return {"LD_PRELOAD": library, "FAKETIME": reading, **settings}


def showing(reading):
    """The `prefix` for a command whose wall clock stands at a given time, or is off by `+10m`."""
    return ["env", *(f"{name}={value}" for name, value in _faking(reading).items())]


def at(moment, **env):
    """The `env` for a process whose clock starts at this UTC time, or at most a second later."""
    if "JOBLOCK_TEST_STATIC" in os.environ:
        pytest.skip("a static command loads no libfaketime")
    offset = math.ceil(datetime.fromisoformat(f"{moment}+00:00").timestamp() - time.time())
    return {**_faking(f"{offset:+d}"), "TZ": "UTC", **env}
