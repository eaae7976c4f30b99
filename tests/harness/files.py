"""Lock files, seen from outside."""

import json
import os
import struct
from datetime import datetime, timedelta, timezone
from fcntl import F_OFD_GETLK, F_UNLCK, F_WRLCK, fcntl


def record(directory, name="job"):
    """With its whole error, which a store that others can read keeps in a private file."""
    found, errors = public_record(directory, name), directory / f"{name}.lock.error"
    if "error" in found and errors.exists():
        latest = json.loads(errors.read_bytes().splitlines()[-1])
        is_carried = found["status"] == "running" and latest["run"] == found["run"] - 1
        if latest["run"] == found["run"] or is_carried:
            found["error"] = latest["error"]
    return found


def public_record(directory, name="job"):
    return json.loads((directory / f"{name}.lock").read_bytes())


def plant(directory, name, status, **fields):
    """Writes the record of a run that never was."""
    fields = {"joblock": 1, "name": name, "status": status, "run": 1, "failures": 0, **fields}
    file = "".join(chr(b) if chr(b).isalnum() and b < 128 else f"%{b:02X}" for b in name.encode())
    (directory / f"{file}.lock").write_text(json.dumps(fields, separators=(",", ":")) + "\n")


def ago(**units):
    return (datetime.now(timezone.utc) - timedelta(**units)).isoformat()


def mark_offset(file_name):
    digest = 0xCBF29CE484222325
    for byte in file_name.encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return (digest >> 4) * 4


def byte_range(kind, start, length):
    return struct.pack("hhqqi4x", kind, 0, start, length, 0)


def mark(directory):
    """The start and length of a lock on the directory, or None."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        answer = fcntl(descriptor, F_OFD_GETLK, byte_range(F_WRLCK, 0, 0))
    finally:
        os.close(descriptor)
    kind, _, start, length, _ = struct.unpack("hhqqi4x", answer)
    return None if kind == F_UNLCK else (start, length)
