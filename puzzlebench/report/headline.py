"""The front page's answer: who is best at each game, whether that is beyond noise, and its cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from puzzlebench.report.charts import INTERVALS, Axis, Bar, Bars, Chart, chart_label
from puzzlebench.results import Comparison, Figure, Flag, GameResults, Results, Row
from puzzlebench.results.claims import compare_figures
from puzzlebench.results.standings import named_columns
from puzzlebench.stats.intervals import Interval
from puzzlebench.study.text import counted

_BARS_IN_ALL = 7


@dataclass(frozen=True)
class Contender:
    row: Row
    flags: Sequence[Flag]
    figure: Figure


@dataclass(frozen=True)
class Headline:
    game: GameResults
    contenders: Sequence[Contender]  # best first; at least one
    partial: bool  # no row has played all the tiers of the game's score

    @property
    def best(self) -> Contender:
        return self.contenders[0]

    @property
    def subject(self) -> str:
        played = {episode.level.tier for episode in self.best.figure.episodes}
        tiers = ", ".join(table.name for table in self.game.tiers if table.name in played)
        return f"{self.game.name} ({tiers})" if self.partial else self.game.name

    @property
    def claim(self) -> str:
        """What follows the best row's name."""
        figure = self.best.figure
        equals = sum(other.figure.sort_key == figure.sort_key for other in self.contenders[1:])
        if len(self.contenders) == 1:
            return "is the only ranked row"
        return f"shares first place with {counted(equals, 'other row')}" if equals else "is best"

    @property
    def noise(self) -> str:
        """A sentence on whether the paired test confirms the lead over the other rows."""
        best, *others = self.contenders
        tests = [(other, compare_figures(best.figure, other.figure)) for other in others]
        open_ = [(other, test) for other, test in tests if not test or test.winner is not best.row]
        if open_:
            more = f" or {counted(len(open_) - 1, 'other row')}" if open_[1:] else ""
            beaten = len(tests) - len(open_)
            rest = f" Its lead over the other {counted(beaten, 'row')} is beyond noise."
            tie = f"That is within noise: it cannot be told from {_rival(*open_[0])}{more}."
            return tie + rest.replace(" 1 row", " row") if beaten else tie
        return f"Its lead over {_rival(*tests[0])} is beyond noise." if tests else ""

    @property
    def cost(self) -> str:
        """A sentence on what the best row cost."""
        row, episodes = self.best.row, self.best.figure.episodes
        notes = {"mock": " in mock money", "subscription": " at list price"}
        for column in named_columns(self.game.columns, ["cost_per_level"]):
            if (figure := Figure(column, episodes)).n:
                return f"It cost {figure.text} a level{notes.get(row.kind, '')}."
        unknown = "Its cost is not known."
        return {"local": "It ran locally.", "paid": unknown, "subscription": unknown}.get(
            row.kind, ""
        )


def headlines(results: Results) -> Iterator[Headline]:
    """A headline for each game. If no row has a score, it uses the levels that most played."""
    for game in results.games:
        unscored = replace(game, columns=[c for c in game.columns if c.kind != "score"])
        if contenders := _contenders(game):
            yield Headline(game, contenders, partial=False)
        elif contenders := _contenders(unscored):
            yield Headline(game, contenders, partial=True)


def headline_chart(found: Sequence[Headline]) -> Chart | None:
    """The best few rows of every game. Each game has a scale of its own."""
    if not found:
        return None
    each = max(2, min(5, _BARS_IN_ALL // len(found)))
    bars = [bar for headline in found for bar in _bars(headline, headline.contenders[:each])]
    note = f"n is the number of levels. {INTERVALS} Each game has its own scale."
    return Chart("The best rows of each game", note, Bars(bars, Axis(scale="none")))


def _contenders(game: GameResults) -> list[Contender]:
    return [
        Contender(standing.row, standing.flags, standing.overall)
        for standing in game.standings
        if standing.rank and standing.overall and standing.overall.value is not None
    ]


def _rival(other: Contender, test: Comparison | None) -> str:
    evidence = test.p_text if test else "no level in common"
    return f"{chart_label(other.row.label, other.flags)} ({other.figure.text}, {evidence})"


def _bars(headline: Headline, shown: Sequence[Contender]) -> Iterator[Bar]:
    column = headline.best.figure.column
    ends = [end for c in shown for end in (c.figure.value or 0, *(c.figure.interval or ()))]
    low = min(0, *ends)
    high = {"rate": 1, "score": 100}.get(column.kind, max(0, *ends))

    def scaled(value: float) -> float:
        return (value - low) / (high - low or 1)

    lower = ", lower is better" if column.better == "lower" else ""
    total = len(headline.contenders)
    counts = {contender.figure.n for contender in shown}
    heading = f"{headline.subject}: {column.label}{lower}"
    heading += f", n = {max(counts)}" if len(counts) == 1 else ""
    heading += f" (best {len(shown)} of {total})" if total > len(shown) else ""
    for contender in shown:
        row, figure = contender.row, contender.figure
        interval = Interval(*map(scaled, figure.interval)) if figure.interval else None
        label = chart_label(row.label, contender.flags) + f", n = {figure.n}" * (len(counts) > 1)
        yield Bar(label, row.kind, scaled(figure.value or 0), interval, figure.text, heading)
        heading = ""
