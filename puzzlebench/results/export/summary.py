"""The tables as flat records: one for each row on each tier."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from puzzlebench.results.export.sheets import Sheet, row_fields
from puzzlebench.results.figures import Figure
from puzzlebench.results.filters import Filters
from puzzlebench.results.game_figures import HorizonFigure
from puzzlebench.results.load import Results, load_results
from puzzlebench.results.records import Row
from puzzlebench.results.tables import Entry

_FIXED = (
    *("game", "tier", "model", "condition", "kind", "notes", "flags", "row"),
    *("levels", "episodes", "aborted"),
)


@dataclass(frozen=True)
class SummaryLine:
    """One row on one tier: its record, and the figures behind the record, by field name."""

    entry: Entry
    record: Mapping[str, Any]
    figures: Mapping[str, Figure]


def summary_sheet(connection: Connection, filters: Filters) -> Sheet:
    return sheet_of(list(summary_lines(load_results(connection, filters=filters))))


def sheet_of(lines: Sequence[SummaryLine]) -> Sheet:
    fields = dict.fromkeys([*_FIXED, *(name for line in lines for name in line.record)])
    return Sheet(list(fields), [line.record for line in lines])


def summary_lines(results: Results) -> Iterator[SummaryLine]:
    aborted = Counter((e.row, e.level.tier) for e in results.unfinished if e.status == "aborted")
    for game in results.games:
        standings = {standing.row: standing for standing in (*game.standings, *game.anchors)}
        for table in game.tiers:
            for entry in (*table.entries, *table.anchors):
                if not is_named(entry.row, results.filters):
                    continue
                record = {
                    **row_fields(entry.row),
                    "tier": table.name,
                    "flags": " ".join(flag.name.lower() for flag in entry.flags) or None,
                    "levels": entry.n,
                    "episodes": len(entry.episodes),
                    "aborted": aborted[entry.row, table.name],
                }
                figures = {
                    _field(figure): figure
                    for figure in (*entry.figures.values(), *standings[entry.row].figures.values())
                    if not figure.column.tiers or table.name in figure.column.tiers
                }
                for name, figure in figures.items():
                    record |= _figure_fields(name, figure)
                yield SummaryLine(entry, record, figures)


def is_named(row: Row, filters: Filters) -> bool:
    """Anchors come with any results, but an export holds only the models that were asked for."""
    return row.model in (filters.models or [row.model]) and row.condition in (
        filters.conditions or [row.condition]
    )


def _field(figure: Figure) -> str:
    name = figure.column.name
    return f"column_{name}" if name in _FIXED else name


def _figure_fields(name: str, figure: Figure) -> Mapping[str, Any]:
    fields: dict[str, Any] = {name: figure.value}
    if figure.column.kind != "total":
        fields[f"{name}_low"], fields[f"{name}_high"] = figure.interval or (None, None)
    if isinstance(figure, HorizonFigure):
        fields[f"{name}_low"] = fields[f"{name}_low"] or None
        fields[f"{name}_bound"] = figure.text if figure.fit and figure.value is None else None
    return {**fields, f"{name}_n": figure.n}
