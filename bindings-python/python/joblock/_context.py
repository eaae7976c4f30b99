"""The runs that a task has inherited with its context, from the task that started it."""

from __future__ import annotations

from contextvars import ContextVar

from joblock._native import Handle

# Oldest first. A block may end in another context than it began in, so nothing is ever reset.
_runs: ContextVar[tuple[tuple[bytes, Handle], ...]] = ContextVar("joblock.runs", default=())


def add(name: bytes, handle: Handle) -> None:
    under_way = [(job, run) for job, run in _runs.get() if run.is_under_way()]
    _runs.set((*under_way, (name, handle)))


def find(name: bytes) -> Handle | None:
    for job, run in reversed(_runs.get()):
        if job == name and run.is_under_way():
            return run
    return None
