"""What all calls cost, failed ones and those of aborted cases included."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, exists, func, select

from puzzlebench.results.figures import NOT_AVAILABLE, format_usd
from puzzlebench.results.records import Row, Served, grouped
from puzzlebench.store.leases import live_workers
from puzzlebench.store.schema import CALLS, EPISODES, RESERVATIONS
from puzzlebench.study.text import counted

NO_CATEGORY = "none given"

# An explanation may follow it. That differs from call to call, and may quote a private prompt.
_CATEGORY = re.compile(r"([\w./-]++(?:, [\w./-]++)*+)(?::|$)")


@dataclass(frozen=True)
class CallGroup:
    """The calls of one row, in one run, that were served and ended alike."""

    row_key: str
    run_key: str
    served_model: str | None = None
    fingerprint: str | None = None
    stop_reason: str | None = None
    refusal: str | None = None
    usd: float | None = None
    calls: int = 0
    failed: int = 0
    unpriced: int = 0
    first: float = 0
    last: float = 0
    lost: int = 0  # calls that were in flight when their worker died, and so are not stored
    lost_usd: float = 0  # the most that those can have cost


def load_call_groups(connection: Connection, chosen: ColumnElement[bool]) -> list[CallGroup]:
    """Sum up the calls of the chosen episodes in one pass."""
    alike = [
        EPISODES.c.row_key,
        *CALLS.c["run_key", "served_model", "fingerprint", "stop_reason", "refusal"],
    ]
    query = select(
        *alike,
        func.sum(CALLS.c.cost),
        func.count(),
        func.count(CALLS.c.failure),
        func.count() - func.count(CALLS.c.cost),
        func.min(CALLS.c.started),
        func.max(CALLS.c.started),
    )
    query = query.join_from(CALLS, EPISODES).where(chosen).group_by(*alike)
    groups = (CallGroup(*list(found)) for found in connection.execute(query))
    return sorted(groups, key=lambda group: group.first) + _lost_calls(connection, chosen)


def _lost_calls(connection: Connection, chosen: ColumnElement[bool]) -> list[CallGroup]:
    """Find the money that was set aside for calls which nobody stored, and nobody waits for."""
    held, live = RESERVATIONS.c, [worker.key for worker in live_workers(connection)]
    query = (
        select(held.row_key, held.run_key, func.count(), func.sum(held.worst_case))
        .join_from(RESERVATIONS, EPISODES, EPISODES.c.key == held.episode_key)
        .where(chosen, held.batch_key.is_(None), func.coalesce(held.worker_key, "").not_in(live))
        .where(~exists(CALLS.c.key).where(CALLS.c.key == held.key))
        .group_by(held.row_key, held.run_key)
    )
    return [
        CallGroup(row_key, run_key, lost=lost, lost_usd=usd)
        for row_key, run_key, lost, usd in connection.execute(query)
    ]


def served_models(groups: Sequence[CallGroup]) -> list[Served]:
    """List each model id and fingerprint that a server named in these calls, earliest first."""
    named = (group for group in groups if group.served_model or group.fingerprint)
    return [
        Served(
            model=model,
            fingerprint=fingerprint,
            calls=sum(group.calls for group in own),
            first=min(group.first for group in own),
            last=max(group.last for group in own),
        )
        for (model, fingerprint), own in grouped(
            named, lambda group: (group.served_model, group.fingerprint)
        ).items()
    ]


def refusal_categories(groups: Sequence[CallGroup]) -> dict[str, int]:
    """Count the refused calls in each of the vendor's categories, commonest first."""
    counts: Counter[str] = Counter()
    for group in groups:
        if group.stop_reason == "refusal":
            category = _CATEGORY.match(group.refusal or "")
            counts[category[1] if category else NO_CATEGORY] += group.calls
    return dict(counts.most_common())


@dataclass(frozen=True)
class Spent:
    usd: float | None = None  # over the calls with a cost; None if there is none
    calls: int = 0
    failed: int = 0  # calls that gave no answer
    unpriced: int = 0  # calls of unknown cost
    lost: int = 0  # see CallGroup
    lost_usd: float = 0

    @property
    def any_calls(self) -> bool:
        return bool(self.calls or self.lost)

    @property
    def text(self) -> str:
        return self.described("")

    def described(self, suffix: str) -> str:
        """Give the sum, and say why it may be short if it may."""
        if self.usd is None and not self.lost:
            return NOT_AVAILABLE + suffix
        doubts = [f"{counted(self.unpriced, 'call')} unpriced"] if self.unpriced else []
        if self.lost:
            most = format_usd(self.lost_usd)
            doubts.append(f"{counted(self.lost, 'call')} lost in flight can have cost {most} more")
        text = format_usd(self.usd or 0) + suffix
        return f"at least {text} ({'; '.join(doubts)})" if doubts else text


@dataclass(frozen=True)
class Spending:
    by_row: Mapping[Row, Spent]  # rows that made a call

    @property
    def paid(self) -> Spent:
        """Real money."""
        return self._of("paid")

    @property
    def subscription(self) -> Spent:
        """At list price, which nobody was billed."""
        return self._of("subscription")

    @property
    def local(self) -> Spent:
        return self._of("local")

    @property
    def mock(self) -> Spent:
        return self._of("mock")

    @property
    def text(self) -> str:
        """Such as "$1.20 paid; $0.40 at list price on subscriptions"."""
        parts = []
        if self.paid.usd is not None or self.paid.lost:
            parts.append(self.paid.described(" paid"))
        elif self.paid.calls:
            parts.append(f"{counted(self.paid.calls, 'paid call')} of unknown cost")
        if self.subscription.calls:
            parts.append(self.subscription.described(" at list price on subscriptions"))
        if self.mock.usd is not None:
            parts.append(f"{format_usd(self.mock.usd)} of mock money")
        return "; ".join(parts) or f"{NOT_AVAILABLE} (no paid calls)"

    def _of(self, kind: str) -> Spent:
        return total_spent(spent for row, spent in self.by_row.items() if row.kind == kind)


def total_spent(parts: Iterable[Spent | CallGroup]) -> Spent:
    parts = list(parts)
    known = [part.usd for part in parts if part.usd is not None]
    return Spent(
        usd=sum(known) if known else None,
        calls=sum(part.calls for part in parts),
        failed=sum(part.failed for part in parts),
        unpriced=sum(part.unpriced for part in parts),
        lost=sum(part.lost for part in parts),
        lost_usd=sum(part.lost_usd for part in parts),
    )


def spending_of(calls: Iterable[CallGroup], rows: Mapping[str, Row]) -> Spending:
    """Add up what these calls cost, row by row."""
    return Spending(
        {
            rows[key]: total_spent(own)
            for key, own in grouped(calls, lambda group: group.row_key).items()
        }
    )
