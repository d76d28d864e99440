"""What a chart shows, as plain values. Equal values give an equal chart, which is drawn once."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from puzzlebench.api import Column
from puzzlebench.results import Figure, Flag, Row
from puzzlebench.study.text import counted

MAX_SERIES = 6  # more lines than this cannot be told apart, so they go in a further chart


@dataclass(frozen=True)
class Axis:
    label: str = ""
    # "percent" runs from 0 to 1, and so does "none", which is not drawn.
    scale: Literal["linear", "log", "percent", "none"] = "linear"
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    interval: tuple[float, float] | None = None  # of y
    n: int = 0  # the levels behind it


@dataclass(frozen=True)
class Bar:
    label: str
    kind: str  # an api.Billing
    value: float
    interval: tuple[float, float] | None
    text: str
    heading: str = ""  # over this bar and those that follow it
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
    return Axis(
        column.label + _UNITS[column.unit], "percent" if column.kind == "rate" else "linear"
    )


def point(x: float | None, figure: Figure) -> Point | None:
    if x is None or figure.value is None:
        return None
    return Point(x, figure.value, figure.interval, figure.n)


def levels_note(counts: Iterable[int]) -> str:
    """Such as "n = 10 levels each." or "n = 6 to 40 levels each."."""
    ordered = sorted(counts)
    span = f"{ordered[0]} to " if ordered[0] < ordered[-1] else ""
    return f"n = {span}{counted(ordered[-1], 'level')} each."


def chart_label(name: str, flags: Collection[Flag]) -> str:
    """A chart may be published without its table, so it carries the warnings itself."""
    said = {Flag.MOCK} if "mock" in name.lower() else set()
    marks = [flag.label for flag in Flag if flag in flags and flag not in said]
    return f"{name} [{', '.join(marks)}]" if marks else name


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
    """One chart, or none if no row has a value."""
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
    """As many even batches as it takes to keep lines apart, each with an ending for its title."""
    count = math.ceil(len(items) / MAX_SERIES)
    for index in range(count):
        start, end = (math.ceil(len(items) * edge / count) for edge in (index, index + 1))
        yield f" ({index + 1} of {count})" if count > 1 else "", items[start:end]


def line_charts(title: str, subject: str, note: str, lines: Lines) -> Iterator[Chart]:
    for ending, batch in batches([series for series in lines.series if series.points]):
        yield Chart(title + ending, note, replace(lines, series=batch), subject)


PALETTE = {
    "surface": "#ffffff",
    "rule": "#e2dfd8",
    "grey": "#a7a9ad",
    "muted": "#5d636b",
    "ink": "#1c2127",
    "blue": "#0072b2",
    "orange": "#e69f00",
    "green": "#009e73",
    "red": "#c94f00",
    "purple": "#b8639a",
    "sky": "#56b4e9",
}
_VARIABLES = {colour: f"var(--{name})" for name, colour in PALETTE.items()}
_HATCH_FILL = re.compile(r'(<rect [^>]*) fill="(#[0-9a-f]{6})"')
_PAINT = re.compile(r"((?:fill|stroke): )(#[0-9a-f]{6})")


def themed(svg: str) -> str:
    """A chart's file as an element of a page, whose colours follow the reader's theme."""
    element = _HATCH_FILL.sub(r'\1 style="fill: \2"', svg[svg.index("<svg") :])
    return _PAINT.sub(lambda paint: paint[1] + _VARIABLES.get(paint[2], paint[2]), element)
