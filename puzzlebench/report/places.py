"""The numbers by which a page's tables and charts refer to rows."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from string import ascii_lowercase

from puzzlebench.results import Entry, GameResults, Standing, TierTable
from puzzlebench.results.records import grouped


def tier_places(game: GameResults, table: TierTable) -> list[str]:
    """Numbers the entries from 1. Mocks that are not ranked are numbered apart: m1, m2."""

    def main_figure(entry: Entry) -> object:
        return entry.figures[table.rank.name].sort_key if table.rank else entry

    places: list[str] = []
    for is_apart, entries in groupby(
        table.entries, lambda e: e.row.is_mock and not game.rank_mocks
    ):
        rank = 1
        for equals in grouped(entries, main_figure).values():
            places += _lettered(f"m{rank}" if is_apart else str(rank), len(equals))
            rank += len(equals)
    return places


def leaderboard_places(standings: Sequence[Standing]) -> list[str]:
    places = []
    for rank, equals in grouped(standings, lambda standing: standing.rank).items():
        places += _lettered(str(rank), len(equals)) if rank else [""] * len(equals)
    return places


def _lettered(rank: str, rows: int) -> list[str]:
    """Rows of equal rank get a letter each, so that they can be referred to: 1, 2a, 2b, 4."""
    letters = (divmod(index, len(ascii_lowercase)) for index in range(rows))
    return [rank + ascii_lowercase[at] * (laps + 1) for laps, at in letters] if rows > 1 else [rank]


def spans(places: Mapping[int, str]) -> str:
    """Lists places by their index in the table, with runs shortened: "1-4, 7"."""
    parts = []
    for _, run in groupby(enumerate(sorted(places)), lambda pair: pair[1] - pair[0]):
        names = [places[index] for _, index in run]
        parts += [f"{names[0]}\N{EN DASH}{names[-1]}"] if len(names) > 2 else names
    return ", ".join(parts)
