"""Narrows the results to some models, conditions, games, tiers or runs.

`Filters` is the one way to do so. Records are chosen in SQL, by `episode_filter`. Tables are made
from all of a game's results and then narrowed by `Filters.keeps`, so that no figure changes.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from puzzlebench.api import UserError
from puzzlebench.results.records import SHORT_KEY, Row
from puzzlebench.store.schema import CALLS, EPISODES, LEVELS, ROWS, RUNS
from puzzlebench.study.text import natural, plain

LAST_RUN = "last"
_SHORTEST_RUN_PREFIX = 4
_MOST_CHOICES = 20

# Pairs of a row's key and a tier, such as those that one run selected.
Selection = Collection[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Which results to show. An episode must match one value of every field that is not empty."""

    models: Sequence[str] = ()
    conditions: Sequence[str] = ()
    games: Sequence[str] = ()
    tiers: Sequence[str] = ()
    runs: Sequence[str] = ()  # the start of a run's key, or "last"
    selection: Selection | None = None
    hidden: bool = False  # also show the rows that `puzzlebench hide` has hidden
    rank_mocks: bool = False  # rank mock rows even beside real models

    @property
    def description(self) -> str:
        """Such as "model qwen or gemma; tier micro". Empty if nothing is filtered."""
        named = {
            "model": self.models,
            "condition": self.conditions,
            "game": self.games,
            "tier": self.tiers,
            "run": self.runs,
        }
        return "; ".join(f"{noun} {' or '.join(names)}" for noun, names in named.items() if names)

    def keeps(self, row: Row, tier: str | None = None) -> bool:
        """Return whether a row matches, on the tier if one is given. Runs are not looked at."""
        wanted = (self.models, self.conditions, self.games, self.tiers if tier else ())
        own = (row.model, row.condition, row.game, tier)
        matches = (not names or name in names for names, name in zip(wanted, own, strict=True))
        if self._selected is not None and (row.key, tier) not in self._selected:
            return False
        return all(matches) and (self.hidden or not row.hidden)

    @cached_property
    def _selected(self) -> set[tuple[str, str | None]] | None:
        """The selection, and each of its rows with no tier."""
        if self.selection is None:
            return None
        return {*self.selection, *((key, None) for key, _ in self.selection)}


NO_FILTERS = Filters()


def episode_filter(connection: sa.Connection, filters: Filters) -> sa.ColumnElement[bool]:
    """Return a WHERE clause on the episodes table that keeps the matching episodes.

    Raises UserError if a name is unknown, or if the filters together match nothing.
    """
    _check_names(connection, filters)
    rows = [
        column.in_(names)
        for column, names in (
            (ROWS.c.model, filters.models),
            (ROWS.c.condition, filters.conditions),
        )
        if names
    ]
    clause = _in_scope(filters, *rows)
    if filters.selection is not None:
        clause &= _selected(filters.selection)
    if filters.runs:
        clause &= played_in(run_keys(connection, filters.runs))
    if filters.description and not connection.scalar(sa.select(sa.exists().where(clause))):
        hidden = sa.exists().where(ROWS.c.hidden, *rows)
        hint = not filters.hidden and connection.scalar(sa.select(hidden))
        raise UserError(
            plain(f"no results match {filters.description}; ")
            + ("a hidden row is left out until you unhide it" if hint else "leave out a filter")
        )
    return clause


def run_keys(connection: sa.Connection, names: Iterable[str]) -> list[str]:
    """Return the key of each named run. "last" is the latest run that played anything."""
    played = RUNS.c.key.in_(sa.select(EPISODES.c.run_key).union(sa.select(CALLS.c.run_key)))
    query = sa.select(RUNS.c.key).where(played).order_by(RUNS.c.started.desc())
    keys = list(connection.scalars(query))
    return [_run_key(name, keys) for name in names]


def _run_key(name: str, newest_first: Sequence[str]) -> str:
    if name == LAST_RUN and newest_first:
        return newest_first[0]
    found = [key for key in newest_first if key.startswith(name.lower())]
    if name in found:
        return name
    if len(found) != 1 or len(name) < _SHORTEST_RUN_PREFIX:
        raise _unknown("run", name, [LAST_RUN, *(key[:SHORT_KEY] for key in newest_first)])
    return found[0]


def _in_scope(filters: Filters, *on_rows: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    # Never correlated, since the caller's query may join the same tables.
    rows = sa.select(ROWS.c.key).where(*on_rows).correlate(None)
    if filters.games:
        rows = rows.where(ROWS.c.game.in_(filters.games))
    if not filters.hidden:
        rows = rows.where(~ROWS.c.hidden)
    clause: sa.ColumnElement[bool] = EPISODES.c.row_key.in_(rows)
    if filters.tiers:
        levels = sa.select(LEVELS.c.key).where(LEVELS.c.tier.in_(filters.tiers)).correlate(None)
        clause &= EPISODES.c.level_key.in_(levels)
    return clause


def _selected(pairs: Selection) -> sa.ColumnElement[bool]:
    def on(tier: str) -> sa.ColumnElement[bool]:
        levels = sa.select(LEVELS.c.key).where(LEVELS.c.tier == tier).correlate(None)
        rows = [row for row, its_tier in pairs if its_tier == tier]
        return EPISODES.c.row_key.in_(rows) & EPISODES.c.level_key.in_(levels)

    return sa.or_(sa.false(), *map(on, {tier for _, tier in pairs}))


def played_in(runs: Sequence[str]) -> sa.ColumnElement[bool]:
    """Keep the episodes of some runs. One that a run began and another resumed is in both."""
    called = sa.select(CALLS.c.episode_key).where(CALLS.c.run_key.in_(runs)).correlate(None)
    return EPISODES.c.run_key.in_(runs) | EPISODES.c.key.in_(called)


def _check_names(connection: sa.Connection, filters: Filters) -> None:
    for column, names in (
        (ROWS.c.model, filters.models),
        (ROWS.c.condition, filters.conditions),
        (ROWS.c.game, filters.games),
        (LEVELS.c.tier, filters.tiers),
    ):
        known = (
            sorted(connection.scalars(sa.select(column).distinct()), key=natural) if names else []
        )
        for name in names:
            if name not in known:
                raise _unknown(column.name, name, known)


def _unknown(noun: str, name: str, known: Sequence[str]) -> UserError:
    choices = ", ".join(known[:_MOST_CHOICES]) + (", ..." if len(known) > _MOST_CHOICES else "")
    remedy = f"choose from: {choices}" if known else "run a benchmark first"
    return UserError(plain(f'no results for the {noun} "{name}"; {remedy}'))
