"""Importing a module late, in a process that may fork."""

import _thread
import os
import sys

_importing = _thread.RLock()


def no_forks() -> "_thread.RLock":
    """Hold this to import. A child forked in mid-import would wait for ever for the rest."""
    # Daemon threads are stopped at exit wherever they are, and never release it.
    return _thread.RLock() if sys.is_finalizing() else _importing


def _before_fork() -> None:
    # Not for ever: the importer may need a lock that another module's hook has taken by now.
    _importing.acquire(timeout=5)


def _after_fork_in_parent() -> None:
    try:
        _importing.release()
    except RuntimeError:  # The wait ran out.
        pass


def _after_fork_in_child() -> None:
    global _importing
    _importing = _thread.RLock()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
