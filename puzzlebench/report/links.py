"""The addresses of pages, relative to `report-files/`. They stay the same from build to build."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from puzzlebench.report.folder import digest
from puzzlebench.results import StoredEpisode

STATIC = Path(__file__).with_name("static")
REPLAY_PAGE = "replay.html"
DIAGNOSIS_PAGE = f"diagnosis-{digest()}.html"
MANIFEST = "manifest.json"
# The files that pages load, with their sources. Each further file delays a replay's opening.
ASSETS = {
    "icon.svg": ["icon.svg"],
    "report.css": ["report.css", "tables.css"],
    "replay.css": ["replay.css"],
    "tables.js": ["tables.js", "grid.js"],
    "replay.js": ["dom.js", "picture.js", "transcript.js", "panel.js", "replay.js"],
}


def game_page(game: str) -> str:
    return f"game-{digest(game)}.html"


def tier_page(game: str, tier: str) -> str:
    return f"tier-{digest(game, tier)}.html"


def replay(episodes: Sequence[StoredEpisode]) -> str:
    """Link to these episodes of one level, side by side."""
    shown = ",".join(digest(episode.key) for episode in episodes)
    return f"{REPLAY_PAGE}#level={digest(episodes[0].level.key)}&show={shown}"


@cache
def static(name: str) -> str:
    """Link to a script or a style sheet.

    The address changes with the file, to get past any cache.
    """
    return f"{name}?{digest(asset(name))[:8]}"


def asset(name: str) -> str:
    return "\n".join((STATIC / source).read_text(encoding="utf-8") for source in ASSETS[name])
