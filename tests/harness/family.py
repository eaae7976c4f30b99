"""The processes beneath a process."""

from pathlib import Path


def children(pid, named=None):
    return [
        child
        for child in map(int, _read(f"/proc/{pid}/task/{pid}/children").split())
        if _is_named(child, named)
    ]


def descendants(pid, named=None):
    family = [member for child in children(pid) for member in [child, *descendants(child)]]
    return [member for member in family if _is_named(member, named)]


def _is_named(pid, name):
    return name is None or _read(f"/proc/{pid}/comm").strip() == name


def _read(path):
    """Nothing, if the process has gone."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""
