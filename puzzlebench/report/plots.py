"""Chooses the charts of each page, and what each shows."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from puzzlebench.api import Column
from puzzlebench.api.condition import KILO
from puzzlebench.report.charts import (
    INTERVALS,
    Axis,
    Bar,
    Bars,
    Chart,
    Dot,
    Lines,
    Point,
    Reference,
    Scatter,
    Series,
    axis_of,
    bar_chart,
    batches,
    chart_label,
    flagged_series,
    levels_note,
    line_charts,
    point,
    references,
)
from puzzlebench.results import (
    Entry,
    Figure,
    Flag,
    GameResults,
    HorizonFigure,
    Row,
    Standing,
    TierTable,
)
from puzzlebench.results.diagnosis import ModelDiagnosis
from puzzlebench.results.figures import in_words, number
from puzzlebench.results.records import grouped
from puzzlebench.results.tiers import named_columns
from puzzlebench.tables.layout import tier_places

_CONFIDENCE_BANDS = (20, 40, 60, 80, 90)
_LENGTH_BANDS = 5
_CURVE_STEPS = 40
_POINTS = f"n is the number of levels behind each point, from the left. {INTERVALS}"
_PRICES = {
    "cost_per_level": ("cost", "Local and unpriced rows are left out."),
    "tokens_per_level": ("tokens", "Each model counts tokens in its own way."),
}
_SWEPT = ("tokens_per_call", "cap_rate", "fallback_rate", "seconds_per_level")
_BUDGETS = ("max_tokens", "thinking_budget", "context")


def game_charts(game: GameResults) -> Iterator[Chart]:
    for charts in (_overall_bars, _tier_curves, _horizon_curves, _calibration_curves):
        yield from charts(game)


def learning_curves(game: GameResults, only: TierTable | None = None) -> Iterator[Chart]:
    """Draw each tier's main figure, and the game's score and horizon, against training step."""
    for table in [only] if only else game.tiers:
        if rank := table.rank:
            figures = {e.row: (e.figures[rank.name], e.flags) for e in table.entries}
            yield from _by_step(rank, tier_subject(game, table), figures)
    for column in game.game_columns:
        if only is None or column.tiers == (only.name,):
            played = [s for s in game.standings if column.name in s.figures]
            figures = {s.row: (s.figures[column.name], s.flags) for s in played}
            tiers = column.tiers if column.kind == "horizon" else ()
            yield from _by_step(column, ", ".join([game.name, *tiers]), figures)


def _by_step(
    column: Column, subject: str, figures: Mapping[Row, tuple[Figure, Sequence[Flag]]]
) -> Iterator[Chart]:
    """Draw a line for each series' rows that played under one condition and the same rules."""
    stepped = sorted(
        (row for row in figures if row.step is not None), key=lambda row: row.step or 0
    )
    series = []
    for rows in grouped(stepped, lambda row: (row.series, row.condition, row.rules_key)).values():
        found = [(row, point(row.step, figures[row][0])) for row in rows]
        points = [(f"step {row.step}", p, figures[row][1]) for row, p in found if p]
        if points and rows[0].step != rows[-1].step:
            name = f"{rows[0].series or 'checkpoints'}/{rows[0].condition}"
            shared = [each for each in rows[0].details if all(each in r.details for r in rows)]
            series.append(flagged_series(name + f" ({', '.join(shared)})" * bool(shared), points))
    if series:
        note = f"{levels_note(p.n for each in series for p in each.points)} {INTERVALS}"
        if column.kind == "horizon":
            note += " A hollow point is only a bound, or has a warning."
        lines = Lines(series, Axis("Step"), axis_of(column))
        yield from line_charts(f"{column.label} by step", subject, note, lines)


def horizon_columns(game: GameResults, table: TierTable) -> list[Column]:
    """List the horizons that are fitted to this tier."""
    return [c for c in game.game_columns if c.kind == "horizon" and table.name in c.tiers]


def shows_game_figures(game: GameResults, table: TierTable) -> bool:
    """Tell whether a tier's page has a horizon or a score, whose marks come from other tiers."""
    is_sole_tier = any(column.tiers == (table.name,) for column in game.game_columns)
    return is_sole_tier or bool(horizon_columns(game, table))


def _overall_bars(game: GameResults) -> Iterator[Chart]:
    """Draw the leaderboard, unless it would only repeat a tier's chart."""
    column = game.overall
    ranked = [(s, s.overall) for s in game.standings if s.overall]
    if column and game.ranked_across_tiers:
        anchors = [(s.row, s.overall) for s in game.anchors if s.overall]
        rows = [(standing.row, standing.flags, figure) for standing, figure in ranked]
        yield from bar_chart(column, f"{game.name}, all ranked tiers", rows, anchors)


def _tier_curves(game: GameResults) -> Iterator[Chart]:
    """Draw a curve across the tiers that rank on the same column."""
    for rank, tables in grouped(game.tiers, lambda table: table.rank).items():
        if rank is None or len(tables) < 2:
            continue
        tiers = list(enumerate(table.name for table in tables))
        series = [_by_tier(standing, rank, tiers) for standing in game.standings]
        lines = Lines(series, Axis(ticks=tiers), axis_of(rank))
        yield from line_charts(f"{rank.label} by tier", game.name, _POINTS, lines)


def _horizon_curves(game: GameResults) -> Iterator[Chart]:
    for column in game.game_columns:
        series = [
            _series(_horizon_label(standing, figure), _by_length(figure), _curve(figure))
            for standing in game.standings
            if isinstance(figure := standing.figures.get(column.name), HorizonFigure)
        ]
        per = "optimal length in moves" if column.per == "optimal" else in_words(column.per or "")
        x_axis = Axis(f"{per.capitalize()}, log scale", "log")
        y_axis = Axis(in_words(column.metric).capitalize(), "percent")
        lines = Lines(series, x_axis, y_axis, references=[Reference("50%", 0.5)])
        note = (
            f"{column.description} It is where a row's fitted curve crosses the 50% line. "
            f"Points are the rates seen in bands of length. {_POINTS}"
        )
        yield from line_charts(column.label, ", ".join([game.name, *column.tiers]), note, lines)


def _calibration_curves(game: GameResults) -> Iterator[Chart]:
    """Draw success against stated confidence. Answers with no confidence are left out."""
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


def _by_tier(standing: Standing, rank: Column, tiers: Sequence[tuple[int, str]]) -> Series:
    played = [(x, standing.entries[tier]) for x, tier in tiers if tier in standing.entries]
    points = [(e.tier, p, e.flags) for x, e in played if (p := point(x, e.figures[rank.name]))]
    series = flagged_series(standing.row.label, points)
    return _series(series.label, series.points)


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
    """Step from the shortest played to the longest, evenly on a log scale."""
    low, high = figure.fit.played if figure.fit else (1, 1)
    return [low * (high / low) ** (step / steps) for step in range(steps + 1)]


def _horizon_label(standing: Standing, figure: HorizonFigure) -> str:
    interval = f" (95% interval: {figure.interval_text})" if figure.interval else ""
    return f"{_label(standing)}: horizon {figure.text}{interval}"


def _by_confidence(standing: Standing, confidence: Column, success: Column) -> list[Point]:
    stated = [(n, e) for e in standing.episodes if (n := number(e, confidence.metric)) is not None]
    bands = grouped(stated, lambda pair: bisect_right(_CONFIDENCE_BANDS, pair[0]))
    pooled = [[episode for _, episode in bands[band]] for band in sorted(bands)]
    points = (point(Figure(confidence, own).value, Figure(success, own)) for own in pooled)
    return [replace(found, x=found.x / 100) for found in points if found]


def _label(standing: Standing) -> str:
    return chart_label(standing.row.label, standing.flags)


def tier_subject(game: GameResults, table: TierTable) -> str:
    return f"{game.name}, {table.name}"


def bar_charts(game: GameResults, table: TierTable) -> Iterator[Chart]:
    partial = [column for column in table.columns if column.role == "partial"]
    for column in filter(None, [table.rank, *partial]):
        rows = [(entry.row, entry.flags, entry.figures[column.name]) for entry in table.entries]
        yield from bar_chart(column, tier_subject(game, table), rows, _anchors(table, column))


def trade_off_charts(game: GameResults, table: TierTable) -> Iterator[Chart]:
    """Draw the rank column against what it took."""
    rank = table.rank
    if rank is None:
        return
    places = tier_places(table)
    for price in named_columns(table.columns, _PRICES):
        dots = [
            Dot(index, places[index], chart_label(e.row.label, e.flags), e.row.kind, found)
            for index, e in enumerate(table.entries)
            if (x := e.figures[price.name].value)
            and x > 0
            and (found := point(x, e.figures[rank.name]))
        ]
        if len(dots) > 1:
            noun, caveat = _PRICES[price.name]
            x_axis = Axis(f"{axis_of(price).label}, log scale", "log")
            spec = Scatter(dots, x_axis, axis_of(rank), references(_anchors(table, rank)))
            note = f"{levels_note(dot.point.n for dot in dots)} {INTERVALS} {caveat}"
            yield Chart(f"{rank.label} against {noun}", note, spec, tier_subject(game, table))


def _anchors(table: TierTable, column: Column) -> list[tuple[Row, Figure]]:
    return [(entry.row, entry.figures[column.name]) for entry in table.anchors]


@dataclass(frozen=True)
class Sweep:
    """The thinking-budget sweep: rows of one model that differ in nothing but their output cap."""

    subject: str
    columns: Sequence[Column]  # the rank column, the next measure of success, and the calls' own
    models: Sequence[Sequence[Entry]]  # each from its lowest cap to its highest

    @property
    def lines(self) -> list[tuple[Entry, str]]:
        """Each entry with its cap, for the table."""
        return [(entry, _cap_text(_cap(entry))) for entries in self.models for entry in entries]

    @property
    def charts(self) -> list[Chart]:
        caps = sorted({_cap(entry) for entries in self.models for entry in entries})
        return [
            chart
            for ending, batch in batches(self.models)
            for column in self.columns
            for chart in self._chart(column, ending, batch, caps)
        ]

    def _chart(
        self, column: Column, ending: str, models: Sequence[Sequence[Entry]], caps: list[int]
    ) -> Iterator[Chart]:
        series = [flagged_series(self._name(own), _points(own, column, caps)) for own in models]
        if counts := [found.n for each in series for found in each.points]:
            # Evenly spaced, since on a true scale the names of near caps would collide.
            x_axis = Axis("Output cap, tokens", ticks=list(enumerate(map(_cap_text, caps))))
            lines = Lines(series, x_axis, axis_of(column), narrow=True)
            note = f"{levels_note(counts)} {INTERVALS}"
            yield Chart(f"{column.label} by thinking budget{ending}", note, lines, self.subject)

    def _name(self, entries: Sequence[Entry]) -> str:
        row = entries[0].row
        alone = sum(other[0].row.model == row.model for other in self.models) == 1
        return row.model if alone else f"{row.label} and up"


def budget_sweep(game: GameResults, table: TierTable) -> Sweep | None:
    """Find the models that were asked to think under two caps, if there are any."""
    capped = [
        entry
        for entry in table.entries
        if entry.row.settings.get("thinking") and entry.row.settings.get("max_tokens")
    ]
    alike = grouped(sorted(capped, key=_cap), lambda entry: _all_but_budget(entry.row))
    models = [entries for entries in alike.values() if _cap(entries[0]) < _cap(entries[-1])]
    if not models:
        return None
    successes = [c for c in table.columns if c.kind == "rate" and c.better == "higher"]
    columns = list(dict.fromkeys(filter(None, [table.rank, *successes])))[:2]
    return Sweep(
        tier_subject(game, table),
        [*columns, *named_columns(table.columns, _SWEPT)],
        sorted(models, key=lambda entries: entries[0].row.label),
    )


def _points(
    entries: Sequence[Entry], column: Column, caps: list[int]
) -> list[tuple[str, Point, Sequence[Flag]]]:
    points = [(e, point(caps.index(_cap(e)), e.figures[column.name])) for e in entries]
    return [(_cap_text(_cap(entry)), found, entry.flags) for entry, found in points if found]


def _all_but_budget(row: Row) -> str:
    settings = {name: value for name, value in row.settings.items() if name not in _BUDGETS}
    origin = (row.model, row.provider, row.model_id, row.weights, row.options)
    return repr((origin, row.rules_key, row.prompt, settings))


def _cap(entry: Entry) -> int:
    return int(entry.row.settings["max_tokens"])


def _cap_text(cap: int) -> str:
    return f"{cap // KILO}k" if cap % KILO == 0 else f"{cap:,}"


def diagnosis_chart(diagnosis: ModelDiagnosis) -> Chart:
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
