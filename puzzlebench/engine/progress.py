"""How the runs in progress are doing, read from the store so that any shell can ask."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from puzzlebench.store.catalog import ROWS
from puzzlebench.store.database import Database
from puzzlebench.store.journal import EPISODES
from puzzlebench.store.spending import RUNS
from puzzlebench.store.workers import live_workers
from puzzlebench.study.registry import ANCHOR
from puzzlebench.study.text import duration, plain

_HUNDREDTH_OF_A_CENT = 1e-4


def progress_lines(database: Database, only_run: str | None = None) -> list[str]:
    """For each live run, a line of totals and then one for each worker."""
    lines = []
    with database.read() as connection:
        workers = live_workers(database, connection)
        keys = [only_run] if only_run else {worker.run_key for worker in workers}
        runs = sa.select(RUNS).where(RUNS.c.key.in_(keys)).order_by(RUNS.c.started)
        for run in connection.execute(runs).all():
            lines.append(_totals(run, _statuses(connection, run.key)))
            lines += _workers([worker for worker in workers if worker.run_key == run.key])
    return [plain(line) for line in lines]


def _statuses(connection: sa.Connection, run_key: str) -> Counter[str]:
    query = (
        sa.select(EPISODES.c.status, sa.func.count())
        .join(ROWS)
        .where(EPISODES.c.run_key == run_key, ROWS.c.kind != ANCHOR)
        .group_by(EPISODES.c.status)
    )
    return Counter(dict(connection.execute(query).all()))


def _totals(run: Any, statuses: Counter[str]) -> str:
    done, elapsed = statuses["done"], time.time() - run.started
    parts = [f"{done} of {run.to_play} model cases done in {duration(elapsed)}"]
    if statuses["aborted"]:
        parts.append(f"{statuses['aborted']} aborted")
    left = run.to_play - done - statuses["aborted"]
    parts.append(f"about {duration(elapsed / done * left)} left" if done else "time left unknown")
    if run.max_cost is not None:
        parts.append(f"${run.spent:.4f} spent of ${run.max_cost:g}")
        if (unsure := run.charged - run.spent) > _HUNDREDTH_OF_A_CENT:
            parts.append(f"${unsure:.4f} set aside")
    return ", ".join(parts)


def _workers(workers: Sequence[Any]) -> list[str]:
    ordered = sorted(workers, key=lambda worker: (len(worker.name), worker.name))
    return [f"  {worker.name}: {_activity(worker.activity)}" for worker in ordered]


def _activity(activity: Mapping[str, Any]) -> str:
    if not activity:
        return "idle"
    parts = (
        activity["model"],
        activity["level"],
        f"turn {activity['turn']}",
        activity["progress"],
        f"call {duration(time.time() - activity['call_started'])}",
        activity["endpoint"] and f"on {activity['endpoint']}",
    )
    return ", ".join(filter(None, parts))
