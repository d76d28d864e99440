"""What a chart shows, as plain values. Equal values give an equal chart, which is drawn once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MAX_SERIES = 6  # more lines than this cannot be told apart, so they go in a further chart


@dataclass(frozen=True)
class Axis:
    label: str = ""
    scale: Literal["linear", "log", "percent"] = "linear"  # percent runs from 0 to 1
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    interval: tuple[float, float] | None = None  # of y


@dataclass(frozen=True)
class Bar:
    label: str
    kind: str  # an api.Billing
    value: float
    interval: tuple[float, float] | None
    text: str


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
    number: int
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


@dataclass(frozen=True)
class Scatter:
    dots: Sequence[Dot]
    x: Axis
    y: Axis
    references: Sequence[Reference] = ()


Spec = Bars | Lines | Scatter


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    spec: Spec
