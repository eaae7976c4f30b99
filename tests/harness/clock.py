"""Running a process at another time."""

import math
import time
from datetime import datetime
from pathlib import Path


def at(moment, **env):
    """The `env` for a process whose clock starts at this UTC time, or at most a second later."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    offset = math.ceil(datetime.fromisoformat(f"{moment}+00:00").timestamp() - time.time())
    faked = {"FAKETIME": f"{offset:+d}", "FAKETIME_DISABLE_SHM": 1, "DONT_FAKE_MONOTONIC": 1}
    return {"LD_PRELOAD": library, "TZ": "UTC", **faked, **env}
