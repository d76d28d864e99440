from contextlib import contextmanager

from puzzlebench.store import schema
from puzzlebench.store.workers import Worker


@contextmanager
def live_run(store, row):
    """A run with a live worker, which has selected the row and claimed nothing yet."""
    planned = [{"row": row, "tier": "easy", "cases": 9}]
    store.add(schema.RunRecord, key="live", started=1, versions={}, planned=planned)
    worker = Worker(store.database, "live", "main")
    try:
        yield
    finally:
        worker.close()
