"""Renders the pages, and decides what each template is given."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from puzzlebench.report import links, plots
from puzzlebench.report.charts import Chart
from puzzlebench.report.folder import FILES, Folder, digest
from puzzlebench.report.headline import answers, headline_chart
from puzzlebench.report.outcomes import kind_tables, outcome_grid
from puzzlebench.report.svg import draw
from puzzlebench.report.tables import compared_pairs, comparison_box, leaderboard, tier_figures
from puzzlebench.results import (
    Figure,
    Flag,
    GameResults,
    Results,
    TierTable,
)
from puzzlebench.results.diagnosis import SOUND_ABOVE, WEAK_BELOW, CauseOfLoss, ModelDiagnosis
from puzzlebench.results.figures import format_percent, format_seconds, format_usd, in_words
from puzzlebench.results.privacy import Disclosure
from puzzlebench.results.records import grouped
from puzzlebench.results.warnings import readers
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.text import counted, escape_controls, with_progress
from puzzlebench.tables.diagnosis import commands, conclusion, diagnosis_tables, own_suite_note
from puzzlebench.tables.layout import tier_places

_PLAIN_INTERVAL = re.compile(r"([$\d.,]+)(%| s| min| h|) to ([$\d.,]+)\2")
_FINDINGS_NOTE = (
    f"A skill is sound if its whole interval lies more than {SOUND_ABOVE:.0%} of the way from its "
    f"floor to 100%. It is weak if the whole interval lies less than {WEAK_BELOW:.0%} of that way, "
    "or if it clearly has a horizon within the lengths played. A weak skill is near chance if its "
    "interval reaches the floor."
)


@dataclass(frozen=True)
class Pages:
    results: Results
    diagnoses: Sequence[ModelDiagnosis]
    causes_of_loss: Mapping[str, CauseOfLoss]  # by game
    folder: Folder
    disclosure: Disclosure
    heading: ReportKeys

    def write(self) -> None:
        """Write every page, and the front page last."""
        write, leaderboards = self.folder.write, {}
        if not self.disclosure.public:
            write(links.REPLAY_PAGE, self._render("replay.html"))
        if self.diagnoses:
            values = {"section": self._diagnosis_section, "findings_note": _FINDINGS_NOTE}
            write(links.DIAGNOSIS_PAGE, self._render("diagnosis.html", **values))
        for game in self.results.games:
            table = self._render("leaderboard.html", game=game, table=leaderboard(game))
            leaderboards[game] = Markup(table)
            write(links.game_page(game.name), self._game_page(game, leaderboards[game]))
        tiers = [(game, tier) for game in self.results.games for tier in game.tiers]
        for game, tier in with_progress(tiers, len(tiers), "tiers' pages"):
            write(links.tier_page(game.name, tier.name), self._tier_page(game, tier))
        self.folder.finish(self._front_page(leaderboards))

    def _front_page(self, leaderboards: Mapping[GameResults, Markup]) -> str:
        results = self.results
        standings = [standing for game in results.games for standing in game.standings]
        scored = [episode for standing in standings for episode in standing.episodes]
        by_model = grouped(standings, lambda standing: (standing.row.model, standing.row.kind))
        aborted = (episode for backlog in results.backlog for episode in backlog.aborted)
        found = answers(results)
        return self._render(
            "index.html",
            base=f"{FILES}/",
            answers=found,
            headline_chart=headline_chart(found),
            leaderboard=leaderboards.get,
            matrix={model: grouped(own, lambda s: s.row.game) for model, own in by_model.items()},
            # By row and cause, since an outage aborts cases by the hundred.
            aborted=list(grouped(aborted, lambda episode: (episode.row, episode.problem)).values()),
            scored=len(scored),
            updated=max((episode.updated for episode in scored), default=None),
        )

    def _game_page(self, game: GameResults, leaderboard: Markup) -> str:
        return self._render(
            "game.html",
            game=game,
            tier=None,
            leaderboard=leaderboard,
            curves=list(plots.learning_curves(game)),
            charts=list(plots.game_charts(game)),
        )

    def _tier_page(self, game: GameResults, tier: TierTable) -> str:
        pairs, places = compared_pairs(tier), tier_places(tier)
        return self._render(
            "tier.html",
            game=game,
            tier=tier,
            places=places,
            table=tier_figures(game, tier, pairs),
            box=comparison_box(tier, pairs),
            grid=outcome_grid(tier, game.win, self.disclosure),
            kinds=kind_tables(tier, self.causes_of_loss.get(game.name)),
            bars=list(plots.bar_charts(game, tier)),
            horizons=plots.horizon_columns(game, tier),
            curves=list(plots.learning_curves(game, tier)),
            sweep=plots.budget_sweep(game, tier),
            trade_offs=list(plots.trade_off_charts(game, tier)),
        )

    def _diagnosis_section(self, diagnosis: ModelDiagnosis) -> Markup:
        suggested = commands(diagnosis)
        section = self._render(
            "diagnosis_row.html",
            diagnosis=diagnosis,
            conclusion=conclusion(diagnosis),
            tables=diagnosis_tables(diagnosis),
            commands=suggested,
            own_suite_note=own_suite_note(suggested),
            chart=plots.diagnosis_chart(diagnosis),
        )
        return Markup(section)

    def _drawn(self, chart: Chart) -> tuple[Markup, str]:
        """Return a chart as an element of a page, and the name of a file that holds it."""
        element = draw(chart)
        name = f"chart-{digest(element)}.svg"
        self.folder.write(name, element)
        return Markup(element), name

    def _render(self, template: str, **values: Any) -> str:
        common = {
            "base": "",
            "results": self.results,
            "diagnoses": self.diagnoses,
            "public": self.disclosure.public,
            "shows": self.disclosure.shows,
            "heading": self.heading,
            "drawn": self._drawn,
        }
        return escape_controls(environment().get_template(template).render(common | values))


@cache
def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "counted": counted,
        "date": _date,
        "in_words": in_words,
        "paragraphs": _paragraphs,
        "percent": format_percent,
        "seconds": format_seconds,
        "short_interval": _short_interval,
        "sort_value": _sort_value,
        "usd": format_usd,
    }
    jinja.globals |= {
        "Flag": Flag,
        "links": links,
        "readers": readers,
        "version": version("puzzlebench"),
    }
    return jinja


def _short_interval(figure: Figure) -> str:
    """Save width in tables: "39% to 90%" loses its first percent sign and takes a dash."""
    text = figure.interval_text
    low, _, high = text.partition(" to ")
    if low == high:  # too narrow to show at this precision
        return ""
    plain = _PLAIN_INTERVAL.fullmatch(text)
    return f"{plain[1]}\N{EN DASH}{plain[3]}{plain[2]}" if plain else text


def _sort_value(figure: Figure) -> float | None:
    """Return the number by which a figure's cell sorts.

    A horizon that is only a bound has no value, but it has a place in the order.
    """
    if figure.value is not None:
        return round(figure.value, 9)
    return -figure.sort_key if math.isfinite(figure.sort_key) else None


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
