"""Describes a study so that a reader can repeat it. docs/results.md lists the fields."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from puzzlebench.results.filters import NO_FILTERS, Filters, episode_filter
from puzzlebench.results.load import load_levels, load_rows
from puzzlebench.results.privacy import Disclosure, Levels
from puzzlebench.results.records import Row, grouped
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, RUNS
from puzzlebench.study.canonical import digest

FORMAT = 1


Json = dict[str, Any]


def manifest(
    connection: sa.Connection,
    filters: Filters = NO_FILTERS,
    public: bool = False,
    private_levels: bool = False,
) -> Json:
    """Describe the finished episodes that match the filters. It never names a private set.

    A row that is not disclosed has hashes in place of its prompt and of any other free text.
    """
    disclosure = Disclosure(public, private_levels)
    chosen = episode_filter(connection, filters) & (EPISODES.c.status == "done")
    rows = load_rows(connection, disclosure)
    shown = load_levels(connection, rows)
    served = _served_models(connection, chosen)
    level_lists: dict[tuple[Any, ...], int] = {}
    described: list[Json] = [
        _row(rows[key], disclosure.shows(rows[key]))
        | {
            "served_models": served.get(key, []),
            "tiers": _tiers(levels, shown, rows[key].salt, level_lists),
        }
        for key, levels in grouped(_levels(connection, chosen), lambda one: one.row_key).items()
    ]
    described.sort(key=lambda row: (row["game"], row["label"]))
    return {
        "manifest_format": FORMAT,
        "runs": _runs(connection, chosen, {row["model"] for row in described}),
        "rows": described,
        "level_lists": [
            [{"name": level.name, "hash": level.key} for level in levels] for levels in level_lists
        ],
    }


def _row(row: Row, is_shown: bool) -> Json:
    prompt = {"name": row.prompt.get("name"), "hash": digest(row.prompt)}
    return {
        "row": row.shown_key,
        "label": row.label,
        "game": row.game,
        "game_version": row.game_version,
        "rules": dict(row.rules),
        "model": row.model,
        "condition": row.condition,
        "kind": row.kind,
        "provider": row.provider,
        "model_id": row.model_id,
        "weights": row.weights,
        "settings": dict(row.settings),
        "notes": list(row.notes),
        "options": dict(row.options),
        "prompt": None if row.is_anchor else {**prompt, **row.prompt} if is_shown else prompt,
    }


def _levels(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> Sequence[Any]:
    """List each level of each row, with the number of its episodes."""
    columns = (EPISODES.c.row_key, *LEVELS.c["tier", "position", "key"])
    query = sa.select(*columns, sa.func.count().label("episodes")).join_from(EPISODES, LEVELS)
    return connection.execute(query.where(chosen).group_by(*columns).order_by(*columns)).all()


def _tiers(
    levels: Sequence[Any], shown: Levels, salt: str, level_lists: dict[tuple[Any, ...], int]
) -> Json:
    """Describe the tiers that a row played.

    Rows mostly play the same levels, so each list of them is written once and numbered.
    """
    return {
        tier: {
            "levels": len(played),
            "repeats": max(level.episodes for level in played),
            "episodes": sum(level.episodes for level in played),
            "level_list": level_lists.setdefault(
                tuple(shown[salt, level.key] for level in played), len(level_lists)
            ),
        }
        for tier, played in grouped(levels, lambda level: level.tier).items()
    }


def _served_models(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> dict[str, Any]:
    columns = (EPISODES.c.row_key, CALLS.c.served_model, CALLS.c.fingerprint)
    named = CALLS.c.served_model.is_not(None) | CALLS.c.fingerprint.is_not(None)
    query = (
        sa.select(*columns, sa.func.count())
        .join_from(CALLS, EPISODES)
        .where(chosen, named, CALLS.c.failure.is_(None))
        .group_by(*columns)
        .order_by(sa.func.min(CALLS.c.started), *columns)
    )
    served: dict[str, list[Json]] = {}
    for key, model, fingerprint, calls in connection.execute(query):
        served.setdefault(key, []).append({"id": model, "fingerprint": fingerprint, "calls": calls})
    return served


def _runs(
    connection: sa.Connection, chosen: sa.ColumnElement[bool], models: set[str]
) -> list[Json]:
    called = sa.select(CALLS.c.run_key).join_from(CALLS, EPISODES).where(chosen)
    played = sa.select(EPISODES.c.run_key).where(chosen).union(called)
    query = sa.select(*RUNS.c["key", "started", "versions"]).where(RUNS.c.key.in_(played))
    runs = []
    for key, started, versions in connection.execute(query.order_by(RUNS.c.started, RUNS.c.key)):
        # The run may also have played models that are hidden or filtered out.
        servers = {name: one for name, one in versions.get("models", {}).items() if name in models}
        when = datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds")
        runs.append({"run": key, "started": when, "versions": {**versions, "models": servers}})
    return runs
