"""What a chart shows, as plain values, and how figures become its parts. `svg` draws it."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from puzzlebench.api import Column
from puzzlebench.results import Figure, Flag, HorizonFigure, Row
from puzzlebench.study.text import counted

Scale = Literal["linear", "log", "percent"]  # "percent" runs from 0 to 1

MAX_SERIES = 6  # more lines than this cannot be told apart, so they go in a further chart


@dataclass(frozen=True)
class Axis:
    label: str = ""
    scale: Scale = "linear"
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    interval: tuple[float, float] | None = None  # of y
    n: int = 0  # the levels behind it
    hollow: bool = False  # it is only a bound, or has a warning that its line's others do not


@dataclass(frozen=True)
class Bar:
    label: str
    kind: str  # an api.Billing
    value: float
    interval: tuple[float, float] | None
    text: str
    heading: str = ""  # over this bar and those that follow it
    axis: Axis | None = None  # under the same bars, in place of the chart's
    floor: float | None = None  # what guessing scores, drawn as a mark on this bar alone


@dataclass(frozen=True)
class Reference:
    """An anchor's value, drawn as a line across the chart."""

    label: str
    value: float


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[Point]
    curve: Sequence[tuple[float, float]] | None = None  # drawn in place of joining the points


@dataclass(frozen=True)
class Dot:
    index: int  # of its row in the table
    place: str
    label: str
    kind: str
    point: Point


@dataclass(frozen=True)
class Bars:
    bars: Sequence[Bar]
    axis: Axis
    references: Sequence[Reference] = ()


@dataclass(frozen=True)
class Lines:
    series: Sequence[Series]
    x: Axis
    y: Axis
    diagonal: str = ""  # the label of the line y = x, if it is to be drawn
    narrow: bool = False
    references: Sequence[Reference] = ()


@dataclass(frozen=True)
class Scatter:
    dots: Sequence[Dot]
    x: Axis
    y: Axis
    references: Sequence[Reference] = ()


Spec = Bars | Lines | Scatter


@dataclass(frozen=True)
class Chart:
    """The title and the note are drawn into the chart, so that its file can stand alone."""

    title: str
    note: str  # n, and what the lines are
    spec: Spec
    subject: str = ""  # the game and the tier

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.subject}" if self.subject else self.title


Item = TypeVar("Item")

INTERVALS = "Thin lines are 95% intervals."
_UNITS = {"": "", "usd": " (USD)", "seconds": " (s)"}


def axis_of(column: Column) -> Axis:
    if column.kind == "horizon":
        return Axis(f"{column.label} in moves, log scale", "log")
    ticks = [(at, str(at)) for at in range(0, 101, 25)] if column.kind == "score" else []
    scale: Scale = "percent" if column.kind == "rate" else "linear"
    return Axis(column.label + _UNITS[column.unit], scale, ticks)


def point(x: float | None, figure: Figure) -> Point | None:
    if x is not None and isinstance(figure, HorizonFigure) and figure.fit and figure.fit.length:
        return Point(x, figure.fit.length, figure.interval, figure.n, hollow=figure.value is None)
    if x is None or figure.value is None:
        return None
    return Point(x, figure.value, figure.interval, figure.n)


def levels_note(counts: Iterable[int]) -> str:
    """Return, say, "n = 10 levels each." or "n = 6 to 40 levels each."."""
    ordered = sorted(counts)
    span = f"{ordered[0]} to " if ordered[0] < ordered[-1] else ""
    return f"n = {span}{counted(ordered[-1], 'level')} each."


def chart_label(name: str, flags: Collection[Flag]) -> str:
    """Add a row's flags to its name, since a chart may be published without its table."""
    said = {Flag.MOCK} if "mock" in name.lower() else set()
    marks = [flag.label for flag in Flag if flag in flags and flag not in said]
    return f"{name} [{', '.join(marks)}]" if marks else name


def flagged_series(name: str, points: Sequence[tuple[str, Point, Collection[Flag]]]) -> Series:
    """Join points that each have a name and flags. A flag that only some have marks those alone."""
    common = [flag for flag in Flag if all(flag in flags for _, _, flags in points)]
    label = chart_label(name, common)
    for flag in Flag:
        if flag not in common and (some := [at for at, _, flags in points if flag in flags]):
            label += f" [{flag.label} at {', '.join(some)}]"
    marked = [replace(p, hollow=p.hollow or len(flags) > len(common)) for _, p, flags in points]
    return Series(label, marked)


def references(anchors: Sequence[tuple[Row, Figure]]) -> list[Reference]:
    return [
        Reference(" ".join([row.model, *row.details, figure.text]), figure.value)
        for row, figure in anchors
        if figure.value is not None
    ]


def bar_chart(
    column: Column,
    subject: str,
    rows: Sequence[tuple[Row, Sequence[Flag], Figure]],
    anchors: Sequence[tuple[Row, Figure]],
) -> Iterator[Chart]:
    """Yield one chart, or none if no row has a value."""
    counts = {figure.n for _, _, figure in rows if figure.value is not None}
    bars = [
        Bar(label, row.kind, figure.value, figure.interval, figure.text)
        for row, flags, figure in rows
        if figure.value is not None
        for label in [chart_label(row.label, flags) + f", n = {figure.n}" * (len(counts) > 1)]
    ]
    if bars:
        lines = references(anchors)
        notes = [levels_note(counts), INTERVALS]
        notes += ["Dashed lines are scripted players."] if lines else []
        notes += ["Lower is better."] if column.better == "lower" else []
        yield Chart(column.label, " ".join(notes), Bars(bars, axis_of(column), lines), subject)


def batches(items: Sequence[Item]) -> Iterator[tuple[str, Sequence[Item]]]:
    """Cut lines into even batches that can be told apart, each with an ending for its title."""
    count = math.ceil(len(items) / MAX_SERIES)
    for index in range(count):
        start, end = (math.ceil(len(items) * edge / count) for edge in (index, index + 1))
        yield f" ({index + 1} of {count})" if count > 1 else "", items[start:end]


def line_charts(title: str, subject: str, note: str, lines: Lines) -> Iterator[Chart]:
    for ending, batch in batches([series for series in lines.series if series.points]):
        yield Chart(title + ending, note, replace(lines, series=batch), subject)
