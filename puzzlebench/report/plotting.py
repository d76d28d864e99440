"""From figures and columns to the parts of a chart."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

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
)
from puzzlebench.results import Figure, Flag, Row

Item = TypeVar("Item")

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
    marks = [flag.label for flag in flags if flag is not Flag.MOCK or "mock" not in name.lower()]
    return f"{name} [{', '.join(marks)}]" if marks else name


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
        Bar(chart_label(row.label, flags), row.kind, figure.value, figure.interval, figure.text)
        for row, flags, figure in rows
        if figure.value is not None
    ]
    if bars:
        note = INTERVALS + (" Lower is better." if column.better == "lower" else "")
        yield Chart(column.label, note, Bars(bars, axis_of(column), references(anchors)))


def batches(items: Sequence[Item]) -> Iterator[tuple[str, Sequence[Item]]]:
    """As many even batches as it takes to keep lines apart, each with an ending for its title."""
    count = math.ceil(len(items) / MAX_SERIES)
    for index in range(count):
        start, end = (math.ceil(len(items) * edge / count) for edge in (index, index + 1))
        yield f" ({index + 1} of {count})" if count > 1 else "", items[start:end]


def line_charts(title: str, note: str, lines: Lines) -> Iterator[Chart]:
    for ending, batch in batches([series for series in lines.series if series.points]):
        yield Chart(title + ending, note, replace(lines, series=batch))
