"""From figures and columns to the parts of a chart."""

from collections.abc import Iterator, Sequence
from typing import Any

from puzzlebench.api import Column
from puzzlebench.report.charts.spec import (
    MAX_SERIES,
    Axis,
    Bar,
    Bars,
    Chart,
    Lines,
    Point,
    Reference,
    Series,
)
from puzzlebench.results import Figure, Flag, Row

INTERVALS = "Thin lines are 95% intervals."
_UNITS = {"": "", "usd": " (USD)", "seconds": " (s)"}


def axis_of(column: Column) -> Axis:
    return Axis(
        column.label + _UNITS[column.unit], "percent" if column.kind == "rate" else "linear"
    )


def point(x: float | None, figure: Figure) -> Point | None:
    return None if x is None or figure.value is None else Point(x, figure.value, figure.interval)


def chart_label(name: str, flags: Sequence[Flag]) -> str:
    """A chart may be published without its table, so it carries the warnings itself."""
    return f"{name} [{', '.join(flag.label for flag in flags)}]" if flags else name


def kind_label(row: Row, flags: Sequence[Flag]) -> str:
    """For a chart whose key already names the mocks."""
    return chart_label(row.label, [flag for flag in flags if flag is not Flag.MOCK])


def references(anchors: Sequence[tuple[Row, Figure]]) -> list[Reference]:
    return [
        Reference(" ".join([row.model, *row.details, figure.text]), figure.value)
        for row, figure in anchors
        if figure.value is not None
    ]


def bar_chart(
    column: Column,
    rows: Sequence[tuple[Row, Sequence[Flag], Figure]],
    anchors: Sequence[tuple[Row, Figure]],
) -> Iterator[Chart]:
    """One chart, or none if no row has a value."""
    bars = [
        Bar(kind_label(row, flags), row.kind, figure.value, figure.interval, figure.text)
        for row, flags, figure in rows
        if figure.value is not None
    ]
    if bars:
        note = INTERVALS + (" Lower is better." if column.better == "lower" else "")
        yield Chart(column.label, note, Bars(bars, axis_of(column), references(anchors)))


def line_charts(
    title: str, note: str, series: Sequence[Series], x: Axis, y: Axis, **options: Any
) -> Iterator[Chart]:
    """As many charts as it takes to keep the lines apart."""
    series = [each for each in series if each.points]
    starts = range(0, len(series), MAX_SERIES)
    for number, start in enumerate(starts, 1):
        part = f" ({number} of {len(starts)})" if len(starts) > 1 else ""
        yield Chart(title + part, note, Lines(series[start : start + MAX_SERIES], x, y, **options))
