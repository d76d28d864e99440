"""Renders the pages, and decides what each template is given."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from markupsafe import Markup

from puzzlebench.report import links, overview, tier_charts
from puzzlebench.report.charts import drawn
from puzzlebench.report.diagnosis import FINDINGS_NOTE, section_inputs, section_values
from puzzlebench.report.folder import FILES, Folder, digest, stamp
from puzzlebench.report.game_charts import game_charts
from puzzlebench.report.grid import outcome_grid
from puzzlebench.report.headline import headline_chart, headlines
from puzzlebench.report.kinds import CauseOfLoss, kind_tables
from puzzlebench.report.places import tier_places
from puzzlebench.report.sweep import budget_sweep
from puzzlebench.report.tables import compared_pairs, leaderboard, tier_lines
from puzzlebench.report.templating import environment
from puzzlebench.report.verdicts import verdicts
from puzzlebench.results import GameResults, Results, TierTable
from puzzlebench.results.diagnosis import ModelDiagnosis
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.text import escape_controls


class Pages:
    """A game's and a tier's sections are worked out again only when their episodes change."""

    def __init__(
        self,
        results: Results,
        diagnoses: Sequence[ModelDiagnosis],
        causes_of_loss: Mapping[str, CauseOfLoss],
        folder: Folder,
        public: bool,
        heading: ReportKeys,
    ) -> None:
        self._results = results
        self._diagnoses = diagnoses
        self._causes_of_loss = causes_of_loss
        self._folder = folder
        self._public = public
        self._heading = heading
        self._tier_digests = {t: _tier_digest(t) for game in results.games for t in game.tiers}

    def front_page(self) -> str:
        results = self._results
        scored = overview.scored_episodes(results)
        answers = list(headlines(results))
        return self._render(
            "index.html",
            base=f"{FILES}/",
            headlines=answers,
            headline_chart=headline_chart(answers),
            leaderboard=self._leaderboard,
            matrix=overview.model_matrix(results),
            aborted=overview.aborted_cases(results),
            scored=len(scored),
            updated=max((episode.updated for episode in scored), default=None),
        )

    def write_inner_pages(self) -> None:
        if not self._public:
            self._folder.write(links.REPLAY_PAGE, self._render("replay.html"))
        if self._diagnoses:
            page = self._render(
                "diagnosis.html", section=self._diagnosis_section, findings_note=FINDINGS_NOTE
            )
            self._folder.write(links.DIAGNOSIS_PAGE, page)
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
        pairs, places = compared_pairs(tier), tier_places(game, tier)
        return self._render(
            "tier.html",
            game=game,
            tier=tier,
            places=places,
            table=tier_lines(game, tier, pairs),
            verdicts=verdicts(pairs, places),
            grid=outcome_grid(tier, game.win),
            kinds=kind_tables(tier, self._causes_of_loss.get(game.name)),
            bars=list(tier_charts.bar_charts(game, tier)),
            sweep=budget_sweep(game, tier),
            trade_offs=list(tier_charts.trade_off_charts(game, tier)),
        )

    def _diagnosis_section(self, diagnosis: ModelDiagnosis) -> Markup:
        def make() -> str:
            return self._render("diagnosis_row.html", **section_values(diagnosis))

        return Markup(self._folder.cached(f"section-{stamp(section_inputs(diagnosis))}.html", make))

    def _cached(
        self, what: str, game: GameResults, tiers: Sequence[TierTable], make: Callable[..., str]
    ) -> Markup:
        backlog = game.backlog if tiers is game.tiers else tiers[0].backlog
        inputs = (
            (what, self._public, game.name, game.win, game.rank_mocks),
            game.name in self._causes_of_loss,
            (game.columns, game.anchor_descriptions, game.tier_descriptions),
            [self._tier_digests[tier] for tier in tiers],
            [(b.row.label, b.not_begun, [(e.key, e.status) for e in b.episodes]) for b in backlog],
        )
        return Markup(self._folder.cached(f"section-{stamp(inputs)}.html", partial(make, game)))

    def _render(self, template: str, **values: Any) -> str:
        common = {
            "base": "",
            "results": self._results,
            "diagnoses": self._diagnoses,
            "public": self._public,
            "heading": self._heading,
            "drawn": partial(drawn, self._folder),
        }
        return escape_controls(environment().get_template(template).render(common | values))


def _tier_digest(tier: TierTable) -> str:
    """Changes with any of the tier's rows or finished episodes."""
    entries = [*tier.entries, *tier.anchors]
    return digest(
        [(e.row.label, e.row.kind, e.row.served, e.row.refusals) for e in entries],
        [(episode.key, episode.updated) for entry in entries for episode in entry.episodes],
    )
