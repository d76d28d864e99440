"""Keeps the accounts of the spending cap and the budget, where every worker shares them.

Before a call starts, a *reservation* sets its worst case aside. The transaction that stores the
call swaps that for its cost, in the *account* of its run and row. If the cost is never learnt, as
after a kill, the reservation stays, and still counts. Each step is safe to repeat.

A server can bill more than the worst case, by ignoring the output cap. Two rules allow for that:

- Once a call has done so, every call of its row is held to cost that much more: the *overrun*.
- Until then, calls that fly together need a *margin* each. It shrinks only with the square root of
  the replies that keep to their worst case, since the short ones come back first.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from puzzlebench.store.database import Database, lock
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import ACCOUNTS, EPISODES, RESERVATIONS
from puzzlebench.store.workers import Worker

_MONEY_LOCK = 0x70757A24
_KEYS_AT_ONCE = 500

# Built once: making a statement costs more than running it.
_FIND = sa.select(*RESERVATIONS.c["key", "worst_case", "run_key", "row_key", "kind"]).where(
    RESERVATIONS.c.key.in_(sa.bindparam("keys", expanding=True))
)
_DELETE = sa.delete(RESERVATIONS).where(RESERVATIONS.c.key == sa.bindparam("call"))
_CHANGE = sa.update(RESERVATIONS).where(RESERVATIONS.c.key == sa.bindparam("call"))
_INSERT = sa.insert(RESERVATIONS)
_OVERRUN = sa.bindparam("dearest", type_=sa.Double)
_ADD = (
    sa.update(ACCOUNTS)
    .where(ACCOUNTS.c.run_key == sa.bindparam("run"), ACCOUNTS.c.row_key == sa.bindparam("row"))
    .values(
        spent=ACCOUNTS.c.spent + sa.bindparam("cost"),
        kept_to_cap=ACCOUNTS.c.kept_to_cap + sa.bindparam("kept"),
        overrun=sa.case((ACCOUNTS.c.overrun < _OVERRUN, _OVERRUN), else_=ACCOUNTS.c.overrun),
    )
)
_OF_RUN_OR_ROWS = sa.select(ACCOUNTS).where(
    (ACCOUNTS.c.run_key == sa.bindparam("run"))
    | ACCOUNTS.c.row_key.in_(sa.bindparam("rows", expanding=True))
)
_SPENT_BY_KIND = sa.select(ACCOUNTS.c.kind, sa.func.sum(ACCOUNTS.c.spent)).group_by(ACCOUNTS.c.kind)
# A batch outlives its run, and is waited for by whoever plays its cases now.
_WAITER = sa.func.coalesce(EPISODES.c.worker_key, RESERVATIONS.c.worker_key).label("waiter")
_IN_BATCH = RESERVATIONS.c.batch_key.is_not(None) & (EPISODES.c.key == RESERVATIONS.c.episode_key)
_HELD = (
    sa.select(
        *RESERVATIONS.c["run_key", "row_key", "kind"],
        _WAITER,
        sa.func.count().label("calls"),
        sa.func.sum(RESERVATIONS.c.worst_case).label("worst_case"),
        sa.func.sum(RESERVATIONS.c.margin).label("margin"),
    )
    .select_from(RESERVATIONS.outerjoin(EPISODES, _IN_BATCH))
    .group_by(*RESERVATIONS.c["run_key", "row_key", "kind"], _WAITER)
)


@dataclass(frozen=True)
class Limits:
    """The most dollars that may be spent. None is no limit."""

    cap: float | None  # by this run
    budget: float | None  # by all runs in the database. Mock money is counted apart


@dataclass(frozen=True)
class Reservation:
    """What a call asks to have set aside. See `ReservationRecord`."""

    key: str
    row_key: str
    episode_key: str
    kind: str
    worst_case: float
    margin: float


@dataclass(frozen=True)
class NoRoom:
    """Why a call cannot start, even if those in flight cost nothing."""

    in_budget: bool  # or else under the run's cap
    left: float
    needed: float
    overrun: float


@dataclass
class Sums:
    """What some calls add to an account. See `AccountRecord`."""

    spent: float = 0
    kept_to_cap: int = 0
    overrun: float = 0


@dataclass
class _Room:
    """The dollars left under one limit."""

    at_best: float  # if the calls in flight turn out to cost nothing
    in_flight: float = 0


def reserve(
    connection: sa.Connection, worker: Worker, limits: Limits, wanted: Sequence[Reservation]
) -> dict[str, NoRoom | None]:
    """Set aside what fits, in order. Return None for each of those, by key, or why it never will.

    A call that is left out may fit once others have ended.
    """
    lock(connection, _MONEY_LOCK)
    books = _Books(connection, worker, limits, {one.row_key for one in wanted})
    answers: dict[str, NoRoom | None] = {}
    granted = []
    for one in wanted:
        if refusal := books.refusal(one):
            answers[one.key] = refusal
        elif books.take(one):
            answers[one.key] = None
            granted.append({**vars(one), "run_key": worker.run_key, "worker_key": worker.key})
    if granted:
        connection.execute(_INSERT, granted)
    return answers


class _Books:
    """The room under each limit, as one transaction sees it."""

    def __init__(
        self, connection: sa.Connection, worker: Worker, limits: Limits, rows: set[str]
    ) -> None:
        self._run_key = worker.run_key
        held = connection.execute(_HELD).all()
        rows = rows | {part.row_key for part in held}
        accounts = connection.execute(_OF_RUN_OR_ROWS, {"run": self._run_key, "rows": list(rows)})
        self._overrun: defaultdict[str, float] = defaultdict(float)  # by row
        self._kept: defaultdict[tuple[str, str], int] = defaultdict(int)  # by run and row
        spent = 0.0
        for one in accounts:
            self._overrun[one.row_key] = max(self._overrun[one.row_key], one.overrun)
            self._kept[one.run_key, one.row_key] = one.kept_to_cap
            spent += one.spent if one.run_key == self._run_key else 0
        self._cap = None if limits.cap is None else _Room(limits.cap - spent)
        self._budgets: dict[str, _Room] = {}  # by kind
        if limits.budget is not None:
            sums = {"paid": 0, "mock": 0} | dict(connection.execute(_SPENT_BY_KIND).all())
            self._budgets = {kind: _Room(limits.budget - usd) for kind, usd in sums.items()}
        self._is_in_doubt = False  # whether this run has a call with a margin in flight
        live = {worker.key}
        if any(part.waiter not in (None, worker.key) for part in held):
            live.update(other.key for other in live_workers(connection))
        for part in held:
            if part.waiter in live:
                self._fly(part.run_key, part, part.calls)
            else:
                for room in self._rooms(part.run_key, part.kind):
                    room.at_best -= self._most(part, part.calls)

    def refusal(self, one: Reservation) -> NoRoom | None:
        needed = self._most(one)
        for room in self._rooms(self._run_key, one.kind):
            if needed > room.at_best:
                left, overrun = max(0, room.at_best), self._overrun[one.row_key]
                return NoRoom(room is not self._cap, left, needed, overrun)
        return None

    def take(self, one: Reservation) -> bool:
        """Count the call as in flight if it fits now, and tell whether it does."""
        # One call may go without its margin, or a low cap would allow none.
        needed = self._most(one, run_key=self._run_key if self._is_in_doubt else None)
        rooms = self._rooms(self._run_key, one.kind)
        if any(needed > room.at_best - room.in_flight for room in rooms):
            return False
        self._fly(self._run_key, one, 1)
        return True

    def _fly(self, run_key: str, part: Any, calls: int) -> None:
        self._is_in_doubt |= run_key == self._run_key and part.margin > 0
        for room in self._rooms(run_key, part.kind):
            room.in_flight += self._most(part, calls, run_key)

    def _most(self, part: Any, calls: int = 1, run_key: str | None = None) -> float:
        """Return what some calls are held to cost. Given their run, that includes their margin."""
        margin = part.margin / math.sqrt(1 + self._kept[run_key, part.row_key]) if run_key else 0
        return float(part.worst_case + max(calls * self._overrun[part.row_key], margin))

    def _rooms(self, run_key: str, kind: str) -> list[_Room]:
        rooms = self._budgets.get(kind), self._cap if run_key == self._run_key else None
        return [room for room in rooms if room]


def settle(connection: sa.Connection, calls: Sequence[Mapping[str, Any]]) -> None:
    """Swap the reservations of stored calls for their costs. With none, the worst case stands."""
    lock(connection, _MONEY_LOCK)
    if unpriced := [call["key"] for call in calls if call["cost"] is None]:
        _change(connection, unpriced, worker_key=None, batch_key=None)
    priced = [call for call in calls if call["cost"] is not None]
    for start in range(0, len(priced), _KEYS_AT_ONCE):
        page = {call["key"]: call for call in priced[start : start + _KEYS_AT_ONCE]}
        accounts: defaultdict[tuple[str, str, str], Sums] = defaultdict(Sums)
        for held in connection.execute(_FIND, {"keys": list(page)}).all():
            sums, cost = accounts[held.run_key, held.row_key, held.kind], page[held.key]["cost"]
            sums.spent += cost
            if cost > held.worst_case:
                sums.overrun = max(sums.overrun, cost)
            elif page[held.key]["failure"] is None:
                sums.kept_to_cap += 1
        for (run_key, row_key, kind), sums in accounts.items():
            add_to_account(connection, run_key, row_key, kind, sums)
        release(connection, page)


def add_to_account(
    connection: sa.Connection, run_key: str, row_key: str, kind: str, sums: Sums
) -> None:
    """Add to an account, and open it if need be."""
    more = {"cost": sums.spent, "kept": sums.kept_to_cap, "dearest": sums.overrun}
    if not connection.execute(_ADD, {"run": run_key, "row": row_key, **more}).rowcount:
        account = {"run_key": run_key, "row_key": row_key, "kind": kind, **vars(sums)}
        connection.execute(sa.insert(ACCOUNTS), account)


def release(connection: sa.Connection, keys: Collection[str]) -> None:
    """Delete the reservations of calls that were never made, or whose cost is counted."""
    if keys:
        connection.execute(_DELETE, [{"call": key} for key in keys])


def write_off(connection: sa.Connection, key: str) -> None:
    """Stop waiting for a call's cost, or others would wait for ever for its room."""
    _change(connection, [key], worker_key=None)


def note_batch(connection: sa.Connection, keys: Collection[str], batch_key: str) -> None:
    """Mark these calls as out in a batch, so that they are not taken for lost when the run ends."""
    _change(connection, keys, batch_key=batch_key)


def _change(connection: sa.Connection, keys: Collection[str], **values: str | None) -> None:
    connection.execute(_CHANGE, [{"call": key, **values} for key in keys])


def spent_and_set_aside(connection: sa.Connection, **which: str) -> tuple[float, float]:
    """Return the dollars spent and those reserved, under one `run_key` or of one `kind`."""
    spent, reserved = (
        connection.scalar(sa.select(sa.func.sum(column)).filter_by(**which)) or 0
        for column in (ACCOUNTS.c.spent, RESERVATIONS.c.worst_case)
    )
    return spent, reserved


def budget_notices(
    database: Database, budget: float | None, rows: Iterable[Mapping[str, Any]]
) -> list[str]:
    """Say how much of the budget is used, if there is one and these rows draw on it."""
    if budget is None or not any(row["kind"] == "paid" for row in rows):
        return []
    with database.read() as connection:
        spent, set_aside = spent_and_set_aside(connection, kind="paid")
    line = f"${spent:.2f} of the database's budget of ${budget:g} is spent"
    if round(set_aside, 2):
        line += f", and ${set_aside:.2f} is set aside for calls of unknown cost"
    return [line]
