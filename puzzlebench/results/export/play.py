"""Episodes, turns and calls as flat records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, bindparam, func, select

from puzzlebench.results.export.sheets import Sheet, row_fields
from puzzlebench.results.load import load_rows
from puzzlebench.store import schema

_EPISODES = schema.table(schema.EpisodeRecord)
_LEVELS = schema.table(schema.LevelRecord)
_ROWS = schema.table(schema.RowRecord)
_CALLS = schema.table(schema.CallRecord)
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


def episode_sheet(connection: Connection) -> Sheet:
    names = _metric_fields(_every(connection, _EPISODES.c.metrics), _EPISODE, ("turns", "cost"))
    return Sheet(_fields(_EPISODE, names), _episode_records(connection, names))


def turn_sheet(connection: Connection) -> Sheet:
    metrics = (turn["metrics"] for turns in _every(connection, _EPISODES.c.turns) for turn in turns)
    names = _metric_fields(metrics, _TURN, ("played",))
    records = (
        {
            **case,
            "turn": number,
            "played": turn["answer"],
            "fallback": turn["fallback"],
            "answer": turn["answer"],
            **{names[name]: value for name, value in turn["metrics"].items()},
        }
        for case, found in _cases(connection, _EPISODES.c.turns)
        for number, turn in enumerate(found["turns"], 1)
    )
    return Sheet(_fields(_TURN, names), records)


def call_sheet(connection: Connection) -> Sheet:
    # A query for each episode, since one sorted query would copy every transcript first.
    calls = (
        select(_CALLS.c.run_key.label("run"), *_CALLS.c[_CALL_FIELDS])
        .where(_CALLS.c.episode_key == bindparam("episode"))
        .order_by(_CALLS.c.turn, _CALLS.c.attempt, _CALLS.c.started)
    )
    records = (
        {**case, **call._asdict()}
        for case, _ in _cases(connection)
        for call in connection.execute(calls, {"episode": case["episode"]})
    )
    return Sheet((*_CASE, *_IDENTITY, "run", *_CALL_FIELDS), records)


def _episode_records(connection: Connection, names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    def over_calls(name: str, total: ColumnElement[Any]) -> ColumnElement[Any]:
        own = _CALLS.c.episode_key == _EPISODES.c.key
        return select(total).where(own).scalar_subquery().label(name)

    totals = {
        "cost": func.sum(_CALLS.c.cost),
        "failed_calls": func.count(_CALLS.c.failure),
        "unpriced_calls": func.count() - func.count(_CALLS.c.cost),
    }
    for case, found in _cases(
        connection,
        *_EPISODES.c["status", "metrics", "problem"],
        func.json_array_length(_EPISODES.c.turns).label("turns"),
        *(over_calls(name, total) for name, total in totals.items()),
    ):
        yield {
            **case,
            **{names[name]: value for name, value in found["metrics"].items()},
            **{name: found[name] for name in (*totals, "problem")},
            "turns": None if found["status"] == "running" else found["turns"],
        }


def _cases(
    connection: Connection, *columns: ColumnElement[Any]
) -> Iterator[tuple[dict[str, Any], RowMapping]]:
    """For each episode in order: the fields that name it, and the columns asked for."""
    rows = load_rows(connection)
    query = (
        select(
            _EPISODES.c.key.label("episode"),
            *_EPISODES.c["row_key", "level_key", "repeat"],
            _LEVELS.c.tier,
            _LEVELS.c.name.label("level"),
            func.coalesce(_EPISODES.c.outcome, _EPISODES.c.status).label("outcome"),
            *columns,
        )
        .select_from(_EPISODES.join(_LEVELS).join(_ROWS))
        .order_by(_ROWS.c.game, _LEVELS.c.tier, *_ROWS.c["model", "condition", "created", "key"])
        .order_by(*_LEVELS.c["position", "key"], _EPISODES.c.repeat)
    )
    own = ("tier", "level", "repeat", "outcome", "level_key", "episode")
    for found in connection.execute(query.execution_options(yield_per=_BATCH)).mappings():
        yield {**row_fields(rows[found["row_key"]]), **{name: found[name] for name in own}}, found


def _every(connection: Connection, column: ColumnElement[Any]) -> Iterable[Any]:
    return connection.scalars(select(column).execution_options(yield_per=_BATCH))


def _metric_fields(
    metrics: Iterable[Mapping[str, Any]], fixed: Sequence[str], shared: Sequence[str]
) -> dict[str, str]:
    """Each metric's field. One named like a fixed field, but for the `shared`, gets a prefix."""
    names = sorted({name for found in metrics for name in found})
    return {n: f"metric_{n}" if n in fixed and n not in shared else n for n in names}


def _fields(fixed: Sequence[str], names: Mapping[str, str]) -> Sequence[str]:
    return list(dict.fromkeys([*fixed, *names.values()]))
