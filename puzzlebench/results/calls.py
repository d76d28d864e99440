"""Sums over the stored calls, from which costs, served models and refusals are worked out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import Served
from puzzlebench.store.schema import CALLS, EPISODES

NO_CATEGORY = "none given"

# An explanation may follow it. That differs from call to call, and may quote a private prompt.
_CATEGORY = re.compile(r"([\w./-]++(?:, [\w./-]++)*+)(?::|$)")


@dataclass(frozen=True)
class CallGroup:
    """The calls of one row, in one run, that were served and ended alike."""

    row_key: str
    run_key: str
    served_model: str | None
    fingerprint: str | None
    stop_reason: str | None
    refusal: str | None
    usd: float | None
    calls: int
    failed: int
    unpriced: int
    first: float
    last: float


def load_call_groups(connection: Connection, chosen: ColumnElement[bool]) -> list[CallGroup]:
    """Sums up the calls of the chosen episodes in one pass."""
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
    return sorted(groups, key=lambda group: group.first)


def served_models(groups: Sequence[CallGroup]) -> list[Served]:
    """Each model id and fingerprint that a server named in these calls, earliest first."""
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
    """The number of refused calls in each of the vendor's categories, commonest first."""
    counts: Counter[str] = Counter()
    for group in groups:
        if group.stop_reason == "refusal":
            category = _CATEGORY.match(group.refusal or "")
            counts[category[1] if category else NO_CATEGORY] += group.calls
    return dict(counts.most_common())
