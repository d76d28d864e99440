"""Warnings that must stand beside a row's figures."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum

from puzzlebench.play.reading import FIRST_READER
from puzzlebench.results.figures import number
from puzzlebench.results.records import Row, StoredEpisode

MOSTLY = 0.5
NEXT_TO_NONE = 0.1


class Flag(Enum):
    """`name.lower()` is the flag in an export."""

    MOCK = ("mock", "A scripted stand-in, not a model.")
    PERSON = (
        "person",
        "A person's first attempts, played by hand. Unlike a model, a person moves one step at a "
        "time and sees each result, including whether the level has been lost, and chooses which "
        "levels to play. Nothing limits their time or checks that they played unaided.",
    )
    MOSTLY_FALLBACK = (
        "mostly fallback",
        "In over half its turns no reply could be read, and the game played for it.",
    )
    OTHER_LEVELS = ("other levels", "It did not play the same levels as most rows of its tier.")
    UNFINISHED = (
        "unfinished",
        "Some of its cases are aborted, running or not begun. They are not scored.",
    )
    NO_THINKING = ("no thinking", "Thinking was on, but under a tenth of its calls showed any.")
    STRAY_THINKING = ("stray thinking", "Thinking was off, but some of its calls showed some.")
    MODEL_CHANGED = (
        "served model changed",
        "The server named more than one model in its replies, so the row may mix models.",
    )
    FINGERPRINT_CHANGED = (
        "fingerprint changed",
        "The server's fingerprint changed between calls: its software or weights may have too.",
    )
    MIXED_READERS = (
        "mixed readers",
        "Its replies were read by more than one version of the reading rules.",
    )

    def __init__(self, label: str, description: str) -> None:
        self.label = label
        self.description = description


def play_flags(row: Row, episodes: Sequence[StoredEpisode]) -> Iterator[Flag]:
    """The flags that follow from a row's own calls and finished episodes."""

    def total(metric: str) -> float:
        return sum(number(episode, metric) or 0 for episode in episodes)

    if row.is_mock:
        yield Flag.MOCK
    if row.is_person:
        yield Flag.PERSON
    if total("fallback_turns") > MOSTLY * total("turns"):
        yield Flag.MOSTLY_FALLBACK
    thinking = row.settings.get("thinking")
    if thinking is True and total("thinking_calls") < NEXT_TO_NONE * total("calls"):
        yield Flag.NO_THINKING
    if thinking is False and total("thinking_calls"):
        yield Flag.STRAY_THINKING
    if len({served.model for served in row.served} - {None}) > 1:
        yield Flag.MODEL_CHANGED
    elif len({served.fingerprint for served in row.served} - {None}) > 1:
        yield Flag.FINGERPRINT_CHANGED
    if len(readers(episodes)) > 1:
        yield Flag.MIXED_READERS


def readers(episodes: Sequence[StoredEpisode]) -> Counter[str]:
    """The number of these episodes in which each version of the reading rules read a reply."""
    stored = Counter(e.metrics.get("readers") for e in episodes if e.metrics.get("calls"))
    counts: Counter[str] = Counter()
    for names, count in stored.items():
        counts.update(dict.fromkeys(re.findall(r"[^\s,]+", str(names or FIRST_READER)), count))
    return counts
