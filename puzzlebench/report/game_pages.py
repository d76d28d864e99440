"""Writes a game's page and its tiers' pages, but for those in the folder that are still right.

Each page ends in a seal: a digest of its text, and of all that it was made from. So it is made
again after any change to its results, to the code or to the file.
"""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

from markupsafe import Markup

from puzzlebench.report import links, plots
from puzzlebench.report.folder import digest, stamp
from puzzlebench.report.outcomes import KindTable, kind_tables, outcome_grid
from puzzlebench.report.rendering import CHART_FILE, Renderer
from puzzlebench.report.tables import compared_pairs, comparison_box, leaderboard, tier_figures
from puzzlebench.results import Figure, Flag, GameResults, Row, TierTable
from puzzlebench.results.diagnosis import CauseOfLoss
from puzzlebench.results.privacy import Disclosure
from puzzlebench.study.text import with_progress
from puzzlebench.tables.layout import tier_places

# Text from users and models is escaped, so it can hold neither.
_SEAL = "\n<!-- seal "
_AROUND_LEADERBOARD = "<!-- leaderboard -->"
# What a row counts of its calls on every tier. A tier's page shows only the flags that these give.
_OVER_ALL_TIERS = ("served", "refusals", "replies", "cut_off")


@dataclass(frozen=True)
class GamePages:
    game: GameResults
    cause_of_loss: CauseOfLoss | None
    disclosure: Disclosure
    render: Renderer

    def update(self) -> Markup:
        """Bring the pages up to date, and return the leaderboard, which the front page repeats."""
        game, whole = self.game, _fingerprint(self.game)
        page = self._page(links.game_page(game.name), whole, self._game_page)
        # Most tiers' pages are given no other tier's results, so that those cannot outdate them.
        bare = replace(
            game, tiers=[], episodes=[], backlog=[], stopped=(), groups={}, narrowed_from=None
        )
        for tier in with_progress(game.tiers, len(game.tiers), f"tiers of {game.name}"):
            given = game if plots.shows_game_figures(game, tier) else bare
            results = whole if given is game else _fingerprint([bare, tier], _OVER_ALL_TIERS)
            kinds = kind_tables(tier, self.cause_of_loss)
            # The game's own code names the causes of losses, and may have been edited.
            counts = [counts for table in kinds for _, counts in table.lines]
            make = partial(self._tier_page, given, tier, kinds)
            self._page(links.tier_page(game.name, tier.name), [results, counts], make)
        return Markup(page.split(_AROUND_LEADERBOARD)[1])

    def _page(self, name: str, results: object, make: Callable[[], str]) -> str:
        """Return a page's text. It is made only if its seal is broken or a chart is gone."""

        def seal_of(text: str) -> str:
            return f"{stamp(self._frame, results, text)} -->"

        folder = self.render.folder
        text, _, seal = folder.read(name).partition(_SEAL)
        if seal != seal_of(text) or not all(map(folder.reuse, CHART_FILE.findall(text))):
            text = make()
            folder.write(name, text + _SEAL + seal_of(text))
        return text

    @cached_property
    def _tier_names(self) -> list[str]:
        return [tier.name for tier in self.game.tiers]

    @cached_property
    def _frame(self) -> object:
        """All that the pages are made from, beside their results."""
        return self.render.common, self._tier_names, self.render("base.html", game=self.game)

    def _game_page(self) -> str:
        game = self.game
        table = self.render("leaderboard.html", game=game, table=leaderboard(game))
        return self.render(
            "game.html",
            game=game,
            tier=None,
            tier_names=self._tier_names,
            leaderboard=Markup(_AROUND_LEADERBOARD + table + _AROUND_LEADERBOARD),
            curves=list(plots.learning_curves(game)),
            charts=list(plots.game_charts(game)),
        )

    def _tier_page(self, game: GameResults, tier: TierTable, kinds: Sequence[KindTable]) -> str:
        pairs = compared_pairs(tier)
        return self.render(
            "tier.html",
            game=game,
            tier=tier,
            tier_names=self._tier_names,
            places=tier_places(tier),
            table=tier_figures(game, tier, pairs),
            box=comparison_box(tier, pairs),
            grid=outcome_grid(tier, game.win, self.disclosure),
            kinds=kinds,
            bars=list(plots.bar_charts(game, tier)),
            horizons=plots.horizon_columns(game, tier),
            curves=list(plots.learning_curves(game, tier)),
            sweep=plots.budget_sweep(game, tier),
            trade_offs=list(plots.trade_off_charts(game, tier)),
        )


def _fingerprint(results: object, unused_of_rows: Collection[str] = ()) -> str:
    """Hash every field of some results, so that one which is added later cannot be forgotten."""
    numbers: dict[int, int] = {}

    def as_data(record: Any) -> object:
        if isinstance(record, Figure):  # the rest is its entry's and its table's
            return record.unfinished
        if isinstance(record, Flag):
            return record.name
        if id(record) in numbers:
            return numbers[id(record)]
        numbers[id(record)] = len(numbers)
        data = {field.name: getattr(record, field.name) for field in fields(record)}
        if isinstance(record, TierTable):
            data["groups"] = [record.groups.get(entry.row) for entry in record.entries]
        elif isinstance(record, Row):
            data |= dict.fromkeys(unused_of_rows)
        elif isinstance(record, GameResults):  # these follow from the rest, and have no order
            del data["groups"], data["stopped"]
        return list(data.values())

    return digest(json.dumps(results, default=as_data, check_circular=False))
