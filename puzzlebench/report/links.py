"""The addresses of pages, relative to `report-files/`. They stay the same from build to build."""

from puzzlebench.report.folder import digest
from puzzlebench.results import StoredEpisode, StoredLevel

REPLAY_PAGE = "replay.html"


def game_page(game: str) -> str:
    return f"game-{digest(game)}.html"


def tier_page(game: str, tier: str) -> str:
    return f"tier-{digest(game, tier)}.html"


def level_link(level: StoredLevel) -> str:
    """Opens the level's best four rows side by side."""
    return f"{REPLAY_PAGE}#level={digest(level.key)}"


def episode_link(episode: StoredEpisode) -> str:
    return f"{level_link(episode.level)}&show={digest(episode.key)}"
