"""What all calls cost, failed ones and those of aborted cases included."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from puzzlebench.results.calls import CallGroup
from puzzlebench.results.formats import NOT_AVAILABLE, format_usd
from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import Row
from puzzlebench.study.text import counted


@dataclass(frozen=True)
class Spent:
    usd: float | None = None  # over the calls with a cost; None if there is none
    calls: int = 0
    failed: int = 0  # calls that gave no answer
    unpriced: int = 0  # calls of unknown cost

    @property
    def text(self) -> str:
        return self.described("")

    def described(self, suffix: str) -> str:
        if self.usd is None:
            return NOT_AVAILABLE + suffix
        text = format_usd(self.usd) + suffix
        return (
            f"at least {text} ({counted(self.unpriced, 'call')} unpriced)"
            if self.unpriced
            else text
        )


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
        if self.paid.calls:
            unknown = f"{counted(self.paid.calls, 'paid call')} of unknown cost"
            parts.append(unknown if self.paid.usd is None else self.paid.described(" paid"))
        if self.subscription.calls:
            parts.append(self.subscription.described(" at list price on subscriptions"))
        if self.mock.usd is not None:
            parts.append(f"{format_usd(self.mock.usd)} of mock money")
        return "; ".join(parts) or f"{NOT_AVAILABLE} (no paid calls)"

    def _of(self, kind: str) -> Spent:
        return total_spent(spent for row, spent in self.by_row.items() if row.kind == kind)


def total_spent(parts: Iterable[Spent]) -> Spent:
    parts = list(parts)
    known = [part.usd for part in parts if part.usd is not None]
    return Spent(
        usd=sum(known) if known else None,
        calls=sum(part.calls for part in parts),
        failed=sum(part.failed for part in parts),
        unpriced=sum(part.unpriced for part in parts),
    )


def spending_of(calls: Iterable[CallGroup], rows: Mapping[str, Row]) -> Spending:
    """What these calls cost, row by row."""
    return Spending(
        {
            rows[key]: total_spent(Spent(g.usd, g.calls, g.failed, g.unpriced) for g in own)
            for key, own in grouped(calls, lambda group: group.row_key).items()
        }
    )
