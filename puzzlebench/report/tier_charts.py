"""What a tier's bar charts and scatter charts show."""

from collections.abc import Iterator

from puzzlebench.api import Column
from puzzlebench.report.charts.spec import Axis, Chart, Dot, Scatter
from puzzlebench.report.places import tier_places
from puzzlebench.report.plotting import (
    INTERVALS,
    axis_of,
    bar_chart,
    chart_label,
    levels_note,
    point,
    references,
)
from puzzlebench.results import Figure, GameResults, Row, TierTable
from puzzlebench.results.standings import named_columns

_PRICES = {
    "cost_per_level": ("cost", "Local and unpriced rows are left out."),
    "tokens_per_level": ("tokens", "Each model counts tokens in its own way."),
}


def tier_subject(game: GameResults, table: TierTable) -> str:
    return f"{game.name}, {table.name}"


def bar_charts(game: GameResults, table: TierTable) -> Iterator[Chart]:
    partial = [column for column in table.columns if column.role == "partial"]
    for column in filter(None, [table.rank, *partial]):
        rows = [(entry.row, entry.flags, entry.figures[column.name]) for entry in table.entries]
        yield from bar_chart(column, tier_subject(game, table), rows, _anchors(table, column))


def trade_off_charts(game: GameResults, table: TierTable) -> Iterator[Chart]:
    """The rank column against what it took."""
    rank = table.rank
    if rank is None:
        return
    places = tier_places(game, table)
    for price in named_columns(table.columns, _PRICES):
        dots = [
            Dot(index, places[index], chart_label(e.row.label, e.flags), e.row.kind, found)
            for index, e in enumerate(table.entries)
            if (x := e.figures[price.name].value)
            and x > 0
            and (found := point(x, e.figures[rank.name]))
        ]
        if len(dots) > 1:
            noun, caveat = _PRICES[price.name]
            x_axis = Axis(f"{axis_of(price).label}, log scale", "log")
            spec = Scatter(dots, x_axis, axis_of(rank), references(_anchors(table, rank)))
            note = f"{levels_note(dot.point.n for dot in dots)} {INTERVALS} {caveat}"
            yield Chart(f"{rank.label} against {noun}", note, spec, tier_subject(game, table))


def _anchors(table: TierTable, column: Column) -> list[tuple[Row, Figure]]:
    return [(entry.row, entry.figures[column.name]) for entry in table.anchors]
