"""From figures and columns to the parts of a chart."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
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
from puzzlebench.study.text import counted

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
