"""Counts the values of each text metric whose name ends in `_kind`, row by row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from puzzlebench.results import Entry, TierTable
from puzzlebench.results.formats import in_words

_SUFFIX = "_kind"


@dataclass(frozen=True)
class KindTable:
    metric: str
    kinds: Sequence[str]  # commonest first
    lines: Sequence[tuple[Entry, Counter[object]]]  # episodes of no kind are counted under None

    @property
    def title(self) -> str:
        return f"Episodes by {in_words(self.metric)}"


def kind_tables(table: TierTable) -> Iterator[KindTable]:
    entries = [*table.entries, *table.anchors]
    names = {name for entry in entries for episode in entry.episodes for name in episode.metrics}
    for metric in sorted(name for name in names if name.endswith(_SUFFIX)):
        counts = [Counter[object](e.metrics.get(metric) for e in own.episodes) for own in entries]
        totals = sum(counts, Counter())
        if kinds := [kind for kind, _ in totals.most_common() if isinstance(kind, str)]:
            yield KindTable(metric, kinds, list(zip(entries, counts, strict=True)))
