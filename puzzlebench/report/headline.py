"""Writes the front page's answer: who is best, whether that is beyond noise, and what it cost.

A game with a score has one headline. Any other has one for each tier, since a study often gives
its hard tiers to only a few rows. A game's headlines are corrected as one family of comparisons.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite

from puzzlebench.report.charts import INTERVALS, Axis, Bar, Bars, Chart, axis_of, chart_label
from puzzlebench.results import (
    Backlog,
    Comparison,
    Figure,
    Flag,
    GameResults,
    Results,
    Row,
    Standing,
)
from puzzlebench.results.claims import compare, pairs_of
from puzzlebench.results.figures import format_value
from puzzlebench.results.records import grouped
from puzzlebench.results.tiers import RANKED, named_columns
from puzzlebench.stats.intervals import Interval
from puzzlebench.study.text import counted, listed

_BARS_IN_ALL = 7
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Contender:
    """A row that is ranked, or will be once the cases that it has left are finished."""

    row: Row
    flags: Sequence[Flag]
    figure: Figure
    not_begun: Counter[str]  # by tier, the levels of the ranking that it has still to begin

    @cached_property
    def possible(self) -> Interval:
        return self.figure.possible(self.not_begun)

    @property
    def worst(self) -> float:
        """The least that it will have in the end, signed so that more is better."""
        return round(min(self._signed(end) for end in self.possible), 9)

    @property
    def best(self) -> float:
        return round(max(self._signed(end) for end in self.possible), 9)

    @property
    def is_open(self) -> bool:
        return bool(self.figure.unfinished or self.not_begun)

    @property
    def can_lead(self) -> bool:
        return self.figure.value is not None and not self.not_begun

    @property
    def levels(self) -> int:
        return len(self.figure.levels)

    @property
    def text(self) -> str:
        """Its figure; or while cases are open, the range in which it will end."""
        if not self.is_open:
            return self.figure.text
        if not all(map(isfinite, self.possible)):
            return f"{self.figure.text} so far"
        return " to ".join(format_value(self.figure.column, end) for end in self.possible)

    @property
    def open_text(self) -> str:
        """Such as "3 cases unfinished, 2 levels not begun"."""
        parts = [
            (len(self.figure.unfinished), "case", "unfinished"),
            (self.not_begun.total(), "level", "not begun"),
        ]
        return ", ".join(f"{counted(count, noun)} {state}" for count, noun, state in parts if count)

    @property
    def label(self) -> str:
        return chart_label(self.row.label, self.flags)

    def _signed(self, value: float) -> float:
        return -value if self.figure.column.better == "lower" else value


@dataclass(frozen=True)
class Headline:
    game: GameResults
    tier: str  # empty if it is about the game's score
    contenders: Sequence[Contender]  # the leader first
    left_out: int  # rows that played other levels or rules
    among: int = 1  # the comparisons that the game's headlines choose from
    brief: bool = False  # it is one of several, so its rivals' figures are left to the tier's page

    @property
    def best(self) -> Contender:
        return self.contenders[0]

    @property
    def claim(self) -> str:
        """What follows the leader's name."""
        others = self.contenders[1:]
        if not others:
            return "is the only ranked row"
        if self._could_overtake:
            return "leads so far"
        if equals := sum(other.worst == self.best.best for other in others):
            return f"shares first place with {counted(equals, 'other row')}"
        return "comes first" if self._not_beaten else "is best"

    @property
    def noise(self) -> str:
        """Sentences on which leads the test confirms, and on what could still change the order."""
        sentences = list(self._on_the_lead())
        if self.left_out:
            rows = counted(self.left_out, "more row")
            sentences.append(f"{rows} played too few levels, or by other rules, to be ranked.")
        return " ".join(sentences)

    @property
    def cost(self) -> str:
        """A sentence on what the leader cost."""
        row, episodes = self.best.row, self.best.figure.episodes
        notes = {"mock": " in mock money", "subscription": " at list price"}
        for column in named_columns(self.game.columns, ["cost_per_level"]):
            if (figure := Figure(column, episodes)).n:
                return f"It cost {figure.text} a level{notes.get(row.kind, '')}."
        if self.brief:
            return ""
        unknown = "Its cost is not known."
        return {"local": "It ran locally.", "paid": unknown, "subscription": unknown}.get(
            row.kind, ""
        )

    def _on_the_lead(self) -> Iterator[str]:
        if self._could_overtake:
            named = _first_few([f"{c.label} ({_state(c)})" for c in self._could_overtake])
            yield f"No lead is claimed, since {named} could still reach it."
            yield "Run the same selection again to finish the open cases."
            return
        beaten = [other for other in self._tests if other not in self._not_beaten]
        if self._not_beaten:
            rivals = _first_few([self._rival(other) for other in self._not_beaten], "or", most=1)
            opening = "It" if self.brief else "That is within noise: it"
            yield f"{opening} cannot be told from {rivals}."
        if beaten:
            rivals = _first_few([self._rival(other) for other in beaten], most=1)
            yield f"Its lead over {rivals} is beyond noise."

    @cached_property
    def _could_overtake(self) -> Sequence[Contender]:
        """The rows whose order with the leader depends on cases that are still open."""
        leader, *others = self.contenders
        return [c for c in others if (c.is_open or leader.is_open) and c.best >= leader.worst]

    @cached_property
    def _tests(self) -> dict[Contender, Comparison | None]:
        leader, *others = self.contenders
        return {other: compare(leader.figure, other.figure, among=self.among) for other in others}

    @cached_property
    def _not_beaten(self) -> Sequence[Contender]:
        return [
            c for c, test in self._tests.items() if not test or test.winner is not self.best.row
        ]

    def _rival(self, other: Contender) -> str:
        if self.brief:
            return other.label
        test = self._tests[other]
        evidence = test.difference.p_text if test else "no level in common"
        return f"{other.label} ({_state(other)}, {evidence})"


@dataclass(frozen=True)
class Answer:
    """All that the front page says of one game."""

    game: GameResults
    headlines: Sequence[Headline]
    note: str


def answers(results: Results) -> list[Answer]:
    """Answer for each game: on its score if some row has one, and else tier by tier."""
    found = []
    for game in results.games:
        has_score = game.overall is not None and game.overall.kind == "score"
        headlines = [_headline(game, "")] if has_score else []
        notes = []
        if not any(headlines):
            headlines = [_headline(game.on_tier(table), table.name) for table in game.tiers]
            notes += ["No row has played enough for this game\u2019s score."] if has_score else []
        if stopped := [s.row.label for s in game.standings if Flag.STOPPED in s.flags]:
            notes.append(f"Stopped and not ranked, for the token cap: {_first_few(stopped)}.")
        made = list(filter(None, headlines))
        among = sum(pairs_of(len(each.contenders)) for each in made if each.contenders[1:])
        made = [replace(each, among=max(among, 1), brief=len(made) > 1) for each in made]
        if made or stopped:
            found.append(Answer(game, made, " ".join(notes)))
    return found


def headline_chart(found: Sequence[Answer]) -> Chart | None:
    """Chart each game's best few rows, or the leader of each of its tiers."""
    each = max(2, min(5, _BARS_IN_ALL // max(len(found), 1)))
    bars: list[Bar] = []
    for answer in found:
        for headlines in grouped(answer.headlines, lambda one: one.best.figure.column).values():
            bars += _bars(headlines, each)
    note = f"n is the number of levels. {INTERVALS}"
    chart = Chart("The best rows of each game", note, Bars(bars, Axis()))
    return chart if bars else None


def _headline(game: GameResults, tier: str) -> Headline | None:
    standings = [s for s in game.standings if game.groups[s.row] == RANKED]
    contenders = [found for s in standings if (found := _contender(game, s))]
    contenders.sort(key=lambda c: (not c.can_lead, -c.worst, c.is_open))
    if not contenders or not contenders[0].can_lead:
        return None
    # A row whose every case aborted has no standing, and may yet be the best.
    leader = contenders[0].figure
    tiers = {level.tier for level in leader.levels.values()}
    known = {standing.row for standing in game.standings}
    waiting = grouped((b for b in game.backlog if b.tier in tiers), lambda each: each.row)
    for row, backlog in waiting.items():
        if row not in known and game.groups.get(row) == RANKED:
            contenders.append(_with_nothing_finished(row, leader, backlog))
    left_out = len({standing.row for standing in standings} - {c.row for c in contenders})
    return Headline(game, tier, contenders, left_out)


def _contender(game: GameResults, standing: Standing) -> Contender | None:
    figure = standing.so_far
    if figure is None or (standing.overall and figure.value is None):
        return None
    begun = grouped({episode.level for episode in figure.unfinished}, lambda level: level.tier)
    finished = {episode.level for episode in figure.episodes}
    not_begun = Counter(standing.missing) - Counter(
        {tier: len({*levels} - finished) for tier, levels in begun.items()}
    )
    planned = Counter({b.tier: b.not_begun for b in game.backlog if b.row is standing.row})
    if not_begun - planned:
        return None  # no run means to play them
    return Contender(standing.row, standing.flags, figure, not_begun)


def _with_nothing_finished(row: Row, like: Figure, backlog: Sequence[Backlog]) -> Contender:
    unfinished = [episode for each in backlog for episode in each.episodes]
    not_begun = Counter({each.tier: each.not_begun for each in backlog if each.not_begun})
    flags = [Flag.MOCK, Flag.UNFINISHED] if row.is_mock else [Flag.UNFINISHED]
    return Contender(row, flags, replace(like, episodes=[], unfinished=unfinished), not_begun)


def _state(contender: Contender) -> str:
    return ", ".join(filter(None, [contender.text, contender.open_text]))


def _first_few(names: Sequence[str], word: str = "and", most: int = _MOST_NAMED) -> str:
    """Name the first few and count the rest. A single one more is named too."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} other rows"]
    return listed(names, word)


def _bars(headlines: Sequence[Headline], most: int) -> Iterator[Bar]:
    """Yield the bars of headlines that share a column, and so a scale."""
    first, by_tier = headlines[0], len(headlines) > 1
    ready = [contender for contender in first.contenders if contender.can_lead]
    shown = (
        [(f"{h.tier}: ", h.best) for h in headlines] if by_tier else [("", c) for c in ready[:most]]
    )
    column = first.best.figure.column
    counts = {contender.figure.n for _, contender in shown}
    heading = first.game.name + (f" ({first.tier})" if first.tier and not by_tier else "")
    heading += f": {column.label}" + (", lower is better" if column.better == "lower" else "")
    heading += f", n = {max(counts)}" if len(counts) == 1 else ""
    if by_tier:
        heading += " (first on each tier)"
    elif len(ready) > most:
        heading += f" (best {most} of {len(ready)})"
    for prefix, contender in shown:
        figure = contender.figure
        label = prefix + contender.label + (f", n = {figure.n}" if len(counts) > 1 else "")
        value, axis = figure.value or 0, axis_of(column)
        yield Bar(label, contender.row.kind, value, figure.interval, figure.text, heading, axis)
        heading = ""
