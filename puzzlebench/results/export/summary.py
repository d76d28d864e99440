"""The tables as flat records: one for each row on each tier."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from puzzlebench.results.export.sheets import Sheet, row_fields
from puzzlebench.results.figures import Figure
from puzzlebench.results.game_figures import HorizonFigure
from puzzlebench.results.load import Results, load_results

_FIXED = (
    *("game", "tier", "model", "condition", "kind", "notes", "flags", "row"),
    *("levels", "episodes", "aborted"),
)


def summary_sheet(connection: Connection) -> Sheet:
    records = list(_records(load_results(connection)))
    fields = dict.fromkeys([*_FIXED, *(name for record in records for name in record)])
    return Sheet(list(fields), records)


def _records(results: Results) -> Iterator[dict[str, Any]]:
    aborted = Counter((e.row, e.level.tier) for e in results.unfinished if e.status == "aborted")
    for game in results.games:
        standings = {standing.row: standing for standing in (*game.standings, *game.anchors)}
        for table in game.tiers:
            for entry in (*table.entries, *table.anchors):
                record = {
                    **row_fields(entry.row),
                    "tier": table.name,
                    "flags": " ".join(flag.name.lower() for flag in entry.flags) or None,
                    "levels": entry.n,
                    "episodes": len(entry.episodes),
                    "aborted": aborted[entry.row, table.name],
                }
                for figure in (*entry.figures.values(), *standings[entry.row].figures.values()):
                    if not figure.column.tiers or table.name in figure.column.tiers:
                        record |= _figure_fields(figure)
                yield record


def _figure_fields(figure: Figure) -> Mapping[str, Any]:
    name = figure.column.name
    name = f"column_{name}" if name in _FIXED else name
    fields: dict[str, Any] = {name: figure.value}
    if figure.column.kind != "total":
        fields[f"{name}_low"], fields[f"{name}_high"] = figure.interval or (None, None)
    if isinstance(figure, HorizonFigure):
        fields[f"{name}_low"] = fields[f"{name}_low"] or None
        fields[f"{name}_bound"] = figure.text if figure.fit and figure.value is None else None
    return {**fields, f"{name}_n": figure.n}
