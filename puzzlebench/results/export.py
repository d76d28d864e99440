"""Flat records, and the two formats that hold them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import isfinite
from typing import Any, TextIO

from sqlalchemy import ColumnElement, Connection, RowMapping, bindparam, func, select

from puzzlebench.api import UserError
from puzzlebench.play.reading import FIRST_READER
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.results.figures import Figure, HorizonFigure
from puzzlebench.results.filters import Filters, episode_filter, run_keys
from puzzlebench.results.load import Results, load_results, load_rows
from puzzlebench.results.records import Row
from puzzlebench.results.standings import Entry
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS
from puzzlebench.study.identity import with_whole_messages
from puzzlebench.study.text import escape_controls

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*+[-=+@\uff0b\uff0d\uff1d\uff20]")


@dataclass(frozen=True)
class Sheet:
    fields: Sequence[str]
    records: Iterable[Mapping[str, Any]]  # a field that a record lacks is null

    def only(self, columns: Sequence[str]) -> "Sheet":
        """Keeps the named fields, in that order; or all of them, if none is named."""
        for name in columns:
            if name not in self.fields:
                close = get_close_matches(name.lower(), self.fields, n=1)
                hint = f"did you mean {close[0]}? " if close else ""
                raise UserError(f'no column "{name}"; {hint}choose from: {", ".join(self.fields)}')
        return Sheet(list(dict.fromkeys(columns)) or self.fields, self.records)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yields each record with exactly the sheet's fields, in order."""
        for record in self.records:
            yield {name: _finite(record.get(name)) for name in self.fields}


def row_fields(row: Row) -> dict[str, Any]:
    return {
        "game": row.game,
        "model": row.model,
        "condition": row.condition,
        "row": row.shown_key,
        "kind": row.kind,
        "notes": "; ".join(row.details) or None,
    }


def write_jsonl(sheet: Sheet, out: TextIO) -> None:
    for record in sheet:
        out.write(json.dumps(record) + "\n")


def write_csv(sheet: Sheet, out: TextIO) -> None:
    # All text is quoted, so that a spreadsheet which splits on semicolons finds no formula inside.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, sheet.fields))
    for record in sheet:
        writer.writerow(map(_cell, record.values()))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # Even in a file, since `cat` would obey a control character and pandas cuts a cell at a NUL.
    text = escape_controls(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value


_BATCH = 200

_CASE = ("game", "tier", "level", "model", "condition", "repeat", "outcome")
_IDENTITY = ("kind", "notes", "row", "level_key", "episode")
_EPISODE = (*_CASE, "turns", "cost", "failed_calls", "unpriced_calls", "problem", *_IDENTITY)
_TURN = (*_CASE, "turn", "played", "fallback", "answer", *_IDENTITY)
_CALL_FIELDS = (
    *("turn", "attempt", "started", "seconds", "endpoint", "failure", "stop_reason"),
    *("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens"),
    *("cost", "price", "sent", "messages", "text", "thinking"),
)
# Later fields come last, so that the earlier ones keep their places in a CSV file.
_SERVED_FIELDS = ("served_model", "fingerprint", "refusal")

Where = ColumnElement[bool]


def episode_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    metrics = _every(connection, EPISODES.c.metrics, chosen)
    names = _metric_fields(metrics, _EPISODE, ("turns", "cost"))
    return Sheet(_fields(_EPISODE, names), _episode_records(connection, chosen, names))


def turn_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    stored = _every(connection, EPISODES.c.turns, chosen)
    metrics = (turn["metrics"] for turns in stored for turn in turns)
    names = _metric_fields(metrics, _TURN, ("played",))
    # A plugin's metric had this name before the field did.
    reader = "reply_reader" if "reader" in names else "reader"
    records = (
        {
            **case,
            "turn": number,
            "played": turn["answer"],
            "fallback": turn["fallback"],
            "answer": turn["answer"],
            **{names[name]: value for name, value in turn["metrics"].items()},
            reader: None if case["kind"] == ANCHOR else turn.get("reader", FIRST_READER),
        }
        for case, found in _cases(connection, chosen, EPISODES.c.turns)
        for number, turn in enumerate(found["turns"], 1)
    )
    return Sheet([*_fields(_TURN, names), reader], records)


def call_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    columns = (
        CALLS.c.run_key.label("run"),
        *CALLS.c[(*_CALL_FIELDS, *_SERVED_FIELDS)],
        CALLS.c.batch_key.is_not(None).label("batched"),
    )
    # A query for each episode, since one sorted query would copy every transcript first.
    calls = (
        select(*columns)
        .where(CALLS.c.episode_key == bindparam("episode"))
        .order_by(CALLS.c.turn, CALLS.c.attempt, CALLS.c.started)
    )
    runs = set(run_keys(connection, filters.runs)) if filters.runs else None
    records = (
        {**case, **call}
        for case, _ in _cases(connection, chosen)
        for call in with_whole_messages(
            call._asdict() for call in connection.execute(calls, {"episode": case["episode"]})
        )
        if runs is None or call["run"] in runs
    )
    return Sheet((*_CASE, *_IDENTITY, *(column.name for column in columns)), records)


def _episode_records(
    connection: Connection, chosen: Where, names: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    def over_calls(name: str, total: ColumnElement[Any]) -> ColumnElement[Any]:
        own = CALLS.c.episode_key == EPISODES.c.key
        return select(total).where(own).scalar_subquery().label(name)

    totals = {
        "cost": func.sum(CALLS.c.cost),
        "failed_calls": func.count(CALLS.c.failure),
        "unpriced_calls": func.count() - func.count(CALLS.c.cost),
    }
    for case, found in _cases(
        connection,
        chosen,
        *EPISODES.c["status", "metrics", "problem"],
        func.json_array_length(EPISODES.c.turns).label("turns"),
        *(over_calls(name, total) for name, total in totals.items()),
    ):
        yield {
            **case,
            **{names[name]: value for name, value in found["metrics"].items()},
            **{name: found[name] for name in (*totals, "problem")},
            "turns": None if found["status"] == "running" else found["turns"],
        }


def _cases(
    connection: Connection, chosen: Where, *columns: ColumnElement[Any]
) -> Iterator[tuple[dict[str, Any], RowMapping]]:
    """Yields, for each chosen episode in order, the fields that name it and the given columns."""
    rows = load_rows(connection)
    query = (
        select(
            EPISODES.c.key.label("episode"),
            *EPISODES.c["row_key", "level_key", "repeat"],
            LEVELS.c.tier,
            LEVELS.c.name.label("level"),
            func.coalesce(EPISODES.c.outcome, EPISODES.c.status).label("outcome"),
            *columns,
        )
        .select_from(EPISODES.join(LEVELS).join(ROWS))
        .where(chosen)
        .order_by(ROWS.c.game, LEVELS.c.tier, *ROWS.c["model", "condition", "created", "key"])
        .order_by(*LEVELS.c["position", "key"], EPISODES.c.repeat)
    )
    own = ("tier", "level", "repeat", "outcome", "episode")
    for found in connection.execute(query.execution_options(yield_per=_BATCH)).mappings():
        row = rows[found["row_key"]]
        case = row_fields(row) | {"level_key": row.level_hash(found["level_key"])}
        yield case | {name: found[name] for name in own}, found


def _every(connection: Connection, column: ColumnElement[Any], chosen: Where) -> Iterable[Any]:
    return connection.scalars(select(column).where(chosen).execution_options(yield_per=_BATCH))


def _metric_fields(
    metrics: Iterable[Mapping[str, Any]], fixed: Sequence[str], shared: Sequence[str]
) -> dict[str, str]:
    """Maps each metric to its field: with a prefix if a fixed field, not `shared`, has its name."""
    names = sorted({name for found in metrics for name in found})
    return {n: f"metric_{n}" if n in fixed and n not in shared else n for n in names}


def _fields(fixed: Sequence[str], names: Mapping[str, str]) -> Sequence[str]:
    return list(dict.fromkeys([*fixed, *names.values()]))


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


# A sheet reads its records as they are asked for, so use it before the connection closes.
SHEETS: Mapping[str, Callable[[Connection, Filters], Sheet]] = {
    "episodes": episode_sheet,
    "turns": turn_sheet,
    "calls": call_sheet,
    "summary": summary_sheet,
}
