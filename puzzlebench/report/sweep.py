"""The thinking-budget sweep: rows of one model that differ in nothing but their output cap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from puzzlebench.api import Column
from puzzlebench.api.condition import KILO
from puzzlebench.report.charts.spec import Axis, Chart, Lines, Point, Series
from puzzlebench.report.plotting import INTERVALS, axis_of, batches, chart_label, levels_note, point
from puzzlebench.report.tier_charts import tier_subject
from puzzlebench.results import Entry, GameResults, Row, TierTable
from puzzlebench.results.records import grouped
from puzzlebench.results.standings import named_columns

_SWEPT = ("tokens_per_call", "cap_rate", "fallback_rate", "seconds_per_level")
_BUDGETS = ("max_tokens", "thinking_budget", "context")


@dataclass(frozen=True)
class Sweep:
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
        series = [Series(self._label(own), _points(own, column, caps)) for own in models]
        if counts := [found.n for each in series for found in each.points]:
            # Evenly spaced, since on a true scale the names of near caps would collide.
            x_axis = Axis("Output cap, tokens", ticks=list(enumerate(map(_cap_text, caps))))
            lines = Lines(series, x_axis, axis_of(column), narrow=True)
            note = f"{levels_note(counts)} {INTERVALS}"
            yield Chart(f"{column.label} by thinking budget{ending}", note, lines, self.subject)

    def _label(self, entries: Sequence[Entry]) -> str:
        row = entries[0].row
        alone = sum(other[0].row.model == row.model for other in self.models) == 1
        flags = {flag for entry in entries for flag in entry.flags}
        return chart_label(row.model if alone else f"{row.label} and up", flags)


def budget_sweep(game: GameResults, table: TierTable) -> Sweep | None:
    """None unless some model was asked to think under two caps."""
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


def _points(entries: Sequence[Entry], column: Column, caps: list[int]) -> list[Point]:
    points = (point(caps.index(_cap(entry)), entry.figures[column.name]) for entry in entries)
    return [found for found in points if found]


def _all_but_budget(row: Row) -> str:
    settings = {name: value for name, value in row.settings.items() if name not in _BUDGETS}
    origin = (row.model, row.provider, row.model_id, row.weights, row.options)
    return repr((origin, row.rules_key, row.prompt, settings))


def _cap(entry: Entry) -> int:
    return int(entry.row.settings["max_tokens"])


def _cap_text(cap: int) -> str:
    return f"{cap // KILO}k" if cap % KILO == 0 else f"{cap:,}"
