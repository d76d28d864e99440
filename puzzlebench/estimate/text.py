"""Prints an estimate: the likely range, the worst case, and what they rest on."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_CEILING, Decimal
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from puzzlebench.estimate.gather import Estimate, Line
from puzzlebench.estimate.remainder import Amounts, Span
from puzzlebench.results.figures import NOT_AVAILABLE, format_usd
from puzzlebench.study.pricing import NO_PRICE, has_price
from puzzlebench.study.text import counted, plain
from puzzlebench.tables.terminal import GAP, say

_UNKNOWN = "unknown"
_CAP_STEP = Decimal("0.0001")
_SECONDS = ((3600, "h"), (60, "min"), (1, "s"))
_COUNTS = ((10**9, "G"), (10**6, "M"), (10**3, "k"), (1, ""))


def print_estimate(estimate: Estimate, cap: float | None, console: Console) -> None:
    say(console, "Estimate: no model was called, and nothing was written.", "bold")
    console.print()
    if estimate.lines:
        _table(
            console, ["Likely", "Cases left", "Calls", "Tokens", "Cost", "Time"], _likely(estimate)
        )
    if left := [line for line in estimate.lines if line.left]:
        _table(console, ["Worst case", "Calls", "Tokens", "Cost", "Smallest cap"], _worst(left))
    for note in (*_bases(left), *_caveats(estimate, left), *_about_the_cap(left, cap)):
        say(console, note)


def _table(console: Console, headings: Sequence[str], rows: Iterator[Sequence[str]]) -> None:
    """Print a table. A wide one runs past the edge, since a broken name cannot be read."""
    lines = [headings, *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    for name, *cells in lines:
        figures = (cell.rjust(GAP + width) for cell, width in zip(cells, widths[1:], strict=False))
        say(console, (set_cell_size(name, widths[0]) + "".join(figures)).rstrip())
    console.print()


def _likely(estimate: Estimate) -> Iterator[Sequence[str]]:
    def cells(lines: Sequence[Line], time: str) -> list[str]:
        cases = f"{sum(one.left for one in lines):,} of {sum(one.selected for one in lines):,}"
        if not any(one.left for one in lines):
            return [cases]
        return [cases, *_amounts(lines, lambda line: line.likely), time]

    for line in estimate.lines:
        yield [_name(line), *cells([line], _time([line], line.wall_time))]
    if len(estimate.lines) > 1:
        yield ["total", *cells(estimate.lines, _time(estimate.lines, estimate.wall_time))]


def _worst(lines: Sequence[Line]) -> Iterator[Sequence[str]]:
    for line in lines:
        cap = _UNKNOWN if line.is_capped and not has_price(line.configured) else NOT_AVAILABLE
        cap = cap if line.smallest_cap is None else f"${_cap(line.smallest_cap)}"
        yield [_name(line), *_amounts([line], lambda one: one.worst), cap]
    if len(lines) > 1:
        yield ["total", *_amounts(lines, lambda one: one.worst)]


def _name(line: Line) -> str:
    is_unmarked_mock = line.configured.kind == "mock" and "mock" not in line.configured.name.lower()
    return f"{line.configured.name}/{line.condition}" + " (mock)" * is_unmarked_mock


def _amounts(lines: Sequence[Line], amounts: Callable[[Line], Amounts]) -> list[str]:
    total = sum(map(amounts, lines), Amounts())
    billed = [amounts(line).dollars for line in lines if line.is_capped and line.left]
    return [
        _range(total.calls, lambda calls: f"{calls:,.0f}"),
        _range(total.tokens, lambda tokens: _scaled(tokens, _COUNTS, "")),
        _range(sum(billed, Span()), _dollars) if billed else NOT_AVAILABLE,
    ]


def _time(lines: Sequence[Line], time: Span | None) -> str:
    if time is None or all(line.wall_time is None for line in lines):
        return "batch" if all(line.configured.keys.batch for line in lines) else NOT_AVAILABLE
    return _range(time, lambda seconds: _scaled(max(1, seconds), _SECONDS, " "))


def _range(span: Span, write: Callable[[float], str]) -> str:
    if span.high == math.inf:
        return f"over {write(span.low)}" if 0 < span.low < math.inf else _UNKNOWN
    low, high = write(span.low), write(span.high)
    return high if low == high else f"{low}-{high}"


def _scaled(value: float, units: Sequence[tuple[int, str]], space: str) -> str:
    size, unit = next((one for one in units if value >= one[0]), units[-1])
    digits = 1 if size > 1 and value < 9.95 * size else 0
    return f"{value / size:,.{digits}f}{space}{unit}"


def _dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 100 else format_usd(amount)


def _cap(amount: float) -> Decimal:
    """Round a cap up, so that it can be typed as it is printed."""
    return Decimal(repr(amount)).quantize(_CAP_STEP, ROUND_CEILING)


def _bases(lines: Sequence[Line]) -> Iterator[str]:
    """Say what each likely range comes from."""
    if guessed := [_name(line) for line in lines if not line.episodes]:
        names = (
            "Every range" if len(guessed) == len(lines) else f"The range of {', '.join(guessed)}"
        )
        yield f"{names} is a broad guess. Play a few levels, and it will come from those."
    for line in (line for line in lines if line.episodes):
        tiers = ", ".join(tier.name for tier in line.guessed)
        yield (
            f"{_name(line)}: from {counted(line.episodes, 'finished episode')} in this database"
            + (f"; it has none on {tiers}, where the calls are a guess." if tiers else ".")
        )


def _caveats(estimate: Estimate, lines: Sequence[Line]) -> Iterator[str]:
    if half_played := sum(line.half_played for line in lines):
        yield f"Only the calls that are left are counted in {counted(half_played, 'begun case')}."
    if in_batch := sum(line.in_batch for line in lines):
        yield f"Not counted: {counted(in_batch, 'call')} already submitted in a batch."
    for configured in {line.configured.name: line.configured for line in lines}.values():
        if configured.kind == "paid" and not has_price(configured):
            yield f"{configured.name} will not run: {NO_PRICE}."
        elif configured.keys.batch and not configured.provider.batch_only:
            yield (
                f"{configured.name} plays in batches, at half price. Each turn can take up to 24 h."
            )
    yield from estimate.notices
    for game in estimate.unbounded_games:
        yield f"{game} has no `most_turns_left` method, so its worst case is unknown."
    for model, why in estimate.unreached.items():
        yield f"{model} could not be checked, and is taken to be unchanged: {why}"
    for reason, cases in estimate.unplayable.items():
        yield f"Left out, {counted(cases, 'case')} that cannot be played: {reason}"
    if not estimate.lines and not estimate.unplayable:
        yield "The selection has no case of a model."


def _about_the_cap(lines: Sequence[Line], cap: float | None) -> Iterator[str]:
    caps = [line.smallest_cap for line in lines if line.smallest_cap is not None]
    if not caps:
        return
    yield f"The smallest --bench-max-cost that lets one call start is {_cap(min(caps))}."
    likely = sum(line.likely.dollars.high for line in lines if line.smallest_cap is not None)
    if cap is not None and cap < min(caps):
        yield f"Your cap of ${cap:g} would start no call."
    elif cap is not None and cap < likely + max(caps):
        yield f"Your cap of ${cap:g} may stop the run early; the same command then resumes it."
