"""Finds the rows that a user means by a name."""

from collections.abc import Iterable, Sequence

from puzzlebench.api import UserError
from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import Row

SHORTEST_PREFIX = 4
_MOST_CHOICES = 30


def matching(name: str, rows: Iterable[Row]) -> list[Row]:
    """The rows with this model, `model/condition` or label; or else with this start of a key."""
    rows = list(rows)
    named = [row for row in rows if name in (row.model, row.name, row.label)]
    if named or len(name) < SHORTEST_PREFIX:
        return named
    return [row for row in rows if row.key.startswith(name.lower())]


def find_rows(name: str, rows: Sequence[Row], *, every: bool) -> list[Row]:
    """The name's row in each game. It may fit several rows of one game only if `every`."""
    found = matching(name, rows)
    if not found:
        raise UserError(f'no row is named "{name}"; choose from: {names_of(rows)}')
    for game, same_game in grouped(found, lambda row: row.game).items():
        if len(same_game) > 1 and not every:
            raise UserError(
                f'"{name}" fits {len(same_game)} rows of {game}. Give --all, or name one '
                f"{ways_to_name(same_game)}."
            )
    return found


def names_of(rows: Iterable[Row]) -> str:
    names = sorted({row.name for row in rows})
    return ", ".join([*names[:_MOST_CHOICES], *["..."] * (len(names) > _MOST_CHOICES)]) or "none"


def ways_to_name(rows: Sequence[Row]) -> str:
    """Completes "Name one ...", for rows that one name fits."""
    by_name = "by model/condition or " if len({row.name for row in rows}) > 1 else ""
    return f"{by_name}by its key: " + "; ".join(f"{row.short_key} is {row.label}" for row in rows)
