"""The steps of a replay: the game's own pictures, or else one step of text a turn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from puzzlebench.api import Episode, EpisodeText, Frame, Game, Picture, WritesEpisodes
from puzzlebench.play.replay import replay
from puzzlebench.store.schema import LevelRecord, RowRecord

Turns = list[dict[str, Any]]


def steps(
    game: Game[Any] | None, level: LevelRecord, row: RowRecord, turns: Turns
) -> dict[str, Any]:
    """Returns `frames`, the `looks` that they share, a `note` if the pictures are missing, and
    the game's `episode_text` if it writes one."""
    if game is None:
        return _as_text(turns, "the game is not installed")
    if game.version != row.game_version:
        versions = f"version {row.game_version} of the game, and {game.version} is installed"
        return _as_text(turns, f"it was played with {versions}")
    try:
        episode = replay(game, level, row, turns)
        return (_as_pictures(game, episode) or _as_text(turns)) | _episode_text(game, episode)
    except Exception as error:  # a plugin's bug must not cost anyone their report
        return _as_text(turns, f"the game could not draw it ({type(error).__name__}: {error})")


def _episode_text(game: Game[Any], episode: Episode[Any]) -> dict[str, Any]:
    written = None
    with suppress(TypeError):  # an older game may use this name for something else
        written = game.episode_text(episode.end) if isinstance(game, WritesEpisodes) else None
    return {"episode_text": asdict(written)} if isinstance(written, EpisodeText) else {}


def _as_text(turns: Turns, reason: str = "") -> dict[str, Any]:
    return {
        "frames": [{"turn": number} for number in range(1, max(len(turns), 1) + 1)],
        "looks": [],
        "note": reason and f"Shown as text: {reason}.",
    }


def _as_pictures(game: Game[Any], episode: Episode[Any]) -> dict[str, Any] | None:
    frames: list[dict[str, Any]] = []
    looks: list[Picture] = []
    for turn, frame in _frames(game, episode):
        if not looks or _look(frame.picture) != _look(looks[-1]):
            looks.append(frame.picture)
        frames.append(
            {
                "turn": turn,
                "rows": ["".join(row) for row in frame.picture.rows],
                "look": len(looks) - 1,
                "caption": frame.caption,
                "value": None if frame.value is None else float(frame.value),
                "mark": frame.mark,
            }
        )
    if not frames:
        return None
    return {
        "frames": frames,
        "looks": list(map(look_data, looks)),
        "value_label": game.frame_value,
    }


def _frames(game: Game[Any], episode: Episode[Any]) -> Iterator[tuple[int, Frame]]:
    """Each frame with its turn. A turn that the game does not draw repeats the last picture."""
    changes = [(0, episode.start, episode.start)]
    changes += [(turn.number, turn.before, turn.after) for turn in episode.turns]
    shown: Sequence[Frame] = []
    for number, before, after in changes:
        unchanged = [Frame(frame.picture, value=frame.value) for frame in shown[-1:]]
        shown = list(game.frames(before, after)) or unchanged
        yield from ((number, frame) for frame in shown)


def _look(picture: Picture) -> tuple[object, ...]:
    return picture.tiles, picture.row_labels, picture.column_labels, picture.ground


def look_data(picture: Picture) -> Mapping[str, Any]:
    """All of a picture but its rows, as `drawPicture` in picture.js takes it."""
    return {
        "ground": ["".join(row) for row in picture.ground],
        "tiles": {str(character): asdict(tile) for character, tile in picture.tiles.items()},
        "row_labels": [{"text": str(label.text), "met": label.met} for label in picture.row_labels],
        "column_labels": [
            {"text": str(label.text), "met": label.met} for label in picture.column_labels
        ],
    }
