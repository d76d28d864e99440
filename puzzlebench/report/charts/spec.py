"""What a chart shows, as plain values. Equal values give an equal chart, which is drawn once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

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
