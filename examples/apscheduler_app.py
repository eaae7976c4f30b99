"""A web application with a scheduler in every worker, whose job still runs once a tick.

gunicorn --workers 3 apscheduler_app:app
"""

import logging
import os

from apscheduler.schedulers.background import BackgroundScheduler
from flask import Flask

import joblock

SECONDS = int(os.environ.get("REFRESH_SECONDS", "30"))

app = Flask(__name__)
app.logger.setLevel(logging.INFO)


def skip(holder: joblock.Status) -> None:
    app.logger.info("pid %d skips: %s", os.getpid(), holder.refusal)


@joblock.exclusive("refresh-rates", once_per=SECONDS, on_busy=skip)
def refresh_rates() -> None:
    app.logger.info("pid %d refreshes the rates", os.getpid())


scheduler = BackgroundScheduler()
scheduler.add_job(refresh_rates, "cron", second=f"*/{SECONDS}")
scheduler.start()
