"""What a game's charts show: those that span its tiers."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from puzzlebench.api import Column
from puzzlebench.report.charts.spec import Axis, Chart, Lines, Point, Reference, Series
from puzzlebench.report.plotting import (
    INTERVALS,
    axis_of,
    bar_chart,
    chart_label,
    line_charts,
    point,
)
from puzzlebench.results import Figure, GameResults, HorizonFigure, Standing
from puzzlebench.results.figures import in_words, number
from puzzlebench.results.records import grouped

_CONFIDENCE_BANDS = (20, 40, 60, 80, 90)
_LENGTH_BANDS = 5
_CURVE_STEPS = 40
_POINTS = f"n is the number of levels behind each point, from the left. {INTERVALS}"


def game_charts(game: GameResults) -> Iterator[Chart]:
    for charts in (_overall_bars, _tier_curves, _horizon_curves, _calibration_curves):
        yield from charts(game)


def _overall_bars(game: GameResults) -> Iterator[Chart]:
    """The leaderboard, unless it would only repeat a tier's chart."""
    column = game.overall
    ranked = [(s, s.overall) for s in game.standings if s.overall]
    if column and game.ranked_across_tiers:
        anchors = [(s.row, s.overall) for s in game.anchors if s.overall]
        rows = [(standing.row, standing.flags, figure) for standing, figure in ranked]
        yield from bar_chart(column, f"{game.name}, all ranked tiers", rows, anchors)


def _tier_curves(game: GameResults) -> Iterator[Chart]:
    """Only tiers that rank on the same column share a curve."""
    for rank, tables in grouped(game.tiers, lambda table: table.rank).items():
        if rank is None or len(tables) < 2:
            continue
        tiers = list(enumerate(table.name for table in tables))
        series = [_series(_label(s), _tier_points(s, rank, tiers)) for s in game.standings]
        lines = Lines(series, Axis(ticks=tiers), axis_of(rank))
        yield from line_charts(f"{rank.label} by tier", game.name, _POINTS, lines)


def _horizon_curves(game: GameResults) -> Iterator[Chart]:
    for column in game.game_columns:
        series = [
            _series(_horizon_label(standing, figure), _by_length(figure), _curve(figure))
            for standing in game.standings
            if isinstance(figure := standing.figures.get(column.name), HorizonFigure)
        ]
        x_axis = Axis(f"Length ({in_words(column.per or '')}), log scale", "log")
        y_axis = Axis(in_words(column.metric).capitalize(), "percent")
        lines = Lines(series, x_axis, y_axis, references=[Reference("50%", 0.5)])
        note = (
            f"{column.description} It is where a row's fitted curve crosses the 50% line. "
            f"Points are the rates seen in bands of length. {_POINTS}"
        )
        yield from line_charts(column.label, ", ".join([game.name, *column.tiers]), note, lines)


def _calibration_curves(game: GameResults) -> Iterator[Chart]:
    """Success against stated confidence. Answers with no confidence are left out."""
    success = next((c for c in game.columns if c.role == "rank" and c.kind == "rate"), None)
    note = (
        "Answers in bands of stated confidence. A point below the diagonal is overconfident, "
        f"and one above it underconfident. {_POINTS}"
    )
    for column in game.columns:
        if success and column.role == "confidence":
            series = [
                _series(_label(s), _by_confidence(s, column, success)) for s in game.standings
            ]
            axes = Axis("Stated confidence", "percent"), axis_of(success)
            lines = Lines(series, *axes, diagonal="perfectly calibrated")
            yield from line_charts("Calibration", f"{game.name}, all tiers", note, lines)


def _series(
    label: str, points: Sequence[Point], curve: Sequence[tuple[float, float]] | None = None
) -> Series:
    return Series(f"{label}; n = {', '.join(str(each.n) for each in points)}", points, curve)


def _tier_points(standing: Standing, rank: Column, tiers: Sequence[tuple[int, str]]) -> list[Point]:
    played = [(x, standing.entries[tier]) for x, tier in tiers if tier in standing.entries]
    return [found for x, entry in played if (found := point(x, entry.figures[rank.name]))]


def _by_length(figure: HorizonFigure) -> list[Point]:
    per = figure.column.per or ""
    rate = replace(figure.column, kind="rate", per=None)
    length = replace(figure.column, kind="mean", metric=per, per=None)
    measured = [(size, e) for e in figure.episodes if (size := number(e, per)) and size > 0]
    edges = _lengths(figure, _LENGTH_BANDS)[1:-1]
    bands = grouped(measured, lambda pair: bisect_right(edges, pair[0]))
    pooled = [[episode for _, episode in bands[band]] for band in sorted(bands)]
    return [p for own in pooled if (p := point(Figure(length, own).value, Figure(rate, own)))]


def _curve(figure: HorizonFigure) -> list[tuple[float, float]]:
    if not (figure.fit and figure.fit.curve):
        return []
    return [(x, figure.fit.curve.rate_at(x)) for x in _lengths(figure, _CURVE_STEPS)]


def _lengths(figure: HorizonFigure, steps: int) -> list[float]:
    """From the shortest played to the longest, evenly on a log scale."""
    low, high = figure.fit.played if figure.fit else (1, 1)
    return [low * (high / low) ** (step / steps) for step in range(steps + 1)]


def _horizon_label(standing: Standing, figure: HorizonFigure) -> str:
    return f"{_label(standing)}: horizon {figure.text} (95% interval: {figure.interval_text})"


def _by_confidence(standing: Standing, confidence: Column, success: Column) -> list[Point]:
    stated = [(n, e) for e in standing.episodes if (n := number(e, confidence.metric)) is not None]
    bands = grouped(stated, lambda pair: bisect_right(_CONFIDENCE_BANDS, pair[0]))
    pooled = [[episode for _, episode in bands[band]] for band in sorted(bands)]
    points = (point(Figure(confidence, own).value, Figure(success, own)) for own in pooled)
    return [replace(found, x=found.x / 100) for found in points if found]


def _label(standing: Standing) -> str:
    return chart_label(standing.row.label, standing.flags)
