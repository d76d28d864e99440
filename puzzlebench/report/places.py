"""The numbers by which a page's tables and charts refer to rows."""

from collections.abc import Mapping, Sequence
from itertools import count, groupby
from string import ascii_lowercase

from puzzlebench.results import GameResults, Standing, TierTable
from puzzlebench.results.grouping import grouped


def tier_places(game: GameResults, table: TierTable) -> list[str]:
    """Numbers the entries from 1. Mocks that are not ranked are numbered apart: m1, m2."""
    ranked, mocks = count(1), count(1)
    return [
        f"m{next(mocks)}" if entry.row.is_mock and not game.rank_mocks else str(next(ranked))
        for entry in table.entries
    ]


def leaderboard_places(standings: Sequence[Standing]) -> list[str]:
    """Rows of equal rank get a letter each, so that they can be referred to: 1, 2a, 2b, 4."""
    places = []
    for rank, equals in grouped(standings, lambda standing: standing.rank).items():
        for index in range(len(equals)):
            laps, letter = divmod(index, len(ascii_lowercase))
            suffix = ascii_lowercase[letter] * (laps + 1) if len(equals) > 1 else ""
            places.append(f"{rank}{suffix}" if rank else "")
    return places


def spans(places: Mapping[int, str]) -> str:
    """Lists places by their index in the table, with runs shortened: "1-4, 7"."""
    parts = []
    for _, run in groupby(enumerate(sorted(places)), lambda pair: pair[1] - pair[0]):
        names = [places[index] for _, index in run]
        parts += [f"{names[0]}\N{EN DASH}{names[-1]}"] if len(names) > 2 else names
    return ", ".join(parts)
