"""The addresses of pages, relative to `report-files/`. They stay the same from build to build."""

from functools import cache
from pathlib import Path

from puzzlebench.report.folder import digest
from puzzlebench.results import StoredEpisode, StoredLevel

STATIC = Path(__file__).with_name("static")
REPLAY_PAGE = "replay.html"
DIAGNOSIS_PAGE = f"diagnosis-{digest()}.html"
MANIFEST = "manifest.json"


def game_page(game: str) -> str:
    return f"game-{digest(game)}.html"


def tier_page(game: str, tier: str) -> str:
    return f"tier-{digest(game, tier)}.html"


def level_link(level: StoredLevel) -> str:
    """Opens up to four of the level's episodes side by side."""
    return f"{REPLAY_PAGE}#level={digest(level.key)}"


def episode_link(episode: StoredEpisode) -> str:
    return f"{level_link(episode.level)}&show={digest(episode.key)}"


@cache
def static(name: str) -> str:
    """A script or a style sheet. The address changes with the file, to get past any cache."""
    return f"{name}?{digest((STATIC / name).read_bytes())[:8]}"
