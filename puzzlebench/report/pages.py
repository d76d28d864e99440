"""The pages, through Jinja. Whatever a template prints is escaped."""

import math
import re
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from puzzlebench.report import game_charts, links, overview, tier_charts
from puzzlebench.report.charts import drawn
from puzzlebench.report.folder import FILES, Folder
from puzzlebench.report.grid import outcome_grid
from puzzlebench.report.tables import Pairs, compared_pairs, leaderboard, tier_lines
from puzzlebench.results import Figure, Flag, GameResults, Results, TierTable
from puzzlebench.results.formats import format_percent, format_seconds
from puzzlebench.terminal import counted

_PLAIN_INTERVAL = re.compile(r"([$\d.,]+)(%?) to ([$\d.,]+)\2")


class Pages:
    def __init__(self, results: Results, folder: Folder) -> None:
        self._results = results
        self._folder = folder
        self._leaderboards = {game.name: leaderboard(game) for game in results.games}

    def front_page(self) -> str:
        results = self._results
        scored = overview.scored_episodes(results)
        return self._render(
            "index.html",
            base=f"{FILES}/",
            home="index.html",
            leaderboards=self._leaderboards,
            matrix=overview.model_matrix(results),
            in_progress=list(overview.in_progress(results)),
            aborted=overview.aborted_cases(results),
            scored=len(scored),
            updated=max((episode.updated for episode in scored), default=None),
        )

    def write_inner_pages(self) -> None:
        self._folder.write(links.REPLAY_PAGE, self._render("replay.html"))
        for game in self._results.games:
            self._folder.write(links.game_page(game.name), self._game_page(game))
            for table in game.tiers:
                name = links.tier_page(game.name, table.name)
                self._folder.write(name, self._tier_page(game, table))

    def _game_page(self, game: GameResults) -> str:
        return self._render(
            "game.html",
            game=game,
            table=self._leaderboards[game.name],
            bars=list(game_charts.overall_bars(game)),
            tier_curves=list(game_charts.tier_curves(game)),
            horizons=list(game_charts.horizon_curves(game)),
            calibration=list(game_charts.calibration_curves(game)),
        )

    def _tier_page(self, game: GameResults, tier: TierTable) -> str:
        pairs = compared_pairs(tier)
        unfinished = [e for e in self._results.unfinished if e.row.game == game.name]
        return self._render(
            "tier.html",
            game=game,
            tier=tier,
            table=tier_lines(tier, pairs),
            verdicts=_verdicts(pairs),
            grid=outcome_grid(tier, game.win, unfinished),
            bars=list(tier_charts.bar_charts(tier)),
            sweep=list(tier_charts.sweep_charts(tier)),
            trade_offs=list(tier_charts.trade_off_charts(tier)),
        )

    def _render(self, template: str, **values: Any) -> str:
        common = {"base": "", "home": "../index.html", "results": self._results}
        draw = partial(drawn, self._folder)
        return _environment().get_template(template).render({**common, **values}, drawn=draw)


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


def _short_interval(figure: Figure) -> str:
    """To save width in tables: "39% to 90%" loses its first percent sign and takes a dash."""
    text = figure.interval_text
    plain = _PLAIN_INTERVAL.fullmatch(text)
    return f"{plain[1]}\N{EN DASH}{plain[3]}{plain[2]}" if plain else text


def _sort_value(figure: Figure) -> float | None:
    """A horizon that is only a bound has no value, but it has a place in the order."""
    if figure.value is not None:
        return round(figure.value, 9)
    return -figure.sort_key if math.isfinite(figure.sort_key) else None


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "date": _date,
        "percent": format_percent,
        "seconds": format_seconds,
        "short_interval": _short_interval,
        "sort_value": _sort_value,
    }
    environment.globals |= {"Flag": Flag, "links": links, "version": version("puzzlebench")}
    return environment
