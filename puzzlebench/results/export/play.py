"""Episodes, turns and calls as flat records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, bindparam, func, select

from puzzlebench.play.reading import FIRST_READER
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.results.export.sheets import Sheet, row_fields
from puzzlebench.results.filters import Filters, episode_filter, run_keys
from puzzlebench.results.load import load_rows
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS
from puzzlebench.study.identity import with_whole_messages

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
    own = ("tier", "level", "repeat", "outcome", "level_key", "episode")
    for found in connection.execute(query.execution_options(yield_per=_BATCH)).mappings():
        yield {**row_fields(rows[found["row_key"]]), **{name: found[name] for name in own}}, found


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
