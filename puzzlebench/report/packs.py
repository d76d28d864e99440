"""Shares the episodes out among files, since static hosts limit the number of a site's files."""

from collections.abc import Iterable, Iterator, Sequence

from puzzlebench.results import StoredEpisode
from puzzlebench.results.figures import number
from puzzlebench.results.records import grouped

# A pack holds about this many characters, or more if there would be too many packs.
PACK_SIZE = 150_000
MOST_PACKS = 3_000

Pack = Sequence[StoredEpisode]


def packs(episodes: Iterable[StoredEpisode]) -> list[Pack]:
    """Cuts each row's episodes, oldest first, into packs.

    A new episode thus changes only the last pack of its own row, and a rebuild keeps the rest.
    """
    oldest_first = sorted(episodes, key=lambda episode: (episode.updated, episode.key))
    rows = [
        [(episode, _likely_size(episode)) for episode in own]
        for own in grouped(oldest_first, lambda episode: episode.row).values()
    ]
    limit = float(PACK_SIZE)
    while True:
        found = [pack for row in rows for pack in _cut(row, limit)]
        if len(found) <= max(MOST_PACKS, 2 * len(rows)):
            return found
        limit *= 1.5


def _cut(sized: Sequence[tuple[StoredEpisode, float]], limit: float) -> Iterator[Pack]:
    pack: list[StoredEpisode] = []
    total = 0.0
    for episode, size in sized:
        if pack and total + size > limit:
            yield pack
            pack, total = [], 0
        pack.append(episode)
        total += size
    yield pack


def _likely_size(episode: StoredEpisode) -> float:
    """An estimate from the metrics, since a rebuild must not read every transcript."""
    turns, tokens = (number(episode, metric) or 0 for metric in ("turns", "output_tokens"))
    return 3_000 + 2_500 * turns + 4 * tokens
