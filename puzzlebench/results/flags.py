"""Warnings that must stand beside a row's figures."""

from collections.abc import Iterator, Sequence
from enum import Enum

from puzzlebench.results.figures import number
from puzzlebench.results.records import Row, StoredEpisode

MOSTLY = 0.5
NEXT_TO_NONE = 0.1


class Flag(Enum):
    """`name.lower()` is the flag in an export."""

    MOCK = ("mock", "A scripted stand-in, not a model.")
    MOSTLY_FALLBACK = (
        "mostly fallback",
        "In over half its turns no reply could be read, and the game played for it.",
    )
    OTHER_LEVELS = ("other levels", "It did not play the same levels as most rows of its tier.")
    UNFINISHED = ("unfinished", "It has aborted or running cases, which are not scored.")
    NO_THINKING = ("no thinking", "Thinking was on, but under a tenth of its calls showed any.")
    STRAY_THINKING = ("stray thinking", "Thinking was off, but some of its calls showed some.")

    def __init__(self, label: str, description: str) -> None:
        self.label = label
        self.description = description


def play_flags(row: Row, episodes: Sequence[StoredEpisode]) -> Iterator[Flag]:
    """The flags that follow from a row's own finished episodes."""

    def total(metric: str) -> float:
        return sum(number(episode, metric) or 0 for episode in episodes)

    if row.kind == "mock":
        yield Flag.MOCK
    if total("fallback_turns") > MOSTLY * total("turns"):
        yield Flag.MOSTLY_FALLBACK
    thinking = row.settings.get("thinking")
    if thinking is True and total("thinking_calls") < NEXT_TO_NONE * total("calls"):
        yield Flag.NO_THINKING
    if thinking is False and total("thinking_calls"):
        yield Flag.STRAY_THINKING
