"""Turns the results into flat records. docs/results.md lists the fields, whose names never change.

A sheet's fields and their types are those of the whole database, so a filter changes none of them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from math import isfinite
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, bindparam, case, func, select

from puzzlebench.api import Column, Metrics, UserError
from puzzlebench.play.reading import FIRST_READER
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.results.figures import Figure, HorizonFigure
from puzzlebench.results.filters import Filters, episode_filter, run_keys
from puzzlebench.results.load import Corrections, Results, load_levels, load_results, load_rows
from puzzlebench.results.records import Row
from puzzlebench.results.tiers import Entry
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS
from puzzlebench.study.identity import with_whole_messages
from puzzlebench.study.text import natural, with_progress

# Each field's type, in order: bool, int, float, str, or `object` for any JSON value.
Fields = Mapping[str, type]
Where = ColumnElement[bool]

_WITHHELD = "left out, since an error can quote a private level; `puzzlebench show` has it"
_BATCH = 200
_LARGEST_INT = 2**63 - 1


def _typed(kind: type, names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), kind)


_CASE = {**_typed(str, "game tier level model condition"), "repeat": int, "outcome": str}
_IDENTITY = _typed(str, "kind notes row level_key episode")
_EPISODE = {
    **_CASE,
    "turns": int,
    "cost": float,
    **_typed(int, "failed_calls unpriced_calls"),
    "problem": str,
    **_IDENTITY,
}
_TURN = {**_CASE, "turn": int, "played": object, "fallback": bool, "answer": object, **_IDENTITY}
# Later fields come last, so that the earlier ones keep their places in a CSV file.
_CALL = {
    **_typed(int, "turn attempt"),
    **_typed(float, "started seconds"),
    **_typed(str, "endpoint failure stop_reason"),
    **_typed(int, "input_tokens cached_tokens cache_write_tokens output_tokens reasoning_tokens"),
    "cost": float,
    **_typed(object, "price sent messages"),
    **_typed(str, "text thinking served_model fingerprint refusal"),
}
_SUMMARY = {
    **_typed(str, "game tier model condition kind notes flags row"),
    **_typed(int, "levels episodes aborted"),
}
# Every game has these. The types of other metrics follow from their values.
_USAGE = {
    **_typed(int, "input_tokens cached_tokens output_tokens reasoning_tokens"),
    **_typed(int, "cap_hits refusals loops"),
    "seconds": float,
}


@dataclass(frozen=True)
class Sheet:
    fields: Fields
    records: Iterable[Mapping[str, Any]]  # a field that a record lacks is null

    def only(self, columns: Sequence[str]) -> "Sheet":
        """Keep the named fields, in that order; or all of them, if none is named."""
        for name in columns:
            if name not in self.fields:
                close = get_close_matches(name.lower(), list(self.fields), n=1)
                hint = f"did you mean {close[0]}? " if close else ""
                raise UserError(f'no column "{name}"; {hint}choose from: {", ".join(self.fields)}')
        return Sheet({name: self.fields[name] for name in columns or self.fields}, self.records)

    def watched(self) -> "Sheet":
        """Show progress on standard error while the records are read, if that is slow."""
        return Sheet(self.fields, with_progress(self.records, None, "records"))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield each record with exactly the sheet's fields, in order."""
        for record in self.records:
            yield {name: _finite(record.get(name)) for name in self.fields}


def episode_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    types = _metric_types(_every(connection, EPISODES.c.metrics))
    names = _metric_fields(types, _EPISODE, ("turns", "cost"))
    fields = {names[name]: _USAGE.get(name, kind) for name, kind in types.items()}
    return Sheet(_EPISODE | fields | _EPISODE, _episode_records(connection, chosen, names))


def turn_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    stored = _every(connection, EPISODES.c.turns)
    types = _metric_types(turn["metrics"] for turns in stored for turn in turns)
    names = _metric_fields(types, _TURN, ("played",))
    # A plugin's metric had this name before the field did.
    reader = "reply_reader" if "reader" in names else "reader"
    records = (
        {
            **named,
            "turn": number,
            "played": turn["answer"],
            "fallback": turn["fallback"],
            "answer": turn["answer"],
            **{names[name]: value for name, value in turn["metrics"].items()},
            reader: None if named["kind"] == ANCHOR else turn.get("reader", FIRST_READER),
        }
        for named, _, found in _cases(connection, chosen, EPISODES.c.turns)
        for number, turn in enumerate(found["turns"], 1)
    )
    fields = {names[name]: kind for name, kind in types.items()}
    return Sheet(_TURN | fields | _TURN | {reader: str}, records)


def call_sheet(connection: Connection, filters: Filters) -> Sheet:
    chosen = episode_filter(connection, filters)
    # A query for each episode, since one sorted query would copy every transcript first.
    calls = (
        select(CALLS.c.run_key.label("run"), *CALLS.c[tuple(_CALL)])
        .add_columns(CALLS.c.batch_key.is_not(None).label("batched"))
        .where(CALLS.c.episode_key == bindparam("episode"))
        .order_by(CALLS.c.turn, CALLS.c.attempt, CALLS.c.started)
    )
    runs = set(run_keys(connection, filters.runs)) if filters.runs else None
    records = (
        {**named, **call}
        for named, _, _ in _cases(connection, chosen)
        for call in with_whole_messages(
            call._asdict() for call in connection.execute(calls, {"episode": named["episode"]})
        )
        if runs is None or call["run"] in runs
    )
    return Sheet({**_CASE, **_IDENTITY, "run": str, **_CALL, "batched": bool}, records)


def summary_sheet(connection: Connection, filters: Filters) -> Sheet:
    return sheet_of(load_results(connection, filters, every_game=True))


# A sheet reads its records as they are asked for, so use it before the connection closes.
SHEETS: Mapping[str, Callable[[Connection, Filters], Sheet]] = {
    "episodes": episode_sheet,
    "turns": turn_sheet,
    "calls": call_sheet,
    "summary": summary_sheet,
}


@dataclass(frozen=True)
class SummaryLine:
    """One row on one tier, and its figures by the names of their fields."""

    entry: Entry
    aborted: int
    figures: Mapping[str, Figure]

    @cached_property
    def record(self) -> Mapping[str, Any]:
        record = {
            **_row_fields(self.entry.row),
            "tier": self.entry.tier,
            "flags": " ".join(flag.name.lower() for flag in self.entry.flags) or None,
            "levels": self.entry.n,
            "episodes": len(self.entry.episodes),
            "aborted": self.aborted,
        }
        for name, figure in self.figures.items():
            low, high = figure.interval or (None, None)
            record |= {name: figure.value, f"{name}_n": figure.n}
            if figure.column.kind != "total":
                record |= {f"{name}_low": low, f"{name}_high": high}
            if isinstance(figure, HorizonFigure):
                bound = figure.text if figure.fit and figure.value is None else None
                record |= {f"{name}_low": low or None, f"{name}_bound": bound}
        return record


def sheet_of(results: Results) -> Sheet:
    """Make the summary: a record for each row on each tier."""
    fields = dict(_SUMMARY)
    for column in results.columns:
        name = _field(column)
        fields[name] = float
        if column.kind != "total":
            fields |= {f"{name}_low": float, f"{name}_high": float}
        if column.kind == "horizon":
            fields[f"{name}_bound"] = str
        fields[f"{name}_n"] = int
    return Sheet(fields, (line.record for line in summary_lines(results)))


def summary_lines(results: Results) -> Iterator[SummaryLine]:
    aborted = Counter((e.row, e.level.tier) for e in results.unfinished if e.status == "aborted")
    for game in results.games:
        standings = {standing.row: standing for standing in (*game.standings, *game.anchors)}
        for table in game.tiers:
            for entry in (*table.entries, *table.anchors):
                if not is_named(entry.row, results.filters):
                    continue
                figures = {
                    _field(figure.column): figure
                    for figure in (*entry.figures.values(), *standings[entry.row].figures.values())
                    if not figure.column.tiers or table.name in figure.column.tiers
                }
                yield SummaryLine(entry, aborted[entry.row, table.name], figures)


def is_named(row: Row, filters: Filters) -> bool:
    """Return whether a row was asked for. Anchors come with any results, but not in an export."""
    return row.model in (filters.models or [row.model]) and row.condition in (
        filters.conditions or [row.condition]
    )


def _field(column: Column) -> str:
    return f"column_{column.name}" if column.name in _SUMMARY else column.name


def _row_fields(row: Row) -> dict[str, Any]:
    return {
        "game": row.game,
        "model": row.model,
        "condition": row.condition,
        "row": row.shown_key,
        "kind": row.kind,
        "notes": "; ".join(row.details) or None,
    }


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
    private = [key for key, row in load_rows(connection).items() if row.salt]
    is_withheld = EPISODES.c.row_key.in_(private) & EPISODES.c.problem.is_not(None)
    for named, metrics, found in _cases(
        connection,
        chosen,
        case((is_withheld, _WITHHELD), else_=EPISODES.c.problem).label("problem"),
        func.json_array_length(EPISODES.c.turns).label("turns"),
        *(over_calls(name, total) for name, total in totals.items()),
    ):
        yield {
            **named,
            **{names[name]: value for name, value in metrics.items()},
            **{name: found[name] for name in (*totals, "problem")},
            "turns": None if found["status"] == "running" else found["turns"],
        }


def _cases(
    connection: Connection, chosen: Where, *columns: ColumnElement[Any]
) -> Iterator[tuple[dict[str, Any], Metrics, RowMapping]]:
    """Yield, for each chosen episode in order, the fields that name it, its metrics and more."""
    rows = load_rows(connection)
    levels, corrections = load_levels(connection, rows), Corrections(connection, rows)
    tiers = sorted(connection.scalars(select(LEVELS.c.tier).distinct()), key=natural)
    by_name = sorted(rows, key=lambda key: rows[key].name_order)
    if not (tiers and by_name):
        return
    query = (
        select(
            EPISODES.c.key.label("episode"),
            *EPISODES.c["row_key", "level_key", "repeat", "outcome", "status", "metrics"],
            LEVELS.c.tier,
            *columns,
        )
        .select_from(EPISODES.join(LEVELS).join(ROWS))
        .where(chosen)
        .order_by(ROWS.c.game, _position(LEVELS.c.tier, tiers), _position(ROWS.c.key, by_name))
        .order_by(*LEVELS.c["position", "key"], EPISODES.c.repeat)
    )
    for found in connection.execute(query.execution_options(yield_per=_BATCH)).mappings():
        row = rows[found["row_key"]]
        level = levels[row.salt, found["level_key"]]
        outcome, metrics = corrections.apply(row, found["outcome"], found["metrics"])
        named = {
            **_row_fields(row),
            **{name: found[name] for name in ("tier", "repeat", "episode")},
            "outcome": outcome or found["status"],
            "level": level.name,
            "level_key": level.key,
        }
        yield named, metrics, found


def _position(column: ColumnElement[str], in_order: Sequence[str]) -> ColumnElement[int]:
    return case({value: index for index, value in enumerate(in_order)}, value=column)


def _every(connection: Connection, column: ColumnElement[Any]) -> Iterable[Any]:
    return connection.scalars(select(column).execution_options(yield_per=_BATCH))


def _metric_types(stored: Iterable[Metrics]) -> dict[str, type]:
    """Return the narrowest type that holds all the values of each metric, in order of name."""
    seen: set[tuple[str, type]] = set()
    for metrics in stored:
        seen.update(zip(metrics, map(_type_of, metrics.values()), strict=True))
    kinds: dict[str, set[type]] = {name: set() for name in sorted({name for name, _ in seen})}
    for name, kind in seen:
        kinds[name] |= {kind} - {type(None)}
    return {name: _holding(own) for name, own in kinds.items()}


def _holding(kinds: set[type]) -> type:
    if len(kinds) == 1:
        return kinds.pop()
    return float if kinds <= {bool, int, float} else object


def _type_of(value: object) -> type:
    return float if type(value) is int and abs(value) > _LARGEST_INT else type(value)


def _metric_fields(metrics: Iterable[str], fixed: Fields, shared: Sequence[str]) -> dict[str, str]:
    """Map each metric to its field: with a prefix if a fixed field, not `shared`, has its name."""
    return {n: f"metric_{n}" if n in fixed and n not in shared else n for n in metrics}


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
