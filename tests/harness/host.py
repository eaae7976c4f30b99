"""A scratch host: a mount namespace with its own /etc, /home, /tmp and /var/lib."""

import re
import shutil
from pathlib import Path

from harness import stage
from harness.process import Process, run

ACCOUNTS = {"alice": 41001, "bob": 41002, "web": 933, "mailer": 934}
SET_UP = """
set -e
cd "$1"; shift
mount -t tmpfs tmpfs changes; mkdir changes/upper changes/work
mount -t overlay -o lowerdir=/etc,upperdir=changes/upper,workdir=changes/work overlay /etc
rm -rf /etc/joblock
cat passwd >> /etc/passwd; cat group >> /etc/group
mount --bind home /home; mount --bind var/lib /var/lib
for kept; do mount --bind "$kept" ".$kept"; done
mount --rbind tmp /tmp
echo ready; read _
"""


class Host:
    """Its files are under `root`. Alice and Bob log in; web and mailer are services."""

    def __init__(self, root):
        self.root = root
        kept = [path for path in [stage.stage()] if path.is_relative_to("/tmp")]
        for directory in ["changes", "home", "tmp", "var/lib", *kept]:
            self.path(directory).mkdir(parents=True, exist_ok=True)
        self.path("tmp").chmod(0o1777)
        for name, uid in ACCOUNTS.items():
            self.path(f"home/{name}").mkdir()
            shutil.chown(self.path(f"home/{name}"), uid, uid)
            with self.path("passwd").open("a") as users, self.path("group").open("a") as groups:
                print(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh", file=users)
                print(f"{name}:x:{uid}:", file=groups)
        unshare = ["unshare", "--mount", "--propagation=private"]
        self._keeper = Process([*unshare, "sh", "-c", SET_UP, "-", root, *kept])
        assert self._keeper.hear() == "ready", self._keeper.errors

    def path(self, path):
        return self.root / str(Path("/", path))[1:]

    def prefix(self, user="root"):
        """A number is a uid that the password database does not have."""
        groups = "--clear-groups" if isinstance(user, int) else "--init-groups"
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", groups]
        return ["nsenter", "--target", self._keeper.pid, "--mount", *become]

    def joblock(self, *words, user="root", **how):
        return run([*self.prefix(user), stage.command(), *words], **how)

    def shell(self, line, user="root"):
        result = run([*self.prefix(user), "sh", "-ec", line])
        assert result.returncode == 0, result
        return result.stdout


def cure_in(message):
    (command,) = re.findall("`(.+?)`", message)
    return command
