"""Tables that count each row's episodes of a tier by kind, such as by what lost them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from puzzlebench.api import Metrics
from puzzlebench.results import Entry, TierTable
from puzzlebench.results.figures import in_words

CauseOfLoss = Callable[[str, Metrics], str]

_SUFFIX = "_kind"


@dataclass(frozen=True)
class KindTable:
    title: str
    note: str
    rest: str  # the heading for episodes of no kind
    lines: Sequence[tuple[Entry, Counter[object]]]  # episodes of no kind are counted under None

    @property
    def kinds(self) -> Sequence[str]:
        """Commonest first."""
        totals = sum((counts for _, counts in self.lines), Counter[object]())
        return [kind for kind, _ in totals.most_common() if isinstance(kind, str)]


def kind_tables(table: TierTable, cause_of_loss: CauseOfLoss | None) -> list[KindTable]:
    """What ended the lost episodes, if the game can say, and then each metric named `*_kind`."""
    entries = [*table.entries, *table.anchors]
    losses = [_losses(entries, cause_of_loss)] if cause_of_loss else []
    return [each for each in (*losses, *_by_metric(entries)) if each.kinds]


def _losses(entries: Sequence[Entry], cause_of_loss: CauseOfLoss) -> KindTable:
    def count(entry: Entry) -> Counter[object]:
        return Counter(
            None if e.metrics.get("solved") else cause_of_loss(e.outcome or "", e.metrics)
            for e in entry.episodes
        )

    # A person who gives up is stored as giving no answer, which would read as unreadable replies.
    lines = [(entry, count(entry)) for entry in entries if not entry.row.is_person]
    return KindTable("What ended the lost episodes", "Each has one cause.", "solved", lines)


def _by_metric(entries: Sequence[Entry]) -> Iterator[KindTable]:
    episodes = [episode for entry in entries for episode in entry.episodes]
    names = {name for episode in episodes for name in episode.metrics}
    for metric in sorted(name for name in names if name.endswith(_SUFFIX)):
        note = f"The number of episodes, won or lost, with each value of the metric {metric}."
        if any(e.metrics.get("fallback_turns") and e.metrics.get(metric) for e in episodes):
            note += " Turns that the game played, because no reply could be read, count too."
        counts = [Counter[object](e.metrics.get(metric) for e in own.episodes) for own in entries]
        lines = list(zip(entries, counts, strict=True))
        yield KindTable(f"Episodes by {in_words(metric)}", note, "none", lines)
