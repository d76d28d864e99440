"""Writes the files that the replay page loads on demand: packs of episodes, and their index."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from puzzlebench.api import Game
from puzzlebench.report import links
from puzzlebench.report.episodes import CallsByTurn, EpisodeReader
from puzzlebench.report.folder import Folder, as_json, digest, source_digest, stamp
from puzzlebench.results import GameResults, Results, StoredEpisode
from puzzlebench.results.figures import in_words, number
from puzzlebench.results.privacy import Disclosure
from puzzlebench.results.records import grouped
from puzzlebench.study.text import with_progress

# replay.js has the same number.
INDEX_FILES = 1024
# A pack holds about this many characters, or more if there would be too many packs.
PACK_SIZE = 150_000
MOST_PACKS = 3_000

Pack = Sequence[StoredEpisode]


def write_replays(
    connection: Connection,
    games: Mapping[str, Game[Any]],
    results: Results,
    disclosure: Disclosure,
    folder: Folder,
) -> None:
    episodes = [episode for episode in _replayable(results) if disclosure.shows(episode.row)]
    drawings = {name: _drawing(game) for name, game in games.items()}
    named = {
        f"episode-{stamp(drawings.get(pack[0].row.game), [*map(_state, pack)])}": pack
        for pack in packs(episodes)
    }
    missing = {stem: pack for stem, pack in named.items() if not folder.reuse(f"{stem}.js")}
    _write_packs(EpisodeReader(connection, games), missing, folder)
    files = {episode: f"{stem}.js" for stem, pack in named.items() for episode in pack}
    _write_index(results, episodes, files, folder)


def _write_packs(reader: EpisodeReader, named: Mapping[str, Pack], folder: Folder) -> None:
    """Write these packs of episodes.

    Episodes are drawn level by level, so that a game can reuse what it worked out for one.

    They wait on disk for the rest of their pack, so that memory does not grow with the report.
    """

    def write_part(prefix: str, turn: int, calls: CallsByTurn) -> str:
        folder.write_data(f"{prefix}-{turn}.js", as_json(calls))
        return f"{prefix}-{turn}.js"

    prefixes = {e: f"{stem}-{i}" for stem, pack in named.items() for i, e in enumerate(pack)}
    spans: dict[StoredEpisode, tuple[int, int]] = {}
    with folder.scratch_file() as waiting:
        by_level = sorted(prefixes, key=lambda episode: episode.level.key)
        for episode in with_progress(by_level, len(by_level), "replays"):
            data = reader.data(episode, partial(write_part, prefixes[episode]))
            spans[episode] = waiting.tell(), waiting.write(as_json(data).encode())
        for stem, pack in named.items():
            members = []
            for episode in pack:
                start, size = spans[episode]
                waiting.seek(start)
                members.append(f'"{digest(episode.key)}":{waiting.read(size).decode()}')
            folder.write_data(f"{stem}.js", "{" + ",".join(members) + "}")


def _write_index(
    results: Results,
    episodes: Sequence[StoredEpisode],
    files: Mapping[StoredEpisode, str],
    folder: Folder,
) -> None:
    """List each level's episodes, in the index file that its id chooses."""
    games = {game.name: game for game in results.games}
    by_level = {digest(key): own for key, own in grouped(episodes, lambda e: e.level.key).items()}
    for shard, ids in grouped(by_level, lambda id_: int(id_[:3], 16) % INDEX_FILES).items():
        levels = {i: _level(by_level[i], games.get(by_level[i][0].row.game), files) for i in ids}
        folder.write_data(f"levels-{shard}.js", as_json(levels))


def _level(
    episodes: Sequence[StoredEpisode], game: GameResults | None, files: Mapping[StoredEpisode, str]
) -> dict[str, Any]:
    level, name = episodes[0].level, episodes[0].row.game
    has_page = game and any(tier.name == level.tier for tier in game.tiers)
    return {
        "name": level.name,
        "title": level.title,
        "crumbs": [
            (name, game and links.game_page(name)),
            (level.tier, has_page and links.tier_page(name, level.tier)),
        ],
        "episodes": [_entry(e, game.win if game else None) | {"file": files[e]} for e in episodes],
    }


def _entry(episode: StoredEpisode, win: str | None) -> dict[str, Any]:
    repeat = f", repeat {episode.repeat}" if episode.repeat > 1 else ""
    return {
        "id": digest(episode.key),
        "label": episode.row.label + repeat,
        "outcome": in_words(episode.outcome or episode.status),
        "won": episode.is_done and episode.outcome == win,
        "mock": episode.row.is_mock,
    }


def _state(episode: StoredEpisode) -> tuple[object, ...]:
    return episode.key, episode.status, episode.updated


def _drawing(game: Game[Any]) -> tuple[int, str]:
    """Return what a game's pictures depend on. A class in a `conftest.py` has no module to ask."""
    code = getattr(inspect.unwrap(game.play), "__code__", None)
    return game.version, source_digest(Path(code.co_filename)) if code else ""


def _replayable(results: Results) -> Iterator[StoredEpisode]:
    """Yield episodes in the order of their tables. Aborted ones come last."""
    for game in results.games:
        for tier in game.tiers:
            for entry in (*tier.entries, *tier.anchors):
                yield from entry.episodes
    yield from (episode for episode in results.unfinished if episode.status == "aborted")


def packs(episodes: Iterable[StoredEpisode]) -> list[Pack]:
    """Cut each row's episodes, oldest first, into packs, as hosts limit a site's files.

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
    """Estimate from the metrics, since a rebuild must not read every transcript."""
    turns, tokens = (number(episode, metric) or 0 for metric in ("turns", "output_tokens"))
    return 3_000 + 2_500 * turns + 4 * tokens
