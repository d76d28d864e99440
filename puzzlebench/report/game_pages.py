"""Writes a game's page and its tiers' pages, unless those in the folder are still right.

The game's page ends in a seal: a digest of all that these pages are made from, and of their text.
So they are made again after any change to the results or the code, and after an interrupted build.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from markupsafe import Markup

from puzzlebench.report import links, plots
from puzzlebench.report.folder import stamp
from puzzlebench.report.outcomes import kind_tables, outcome_grid
from puzzlebench.report.rendering import CHART_FILE, Renderer
from puzzlebench.report.tables import compared_pairs, comparison_box, leaderboard, tier_figures
from puzzlebench.results import GameResults, TierTable
from puzzlebench.results.diagnosis import CauseOfLoss, what_lost
from puzzlebench.results.privacy import Disclosure
from puzzlebench.study.text import with_progress
from puzzlebench.tables.layout import tier_places

# Text from users and models is escaped, so it can hold neither.
_SEAL = "\n<!-- seal "
_AROUND_LEADERBOARD = "<!-- leaderboard -->"


@dataclass(frozen=True)
class GamePages:
    game: GameResults
    cause_of_loss: CauseOfLoss | None
    disclosure: Disclosure
    render: Renderer

    def update(self) -> Markup:
        """Bring the pages up to date, and return the leaderboard, which the front page repeats."""
        inputs = self._inputs()
        page = self._kept(inputs) or self._written(inputs)
        return Markup(page.split(_AROUND_LEADERBOARD)[1])

    def _inputs(self) -> str:
        """Write out all that the pages are made from."""
        game, cause = self.game, self.cause_of_loss
        causes = cause and [what_lost(e, cause) for e in game.episodes if e.is_done]
        frame = self.render("base.html", game=game)
        return _as_text([game, causes, self.disclosure, self.render.common, frame])

    def _kept(self, inputs: str) -> str | None:
        """Return the game's page, if its seal holds and all of the pages' charts are there."""
        game, folder = self.game, self.render.folder
        page, _, seal = folder.read(links.game_page(game.name)).partition(_SEAL)
        pages = [page, *(folder.read(links.tier_page(game.name, t.name)) for t in game.tiers)]
        if seal != _seal(inputs, pages):
            return None
        charts = (name for text in pages for name in CHART_FILE.findall(text))
        return page if all(map(folder.reuse, charts)) else None

    def _written(self, inputs: str) -> str:
        """Write the pages, and return the game's."""
        game, folder = self.game, self.render.folder
        pages = [self._game_page()]
        for tier in with_progress(game.tiers, len(game.tiers), f"tiers of {game.name}"):
            pages.append(self._tier_page(tier))
            folder.write(links.tier_page(game.name, tier.name), pages[-1])
        folder.write(links.game_page(game.name), pages[0] + _SEAL + _seal(inputs, pages))
        return pages[0]

    def _game_page(self) -> str:
        game = self.game
        table = self.render("leaderboard.html", game=game, table=leaderboard(game))
        return self.render(
            "game.html",
            game=game,
            tier=None,
            leaderboard=Markup(_AROUND_LEADERBOARD + table + _AROUND_LEADERBOARD),
            curves=list(plots.learning_curves(game)),
            charts=list(plots.game_charts(game)),
        )

    def _tier_page(self, tier: TierTable) -> str:
        game, pairs = self.game, compared_pairs(tier)
        return self.render(
            "tier.html",
            game=game,
            tier=tier,
            places=tier_places(tier),
            table=tier_figures(game, tier, pairs),
            box=comparison_box(tier, pairs),
            grid=outcome_grid(tier, game.win, self.disclosure),
            kinds=kind_tables(tier, self.cause_of_loss),
            bars=list(plots.bar_charts(game, tier)),
            horizons=plots.horizon_columns(game, tier),
            curves=list(plots.learning_curves(game, tier)),
            sweep=plots.budget_sweep(game, tier),
            trade_offs=list(plots.trade_off_charts(game, tier)),
        )


def _seal(inputs: str, pages: Sequence[str]) -> str:
    texts = (text.encode() for text in (inputs, *pages))
    return f"{stamp(*(hashlib.sha256(text).hexdigest() for text in texts))} -->"


def _as_text(results: object) -> str:
    """Write out every field of some results, so that one added later cannot be forgotten.

    A record is written once and numbered. What follows from the episodes is left out.
    """
    numbers: dict[int, int] = {}

    def as_data(record: Any) -> object:
        if id(record) in numbers:
            return numbers[id(record)]
        numbers[id(record)] = len(numbers)
        if isinstance(record, TierTable):
            entries = (*record.entries, *record.anchors)
            return record.name, [episode.vote for entry in entries for episode in entry.episodes]
        names = (field.name for field in fields(record))
        return [getattr(record, name) for name in names if name not in ("groups", "stopped")]

    return json.dumps(results, default=as_data, check_circular=False)
