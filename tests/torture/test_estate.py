"""A small estate under Debian's own cron, in real time. It takes three minutes or so."""

import json
import os
import signal
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from harness import stage
from harness.fronts import joblock
from harness.process import Process

CRONTAB = (
    """\
MAILTO=""
PATH={bin}:{scratch}:/usr/bin:/bin
JOBLOCK_STORE={scratch}/store
JOBLOCK_WEBHOOK={url}
no_proxy=127.0.0.1
* * * * * root joblock run healthy --schedule '* * * * *' --grace 30s -- true
* * * * * root joblock run flaky --schedule '* * * * *' --grace 30s -- test -e {scratch}/mended
* * * * * root joblock run mistyped --time-limt 1h -- true
* * * * * root joblock run hung --stalled-after 5s -q -- sleep 600
"""
    + 3 * "* * * * * root sleep 15; joblock watch --mail ops\n"
)
# The first letter is never sent: its watcher is killed while sendmail has it.
SENDMAIL = """\
#!/bin/sh
mkdir {scratch}/killed 2>/dev/null && {{ kill -9 $PPID; exit 1; }}
cat >>{scratch}/mailbox
"""
# Cron sees no crontab but this one, and all that it starts ends with it.
CRON = """\
for d in /etc/cron.d /var/spool/cron/crontabs /run; do mount -t tmpfs none $d || exit; done
mount --bind "$0" /etc/crontab && exec /usr/sbin/cron -f
"""


@pytest.mark.root
@pytest.mark.timeout(400)
def test_an_estate_under_cron(request, scratch, directory):
    if not request.config.getoption("--long"):
        pytest.skip("needs --long")
    changes = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            changes.extend(
                f"{it['name']} {it['alert']} {it['change']}" for it in message["changes"]
            )
            self.send_response(200)
            self.end_headers()

    def wait_for(change):
        deadline = time.monotonic() + 150
        while change not in changes:
            assert time.monotonic() < deadline, (changes, cron.errors)
            time.sleep(0.5)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/hook"
        for name, text, mode in [("crontab", CRONTAB, 0o644), ("sendmail", SENDMAIL, 0o755)]:
            (scratch / name).write_text(
                text.format(bin=stage.command().parent, scratch=scratch, url=url)
            )
            (scratch / name).chmod(mode)
        joblock(
            "declare", "mistyped", "--store", directory, "--schedule", "* * * * *", "--grace", 5
        )
        alone = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        cron = Process([*alone, "sh", "-c", CRON, scratch / "crontab"])
        wait_for("flaky failed raised")
        (scratch / "mended").touch()
        wait_for("flaky failed cleared")
        wait_for("mistyped missed raised")
        time.sleep(10)
        os.kill(cron.pid, signal.SIGKILL)
        server.shutdown()

    assert sorted(changes) == [
        "flaky failed cleared",
        "flaky failed raised",
        "hung stalled raised",
        "mistyped missed raised",
    ]
    mailbox = (scratch / "mailbox").read_text()
    sentences = [
        '"flaky" failed',
        '"flaky" has recovered',
        '"hung" is stalled',
        '"mistyped" missed',
    ]
    assert [mailbox.count(sentence) for sentence in sentences] == [1] * 4, mailbox
    assert (scratch / "killed").exists() and "healthy" not in mailbox
