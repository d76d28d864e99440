"""Describes the runs in progress.

Each worker stores what its cases are waiting for, so that any shell can ask.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal

import sqlalchemy as sa

from puzzlebench.api import LiveCall
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.store.database import Database
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import EPISODES, ROWS, RUNS
from puzzlebench.store.spending import spent_and_set_aside
from puzzlebench.study.text import counted, duration, plain

Wait = Literal["call", "batch", "back-off", "spending cap", "solver"]

_MOST_LISTED = 50
_HUNDREDTH_OF_A_CENT = 1e-4
_WAITS = {
    "call": "in flight",
    "batch": "in a batch",
    "back-off": "backing off",
    "spending cap": "waiting for room under the cap",
    "solver": "waiting for the solver",
}


@dataclass(eq=False)
class Activity:
    """One case's present step."""

    model: str  # with its condition
    level: str
    endpoint: str | None
    turn: int = 0
    progress: str = ""
    wait: Wait | None = None
    since: float = 0
    live: LiveCall = field(default_factory=LiveCall)

    def waits_for(self, wait: Wait, live: LiveCall | None = None) -> None:
        self.wait, self.since, self.live = wait, time.time(), live or LiveCall()


def snapshot(activities: list[Activity]) -> dict[str, Any]:
    """Sum the waits by model and kind, and list the cases that have waited longest."""
    # Copies, since the cases go on while the heartbeat's thread reads them.
    copies = [vars(one).copy() for one in activities]
    waiting = sorted((one for one in copies if one["wait"]), key=itemgetter("since"))
    sums: dict[tuple[str, str], dict[str, Any]] = {}
    for one in waiting:
        one["tokens"], kind = one.pop("live").tokens, (one["model"], one["wait"])
        if kind not in sums:
            first = {name: one[name] for name in ("model", "wait", "since")}
            sums[kind] = first | {"cases": 0, "tokens": 0}
        sums[kind]["cases"] += 1
        sums[kind]["tokens"] += one["tokens"]
    return {"sums": list(sums.values()), "cases": waiting[:_MOST_LISTED]}


def progress_lines(database: Database, only_run: str | None = None, room: int = 20) -> list[str]:
    """Give each live run's totals and then a line for each call.

    If that would take more than `room` lines, the calls are summed up by model.
    """
    lines = []
    with database.read() as connection:
        workers = live_workers(connection)
        keys = [only_run] if only_run else {worker.run_key for worker in workers}
        runs = sa.select(RUNS).where(RUNS.c.key.in_(keys)).order_by(RUNS.c.started)
        for run in connection.execute(runs).all():
            money = spent_and_set_aside(connection, run_key=run.key)
            lines.append(_totals(run, _statuses(connection, run.key), *money))
            lines += _calls([one for one in workers if one.run_key == run.key], room - 1)
    return [plain(line) for line in lines]


def _statuses(connection: sa.Connection, run_key: str) -> Counter[str]:
    query = (
        sa.select(EPISODES.c.status, sa.func.count())
        .join(ROWS)
        .where(EPISODES.c.run_key == run_key, ROWS.c.kind != ANCHOR)
        .group_by(EPISODES.c.status)
    )
    return Counter(dict(connection.execute(query).all()))


def _totals(run: Any, statuses: Counter[str], spent: float, set_aside: float) -> str:
    done, elapsed = statuses["done"], time.time() - run.started
    parts = [f"{done} of {run.to_play} model cases done in {duration(elapsed)}"]
    if statuses["aborted"]:
        parts.append(f"{statuses['aborted']} aborted")
    left = run.to_play - done - statuses["aborted"]
    parts.append(f"about {duration(elapsed / done * left)} left" if done else "time left unknown")
    if run.max_cost is not None:
        parts.append(f"${spent:.4f} spent of ${run.max_cost:g}")
    elif spent or set_aside:
        parts.append(f"${spent:.4f} spent")
    if set_aside > _HUNDREDTH_OF_A_CENT:
        parts.append(f"${set_aside:.4f} set aside")
    return ", ".join(parts)


def _calls(workers: Sequence[Any], room: int) -> list[str]:
    ordered = sorted(workers, key=lambda worker: (len(worker.name), worker.name))
    sums = [total for worker in ordered for total in worker.activity.get("sums", ())]
    if sum(total["cases"] for total in sums) > min(room, _MOST_LISTED):
        by_model: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
        for total in sums:
            by_model.setdefault((total["model"], total["wait"]), []).append(total)
        return [f"  {model}: {_summed(wait, parts)}" for (model, wait), parts in by_model.items()]
    return [
        f"  {worker.name}: {line}"
        for worker in ordered
        for line in list(map(_case, worker.activity.get("cases", ()))) or ["idle"]
    ]


def _case(case: Mapping[str, Any]) -> str:
    parts = (
        case["model"],
        case["level"],
        case["turn"] and f"turn {case['turn']}",
        case["progress"],
        f"{case['wait']} {duration(time.time() - case['since'])}",
        case["tokens"] and f"{case['tokens']:,} tokens so far",
        case["endpoint"] and f"on {case['endpoint']}",
    )
    return ", ".join(filter(None, parts))


def _summed(wait: str, totals: Sequence[Mapping[str, Any]]) -> str:
    cases, tokens = (sum(total[name] for total in totals) for name in ("cases", "tokens"))
    longest = duration(time.time() - min(total["since"] for total in totals))
    streamed = f", {tokens:,} tokens so far" if tokens else ""
    return f"{counted(cases, 'call')} {_WAITS[wait]}, the longest for {longest}{streamed}"
