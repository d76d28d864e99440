"""The HTML report. Every figure comes from `puzzlebench.results`; plugins only supply pictures."""

import json
from dataclasses import replace
from pathlib import Path

from puzzlebench.api import DistanceGame, UserError
from puzzlebench.report import links
from puzzlebench.report.folder import open_folder
from puzzlebench.report.pages import write_pages
from puzzlebench.report.replays import write_replays
from puzzlebench.results import GameResults, load_results
from puzzlebench.results.diagnosis import declared_by, diagnoses
from puzzlebench.results.filters import NO_FILTERS, Filters, episode_filter
from puzzlebench.results.manifest import manifest
from puzzlebench.results.privacy import Disclosure
from puzzlebench.store.database import Database
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.plugins import Registry

__all__ = ["build_report"]


def build_report(
    database: Database,
    registry: Registry,
    folder: Path,
    *,
    filters: Filters = NO_FILTERS,
    public: bool = False,
    private_levels: bool = False,
    heading: ReportKeys | None = None,
) -> Path:
    """Bring the report in `folder` up to date, and return the path of its front page.

    A `public` report has the figures and charts, but nothing of a level, a prompt or a reply. Nor
    has any other report for the rows of a private set, unless `private_levels` asks for them.
    """
    if public and private_levels:
        raise UserError("--public leaves out every level, so it cannot go with --private-levels")
    disclosure = Disclosure(public, private_levels)
    with database.read() as connection:
        episode_filter(connection, filters)  # a filter that matches nothing must create no folder
    # The snapshot is taken once the folder is ours, so the last build has the latest results.
    with open_folder(folder) as out:
        with database.read() as connection:
            results = load_results(connection, filters=filters, disclosure=disclosure)
            described = manifest(connection, filters, public, private_levels)
            write_replays(connection, registry.games, results, disclosure, out)
        out.write(links.MANIFEST, json.dumps(described, indent=1) + "\n")
        for name in links.ASSETS:
            out.write(name, links.asset(name))
        games = [_with_tier_descriptions(game, registry) for game in results.games]
        results = replace(results, games=games)
        causes = {d.planning_game: d.cause_of_loss for d in declared_by(registry.games).values()}
        causes |= {
            name: game.cause_of_loss
            for name, game in registry.games.items()
            if isinstance(game, DistanceGame)
        }
        diagnosed = diagnoses(games, registry.games)
        write_pages(results, diagnosed, causes, out, disclosure, heading or ReportKeys())
    return out.index


def _with_tier_descriptions(game: GameResults, registry: Registry) -> GameResults:
    """Add the installed game's descriptions, since a database of format 0001 has none."""
    installed = registry.games[game.name].tier_descriptions if game.name in registry.games else {}
    return replace(game, tier_descriptions={**installed, **game.tier_descriptions})
