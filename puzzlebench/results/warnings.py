"""Finds what must be said beside a row's figures: its flags, and the cases that it has left."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from sqlalchemy import Connection, func, select

from puzzlebench.api import Metrics
from puzzlebench.play.reading import FIRST_READER
from puzzlebench.results.figures import number
from puzzlebench.results.records import Row, Run, StoredEpisode, grouped
from puzzlebench.store.schema import EPISODES, LEVELS

MOSTLY = 0.5
NEXT_TO_NONE = 0.1
NEARLY_ALL = 0.9
_FEWEST_CUT_OFF = 8
# Separate draws of a few short answers are often the same.
_FEWEST_IDENTICAL_LEVELS = 3
_FEWEST_IDENTICAL_TOKENS = 50
_VARY_BETWEEN_REPLAYS = ("seconds", "cost", "cached_tokens")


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
    STOPPED = (
        "stopped",
        "The token cap cut off nearly all of its replies, so it measures the cap. It has cases "
        "left, and is not ranked. Choose a condition with a larger cap.",
    )
    IDENTICAL_REPEATS = (
        "identical repeats",
        "Its repeats were the same on every level, as from a cache or at temperature 0, so it has "
        "no pass@k.",
    )
    OTHER_LEVELS = ("other levels", "It did not play the same levels as most rows of its tier.")
    UNFINISHED = (
        "unfinished",
        "Some of its cases are aborted, running or not begun, and are not scored. Its main "
        "interval allows for any ending of those that were begun.",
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
    """Yield the flags that follow from a row's own calls and finished episodes."""

    def total(metric: str) -> float:
        return sum(number(episode, metric) or 0 for episode in episodes)

    if row.is_mock:
        yield Flag.MOCK
    if row.is_person:
        yield Flag.PERSON
    if total("fallback_turns") > MOSTLY * total("turns"):
        yield Flag.MOSTLY_FALLBACK
    if not row.is_mock and _repeats_are_identical(episodes):
        yield Flag.IDENTICAL_REPEATS
    thinking = row.settings.get("thinking")
    if thinking is True and total("thinking_calls") < NEXT_TO_NONE * total("calls"):
        yield Flag.NO_THINKING
    if thinking is False and total("thinking_calls"):
        yield Flag.STRAY_THINKING
    yield from _changes(row, episodes)


def _changes(row: Row, episodes: Sequence[StoredEpisode]) -> Iterator[Flag]:
    if len({served.model for served in row.served} - {None}) > 1:
        yield Flag.MODEL_CHANGED
    elif len({served.fingerprint for served in row.served} - {None}) > 1:
        yield Flag.FINGERPRINT_CHANGED
    if len(readers(episodes)) > 1:
        yield Flag.MIXED_READERS


def measures_the_cap(row: Row) -> bool:
    """Return whether the token cap cut off nearly all of a row's replies."""
    return row.replies >= _FEWEST_CUT_OFF and row.cut_off >= NEARLY_ALL * row.replies


def _repeats_are_identical(episodes: Sequence[StoredEpisode]) -> bool:
    """Judge by the metrics, which count each reply's tokens, so that no text need be loaded."""

    def trace(episode: StoredEpisode) -> Metrics:
        return {**episode.metrics, **dict.fromkeys(_VARY_BETWEEN_REPLAYS)}

    repeated = [own for own in grouped(episodes, lambda e: e.level.key).values() if len(own) > 1]
    telling = [
        first
        for first, *_ in repeated
        if (number(first, "output_tokens") or 0) >= _FEWEST_IDENTICAL_TOKENS
        and not number(first, "cap_hits")
    ]
    return len(telling) >= _FEWEST_IDENTICAL_LEVELS and all(
        trace(other) == trace(first) for first, *others in repeated for other in others
    )


def readers(episodes: Sequence[StoredEpisode]) -> Counter[str]:
    """Count the episodes in which each version of the reading rules read a reply."""
    stored = Counter(e.metrics.get("readers") for e in episodes if e.metrics.get("calls"))
    counts: Counter[str] = Counter()
    for names, count in stored.items():
        counts.update(dict.fromkeys(re.findall(r"[^\s,]+", str(names or FIRST_READER)), count))
    return counts


# For each row and tier, a number of cases.
CaseCounts = Mapping[tuple[Row, str], int]


@dataclass(frozen=True)
class Backlog:
    """What one row has left on one tier. None of it is scored."""

    row: Row
    tier: str
    episodes: Sequence[StoredEpisode]  # aborted or running
    not_begun: int

    @property
    def aborted(self) -> list[StoredEpisode]:
        return [episode for episode in self.episodes if episode.status == "aborted"]

    @property
    def running(self) -> int:
        """Cases that are being played, or whose run was killed."""
        return len(self.episodes) - len(self.aborted)

    @property
    def text(self) -> str:
        """Such as "1 aborted, 35 not begun"."""
        counts = {
            "aborted": len(self.aborted),
            "running or interrupted": self.running,
            "not begun": self.not_begun,
        }
        return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def backlogs(episodes: Iterable[StoredEpisode], not_begun: CaseCounts) -> list[Backlog]:
    """Make a backlog for each row and tier that has an unfinished episode or a case not begun."""
    unfinished: dict[tuple[Row, str], list[StoredEpisode]] = {place: [] for place in not_begun}
    for episode in episodes:
        if not episode.is_done:
            unfinished.setdefault((episode.row, episode.level.tier), []).append(episode)
    found = (Backlog(*place, own, not_begun.get(place, 0)) for place, own in unfinished.items())
    return sorted(found, key=lambda backlog: (backlog.row.game, backlog.row.name_order))


def still_wanted(episodes: Sequence[StoredEpisode], runs: Iterable[Run]) -> list[StoredEpisode]:
    """Leave out the unfinished episodes that a later, smaller selection has given up.

    One that comes before a finished episode stays, for it may be missing because it was long.
    """
    selections = _latest_selections(runs)
    given_up: set[StoredEpisode] = set()
    for place, own in grouped(episodes, lambda one: (one.row.key, one.level.tier)).items():
        done = [one for one in own if one.is_done]
        started, cases = selections.get(place, (0, 0))
        if 0 < cases <= len(done) < len(own):
            position = max(one.level.position for one in done)
            repeat = max(one.repeat for one in done)
            beyond = (one for one in own if one.level.position > position or one.repeat > repeat)
            given_up.update(one for one in beyond if one.updated < started)
    return [one for one in episodes if one not in given_up]


def _latest_selections(runs: Iterable[Run]) -> dict[tuple[str, str], tuple[float, int]]:
    """Return when each row and tier was last selected, and how many cases of it."""
    return {
        (part["row"], part["tier"]): (run.started, part["cases"])
        for run in sorted(runs, key=lambda run: run.started)
        for part in run.planned or ()
    }


def load_not_begun(
    connection: Connection, rows: Mapping[str, Row], runs: Iterable[Run]
) -> CaseCounts:
    """Count by how many cases the latest selection of these runs exceeds the stored episodes."""
    places = EPISODES.c.row_key, LEVELS.c.tier
    query = select(*places, func.count()).join_from(EPISODES, LEVELS).group_by(*places)
    begun = {(key, tier): count for key, tier, count in connection.execute(query)}
    return {
        (rows[key], tier): left
        for (key, tier), (_, cases) in _latest_selections(runs).items()
        if key in rows and not rows[key].is_anchor
        if (left := cases - begun.get((key, tier), 0)) > 0
    }
