"""Renders the pages, and decides what each template is given."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from puzzlebench.report import links
from puzzlebench.report.charts import INTERVALS, Axis, Bar, Bars, Chart, chart_label, themed
from puzzlebench.report.folder import FILES, Folder, digest, stamp
from puzzlebench.report.headline import headline_chart, headlines
from puzzlebench.report.outcomes import CauseOfLoss, kind_tables, outcome_grid
from puzzlebench.report.places import tier_places
from puzzlebench.report.plots import bar_charts, budget_sweep, game_charts, trade_off_charts
from puzzlebench.report.tables import compared_pairs, leaderboard, tier_lines
from puzzlebench.report.verdicts import verdicts
from puzzlebench.results import (
    Figure,
    Flag,
    GameResults,
    Results,
    Standing,
    StoredEpisode,
    TierTable,
)
from puzzlebench.results.diagnosis import SOUND_ABOVE, WEAK_BELOW, ModelDiagnosis
from puzzlebench.results.figures import format_percent, format_seconds, format_usd, in_words
from puzzlebench.results.privacy import Disclosure
from puzzlebench.results.records import grouped
from puzzlebench.results.warnings import readers
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.text import counted, escape_controls
from puzzlebench.tables.diagnosis import commands, diagnosis_tables, own_suite_note, verdict


class Pages:
    """A game's and a tier's sections are worked out again only when their episodes change."""

    def __init__(
        self,
        results: Results,
        diagnoses: Sequence[ModelDiagnosis],
        causes_of_loss: Mapping[str, CauseOfLoss],
        folder: Folder,
        disclosure: Disclosure,
        heading: ReportKeys,
    ) -> None:
        self._results = results
        self._diagnoses = diagnoses
        self._causes_of_loss = causes_of_loss
        self._folder = folder
        self._disclosure = disclosure
        self._heading = heading
        self._tier_digests = {t: _tier_digest(t) for game in results.games for t in game.tiers}

    def front_page(self) -> str:
        results = self._results
        scored = scored_episodes(results)
        answers = list(headlines(results))
        return self._render(
            "index.html",
            base=f"{FILES}/",
            headlines=answers,
            headline_chart=headline_chart(answers),
            leaderboard=self._leaderboard,
            matrix=model_matrix(results),
            aborted=aborted_cases(results),
            scored=len(scored),
            updated=max((episode.updated for episode in scored), default=None),
        )

    def write_inner_pages(self) -> None:
        if not self._disclosure.public:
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
            grid=outcome_grid(tier, game.win, self._disclosure),
            kinds=kind_tables(tier, self._causes_of_loss.get(game.name)),
            bars=list(bar_charts(game, tier)),
            sweep=budget_sweep(game, tier),
            trade_offs=list(trade_off_charts(game, tier)),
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
            (what, self._disclosure, game.name, game.win, game.rank_mocks),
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
            "public": self._disclosure.public,
            "shows": self._disclosure.shows,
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


_PLAIN_INTERVAL = re.compile(r"(<?[$\d.,]+)(%| s| min| h|) to (>?[$\d.,]+)\2")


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
    """To save width in tables: "39% to 90%" loses its first percent sign and takes a dash."""
    text = figure.interval_text
    low, _, high = text.partition(" to ")
    if low == high:  # too narrow to show at this precision
        return ""
    plain = _PLAIN_INTERVAL.fullmatch(text)
    return f"{plain[1]}\N{EN DASH}{plain[3]}{plain[2]}" if plain else text


def _sort_value(figure: Figure) -> float | None:
    """A horizon that is only a bound has no value, but it has a place in the order."""
    if figure.value is not None:
        return round(figure.value, 9)
    return -figure.sort_key if math.isfinite(figure.sort_key) else None


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]


Matrix = Mapping[tuple[str, str], Mapping[str, Sequence[Standing]]]


def model_matrix(results: Results) -> Matrix:
    """For each model (its name and kind), its rows in each game, best first."""
    standings = [standing for game in results.games for standing in game.standings]
    by_model = grouped(standings, lambda standing: (standing.row.model, standing.row.kind))
    return {model: grouped(own, lambda s: s.row.game) for model, own in by_model.items()}


def aborted_cases(results: Results) -> Sequence[Sequence[StoredEpisode]]:
    """By row and cause, since an outage aborts cases by the hundred."""
    aborted = (episode for backlog in results.backlog for episode in backlog.aborted)
    return list(grouped(aborted, lambda episode: (episode.row, episode.problem)).values())


def scored_episodes(results: Results) -> list[StoredEpisode]:
    """The finished episodes of every row but the anchors."""
    return [e for game in results.games for standing in game.standings for e in standing.episodes]


FINDINGS_NOTE = (
    f"A skill is sound if its whole interval lies more than {SOUND_ABOVE:.0%} of the way from its "
    f"floor to 100%. It is weak if the whole interval lies less than {WEAK_BELOW:.0%} of that way, "
    "or if it clearly has a horizon within the lengths played. A weak skill is near chance if its "
    "interval reaches the floor."
)


def section_values(diagnosis: ModelDiagnosis) -> dict[str, Any]:
    """The variables of the template for one row's section."""
    suggested = commands(diagnosis)
    return {
        "diagnosis": diagnosis,
        "verdict": verdict(diagnosis),
        "tables": diagnosis_tables(diagnosis),
        "commands": suggested,
        "own_suite_note": own_suite_note(suggested),
        "chart": _chart(diagnosis),
    }


def section_inputs(diagnosis: ModelDiagnosis) -> tuple[object, ...]:
    """All that a section is made from, so that it is made again only when this changes."""
    planning = diagnosis.planning
    episodes = [episode for check in diagnosis.checks for episode in check.episodes]
    episodes += planning.episodes if planning else ()
    return (
        (diagnosis.row.label, diagnosis.row.kind, diagnosis.flags, diagnosis.declared.skills),
        planning and (planning.row.label, planning.floor and planning.floor.value),
        [(episode.key, episode.updated) for episode in episodes],
        [(e.a.game, e.a.label, e.values_a, e.values_b) for e in diagnosis.effects],
    )


def _chart(diagnosis: ModelDiagnosis) -> Chart:
    rates: list[tuple[str, float | None, Figure]]
    rates = [(check.skill.tier, check.skill.chance, check.figure) for check in diagnosis.checks]
    if planning := diagnosis.planning:
        rates.append(
            ("planning", planning.floor.value if planning.floor else None, planning.figure)
        )
    row = diagnosis.row
    bars = [
        Bar(f"{name}, n = {f.n}", row.kind, f.value, f.interval, f.text, floor=floor)
        for name, floor, f in rates
        if f.value is not None
    ]
    note = f"n is the number of levels. {INTERVALS} A diamond marks what guessing scores."
    subject = chart_label(row.label, diagnosis.flags)
    return Chart("Skills and planning", note, Bars(bars, Axis("Right", "percent")), subject)


@dataclass(frozen=True)
class Drawn:
    file: str
    element: Markup


def drawn(folder: Folder, chart: Chart) -> Drawn:
    """The chart's file, drawn only if no earlier build left it."""
    name = f"chart-{stamp(chart)}.svg"

    def make() -> str:
        from puzzlebench.report.svg import draw

        return draw(chart, salt=name)

    return Drawn(name, Markup(themed(folder.cached(name, make))))
