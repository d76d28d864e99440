"""The pages: what each template is given."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from markupsafe import Markup

from puzzlebench.report import links, overview, tier_charts
from puzzlebench.report.charts import drawn
from puzzlebench.report.folder import FILES, Folder, stamp
from puzzlebench.report.game_charts import game_charts
from puzzlebench.report.grid import outcome_grid
from puzzlebench.report.tables import Pairs, compared_pairs, leaderboard, tier_lines
from puzzlebench.report.templating import environment
from puzzlebench.results import GameResults, Results, StoredEpisode, TierTable


class Pages:
    """A game's and a tier's sections are worked out again only when their episodes change."""

    def __init__(self, results: Results, folder: Folder) -> None:
        self._results = results
        self._folder = folder

    def front_page(self) -> str:
        results = self._results
        scored = overview.scored_episodes(results)
        return self._render(
            "index.html",
            base=f"{FILES}/",
            leaderboard=self._leaderboard,
            matrix=overview.model_matrix(results),
            in_progress=list(overview.in_progress(results)),
            aborted=overview.aborted_cases(results),
            scored=len(scored),
            updated=max((episode.updated for episode in scored), default=None),
        )

    def write_inner_pages(self) -> None:
        self._folder.write(links.REPLAY_PAGE, self._render("replay.html"))
        for game in self._results.games:
            self._write_page(links.game_page(game.name), game, None, self._game_sections)
            for tier in game.tiers:
                sections = partial(self._tier_sections, tier=tier)
                self._write_page(links.tier_page(game.name, tier.name), game, tier, sections)

    def _write_page(
        self, name: str, game: GameResults, tier: TierTable | None, make: Callable[..., str]
    ) -> None:
        body = self._cached(name, game, [tier] if tier else game.tiers, make)
        self._folder.write(name, self._render("page.html", game=game, tier=tier, body=body))

    def _leaderboard(self, game: GameResults) -> Markup:
        def make(game: GameResults) -> str:
            return self._render("leaderboard.html", game=game, table=leaderboard(game))

        return self._cached("leaderboard", game, game.tiers, make)

    def _game_sections(self, game: GameResults) -> str:
        charts = list(game_charts(game))
        return self._render(
            "game.html", game=game, leaderboard=self._leaderboard(game), charts=charts
        )

    def _tier_sections(self, game: GameResults, tier: TierTable) -> str:
        pairs = compared_pairs(tier)
        return self._render(
            "tier.html",
            game=game,
            tier=tier,
            table=tier_lines(tier, pairs),
            verdicts=_verdicts(pairs),
            grid=outcome_grid(tier, game.win, self._unfinished(game, tier)),
            bars=list(tier_charts.bar_charts(tier)),
            sweep=list(tier_charts.sweep_charts(tier)),
            trade_offs=list(tier_charts.trade_off_charts(tier)),
        )

    def _cached(
        self, what: str, game: GameResults, tiers: Sequence[TierTable], make: Callable[..., str]
    ) -> Markup:
        entries = [entry for tier in tiers for entry in (*tier.entries, *tier.anchors)]
        inputs = (
            (what, game.name, game.win, game.columns, game.anchor_descriptions),
            [(entry.row.label, entry.row.kind) for entry in entries],
            [(episode.key, episode.updated) for entry in entries for episode in entry.episodes],
            [(e.key, e.status) for tier in tiers for e in self._unfinished(game, tier)],
        )
        return Markup(self._folder.cached(f"section-{stamp(inputs)}.html", partial(make, game)))

    def _unfinished(self, game: GameResults, tier: TierTable) -> list[StoredEpisode]:
        place = (game.name, tier.name)
        return [e for e in self._results.unfinished if (e.row.game, e.level.tier) == place]

    def _render(self, template: str, **values: Any) -> str:
        common = {"base": "", "results": self._results, "drawn": partial(drawn, self._folder)}
        return environment().get_template(template).render(common | values)


def _verdicts(pairs: Pairs) -> dict[str, tuple[str, str]]:
    """For each pair, a plain sentence and the figures behind it."""
    verdicts = {}
    for (i, j), pair in pairs.items():
        interval = f" (95% interval {pair.interval_text})" if pair.interval else ""
        verdicts[f"{i},{j}"] = (
            pair.sentence,
            f"{pair.column.label}: {pair.a_text} for row {i} and {pair.b_text} for row {j}, "
            f"a difference of {pair.difference_text}{interval}; {pair.p_text}.",
        )
    return verdicts
