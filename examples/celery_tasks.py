"""Two Celery tasks: one that never overlaps itself, and one that takes turns on each order.

CELERY_BROKER_URL=redis://localhost celery --app celery_tasks worker
"""

from celery import Celery

import joblock

app = Celery("celery_tasks")


@app.task
@joblock.exclusive("rebuild-index")
def rebuild_index(shards: int) -> str:
    return f"rebuilt {1000 // shards} documents a shard"


@app.task(autoretry_for=[joblock.Busy], retry_backoff=True, max_retries=None)
def ship(order: int) -> str:
    with joblock.lock(f"order-{order}", record=False):
        return f"shipped order {order}"
