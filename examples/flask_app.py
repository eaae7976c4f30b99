"""A Flask application with one background thread, however many processes load it.

flask --app flask_app run --debug
gunicorn --workers 3 flask_app:app
"""

import logging
import math
import os
import threading
import time

from flask import Flask
from werkzeug.serving import is_running_from_reloader

import joblock

app = Flask(__name__)
app.logger.setLevel(logging.INFO)


def read_mailbox() -> None:
    app.logger.info("pid %d reads the mailbox", os.getpid())
    time.sleep(1)  # Stands for a long poll.


def poll() -> None:
    with joblock.lock("mailbox", wait=math.inf, overdue_after="5m") as run:
        while run.held():
            read_mailbox()
            run.checkpoint()


# The reloader's watcher loads this file too. It would win the lock, and run the old code for ever.
if not app.debug or is_running_from_reloader():
    threading.Thread(target=poll, daemon=True).start()
