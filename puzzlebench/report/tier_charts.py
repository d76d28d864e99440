"""What a tier's charts show."""

from collections.abc import Iterator, Sequence

from puzzlebench.api import Column
from puzzlebench.api.condition import KILO
from puzzlebench.report.charts.spec import Axis, Chart, Dot, Lines, Point, Scatter, Series
from puzzlebench.report.plotting import (
    INTERVALS,
    axis_of,
    bar_chart,
    batches,
    chart_label,
    point,
    references,
)
from puzzlebench.results import Entry, Figure, Flag, Row, TierTable
from puzzlebench.results.grouping import grouped

_SWEPT = ("tokens_per_call", "cap_rate", "fallback_rate", "seconds_per_level")
_BUDGETS = ("max_tokens", "thinking_budget", "context")
_PRICES = {
    "cost_per_level": ("cost", "Local and unpriced rows are left out."),
    "tokens_per_level": ("tokens", "Each model counts tokens in its own way."),
}


def bar_charts(table: TierTable) -> Iterator[Chart]:
    partial = [column for column in table.columns if column.role == "partial"]
    for column in filter(None, [table.rank, *partial]):
        rows = [(entry.row, entry.flags, entry.figures[column.name]) for entry in table.entries]
        yield from bar_chart(column, rows, _anchors(table, column))


def trade_off_charts(table: TierTable) -> Iterator[Chart]:
    """The rank column against what it took."""
    rank = table.rank
    if rank is None:
        return
    for price in _named(table, list(_PRICES)):
        dots = [
            Dot(number, chart_label(entry.row.label, entry.flags), entry.row.kind, found)
            for number, entry in enumerate(table.entries, 1)
            if (x := entry.figures[price.name].value)
            and x > 0
            and (found := point(x, entry.figures[rank.name]))
        ]
        if len(dots) > 1:
            noun, caveat = _PRICES[price.name]
            x_axis = Axis(f"{axis_of(price).label}, log scale", "log")
            spec = Scatter(dots, x_axis, axis_of(rank), references(_anchors(table, rank)))
            yield Chart(f"{rank.label} against {noun}", f"{INTERVALS} {caveat}", spec)


def sweep_charts(table: TierTable) -> Iterator[Chart]:
    """The rank column, the game's next measure of success, and what the calls were like."""
    capped = [
        entry
        for entry in table.entries
        if entry.row.settings.get("thinking") and entry.row.settings.get("max_tokens")
    ]
    sweeps = [
        entries
        for entries in grouped(sorted(capped, key=_cap), lambda e: _all_but_budget(e.row)).values()
        if _cap(entries[0]) < _cap(entries[-1])
    ]
    caps = sorted({_cap(entry) for entries in sweeps for entry in entries})
    # Evenly spaced, since on a true scale the names of near caps would collide.
    ticks = list(enumerate(f"{cap // KILO}k" if cap % KILO == 0 else f"{cap:,}" for cap in caps))
    successes = [c for c in table.columns if c.kind == "rate" and c.better == "higher"]
    columns = list(dict.fromkeys(filter(None, [table.rank, *successes])))[:2]
    x_axis = Axis("Output cap, tokens", ticks=ticks)
    for ending, batch in batches(sorted(sweeps, key=lambda entries: entries[0].row.label)):
        for column in [*columns, *_named(table, _SWEPT)]:
            series = [
                Series(_sweep_label(e, sweeps), _sweep_points(e, column, caps)) for e in batch
            ]
            if any(each.points for each in series):
                lines = Lines(series, x_axis, axis_of(column), narrow=True)
                yield Chart(column.label + ending, "", lines)


def _sweep_points(entries: Sequence[Entry], column: Column, caps: list[int]) -> list[Point]:
    points = (point(caps.index(_cap(entry)), entry.figures[column.name]) for entry in entries)
    return [found for found in points if found]


def _sweep_label(entries: Sequence[Entry], sweeps: Sequence[Sequence[Entry]]) -> str:
    row = entries[0].row
    alone = sum(other[0].row.model == row.model for other in sweeps) == 1
    flags = [f for f in (Flag.MOCK, Flag.OTHER_LEVELS) if any(f in e.flags for e in entries)]
    return chart_label(row.model if alone else f"{row.label} and up", flags)


def _all_but_budget(row: Row) -> str:
    settings = {name: value for name, value in row.settings.items() if name not in _BUDGETS}
    origin = (row.model, row.provider, row.model_id, row.weights, row.options)
    return repr((origin, row.rules_key, row.prompt, settings))


def _cap(entry: Entry) -> int:
    return int(entry.row.settings["max_tokens"])


def _named(table: TierTable, names: Sequence[str]) -> list[Column]:
    return [column for name in names for column in table.columns if column.name == name]


def _anchors(table: TierTable, column: Column) -> list[tuple[Row, Figure]]:
    return [(entry.row, entry.figures[column.name]) for entry in table.anchors]
