"""Other users, and file systems that a test mounts for itself."""

import contextlib
import subprocess

NOBODY = 65534


def as_user(uid, groups=()):
    return {"user": uid, "group": uid, "extra_groups": list(groups), "cwd": "/"}


@contextlib.contextmanager
def mounted(directory, *command):
    subprocess.run([*command, directory], check=True)
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def tmpfs(directory):
    return mounted(directory, "mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs")
