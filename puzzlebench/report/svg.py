"""Draws a chart as SVG, top to bottom, narrow enough to be read on a phone. Lengths are in points.

Every look is an attribute and never a style, so that a strict Content-Security-Policy leaves it be.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from puzzlebench.report.charts import Axis, Bar, Bars, Chart, Lines, Point, Reference, Scatter
from puzzlebench.tables.layout import spans

# The light theme's colours. report.css replaces each with the reader's theme's.
SURFACE, RULE, GREY, MUTED, INK = "#ffffff", "#e2dfd8", "#a7a9ad", "#5d636b", "#1c2127"
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#e69f00", "#009e73", "#b8639a"
RED, SKY = "#c94f00", "#56b4e9"

_WIDTH, _NARROW, _MARGIN = 390, 340, 4
_FONT, _LINE, _BAR, _KEY_SIGN = 11, 14, 11, 32
_BOLD = 1.14  # times as wide

# Markers, as paths about a point.
_CIRCLE = "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0"
_SQUARE = "m-2.7-2.7h5.4v5.4h-5.4z"
_TRIANGLE = "m0-3.5l3.5 6.3h-7z"
_DIAMOND = "m0-3.8l3.8 3.8l-3.8 3.8l-3.8-3.8z"
_WEDGE = "m0 3.5l3.5-6.3h-7z"
_HOURGLASS = "m-3-3h6l-6 6h6z"
_DASHES = ("5 3", "1 2", "6 2 1 2", "10 3", "2.5 1.5")


class _Look(NamedTuple):
    """A colour, with the marker and the stripes that say the same without colour."""

    colour: str
    marker: str
    stripes: str = ""
    name: str = ""


_CLOUD = _Look(ORANGE, _SQUARE, "1.2 4", "cloud")
_KINDS = {
    "local": _Look(BLUE, _CIRCLE, "", "local"),
    "paid": _CLOUD,
    "subscription": _CLOUD,
    "person": _Look(GREEN, _TRIANGLE, "1 2 1 8", "person"),
    "mock": _Look(PURPLE, _DIAMOND, "", "mock"),  # its label says so too
    "imported": _Look(RED, _WEDGE, "3 2", "imported"),
}
_SERIES = [*dict.fromkeys(_KINDS.values()), _Look(SKY, _HOURGLASS)]

Place = tuple[float, float]
Key = Sequence[tuple[str, str]]  # signs, each drawn from (0, 0) to (24, 0), and what they mean


def draw(chart: Chart) -> str:
    """Return the chart as an `svg` element, which is also a whole file."""
    spec = chart.spec
    sheet = _Sheet(_NARROW if isinstance(spec, Lines) and spec.narrow else _WIDTH)
    sheet.paragraph(chart.heading, size=12, bold=True)
    sheet.paragraph(chart.note, size=9.5, fill=MUTED)
    sheet.y += 4
    if isinstance(spec, Bars):
        _draw_bars(sheet, spec)
    elif isinstance(spec, Lines):
        _draw_lines(sheet, spec)
    else:
        _draw_scatter(sheet, spec)
    return sheet.svg()


class _Sheet:
    """The elements so far, and `y`, under which there is nothing yet."""

    def __init__(self, width: float) -> None:
        self.width = width
        self.y: float = _MARGIN
        self.elements: list[str] = []

    def add(self, *elements: str) -> None:
        self.elements += elements

    def paragraph(self, text: str, size: float = _FONT, bold: bool = False, **look: Any) -> None:
        for line in _wrapped(text, self.width - 2 * _MARGIN, size, bold):
            self.y += 1.25 * size
            self.add(_text(line, _MARGIN, self.y - 3, size, bold, **look))

    def key(self, key: Key) -> None:
        """List signs and their meanings, in as many columns as fit."""
        room = self.width - 2 * _MARGIN
        widest = max((_KEY_SIGN + _text_width(label) + 6 for _, label in key), default=room)
        columns = max(1, int(room // widest))
        for index, (sign, label) in enumerate(key):
            x = _MARGIN + index % columns * widest
            self.y += 0 if index % columns else _LINE + 1
            self.add(_tag("g", sign, transform=f"translate({_point(x, self.y - 7)})"))
            for number, line in enumerate(_wrapped(label, room - _KEY_SIGN)):
                self.y += _LINE if number else 0
                self.add(_text(line, x + _KEY_SIGN, self.y - 3))
        self.y += 6

    def svg(self) -> str:
        width, height = self.width, math.ceil(self.y + _MARGIN)
        return _tag(
            "svg",
            _tag("rect", width=width, height=height, fill=SURFACE) + "".join(self.elements),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width} {height}",
            width=f"{width}pt",
            height=f"{height}pt",
            font_family="Helvetica, Arial, sans-serif",
            font_size=_FONT,
            fill=INK,
        )


@dataclass(frozen=True)
class _Scale:
    """Gives the place of a value along an axis. One past either end is put at that end."""

    axis: Axis
    low: float
    high: float
    start: float
    end: float

    @classmethod
    def of(cls, axis: Axis, values: Iterable[float], start: float, end: float) -> "_Scale":
        if axis.scale == "percent":
            return cls(axis, 0, 1, start, end)
        known = [value for value in (*values, *dict(axis.ticks)) if math.isfinite(value)]
        if axis.scale == "log":
            known = [value for value in known if value > 0] or [1]
            return cls(axis, min(known) / 1.15, max(known) * 1.15, start, end)
        low, high = min(known, default=0), max(known, default=0)
        return cls(axis, low, high if high > low else low + 1, start, end)

    def __call__(self, value: float) -> float:
        ends = min(max(value, self.low), self.high), self.low, self.high
        value, low, high = map(math.log, ends) if self.axis.scale == "log" else ends
        return self.start + (self.end - self.start) * (value - low) / (high - low)

    @property
    def ticks(self) -> Sequence[tuple[float, str]]:
        """Round numbers, as people write them."""
        low, high = self.low, self.high
        if self.axis.ticks:
            return self.axis.ticks
        if self.axis.scale == "percent":
            return [(quarter / 4, f"{25 * quarter}%") for quarter in range(5)]
        if self.axis.scale == "log" and high > 5 * low:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            multiples = (1,) if high > 100 * low else (1, 2, 5)
            values = [m * 10.0**k for k in powers[:: len(powers) // 8 + 1] for m in multiples]
        else:
            unit = 10.0 ** math.floor(math.log10((high - low) / 5))
            step = next(m * unit for m in (1, 2, 5, 10, 20) if (high - low) / (m * unit) <= 5)
            values = [k * step for k in range(math.floor(low / step), math.ceil(high / step) + 1)]
        slack = 1e-9 * min(high - low, abs(high) or 1)
        return [(value, _short(value)) for value in values if low - slack <= value <= high + slack]


def _draw_bars(sheet: _Sheet, spec: Bars) -> None:
    kinds = dict.fromkeys(_KINDS[bar.kind] for bar in spec.bars)
    sheet.key([*((_bar(0, 24, 0, k), k.name) for k in kinds), *_reference_key(spec.references)])
    starts = [at for at, bar in enumerate(spec.bars) if bar.heading or at == 0]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        bars = spec.bars[start:end]
        sheet.paragraph(bars[0].heading, bold=True)
        axis = bars[0].axis or spec.axis
        axis = replace(axis, label="") if axis.label in bars[0].heading else axis
        _draw_bar_group(sheet, bars, axis, spec.references)


def _draw_bar_group(
    sheet: _Sheet, bars: Sequence[Bar], axis: Axis, references: Sequence[Reference]
) -> None:
    """Draw each bar under its label, which leaves room for a long name on a narrow screen."""
    values = [value for bar in bars for value in (bar.value, *(bar.interval or ()))]
    right = sheet.width - 16 - max(36, *(_text_width(bar.text, bold=True) for bar in bars))
    x = _Scale.of(axis, [0, *values, *(each.value for each in references)], 14, right)
    top, behind = sheet.y, len(sheet.elements)
    halo = {"stroke": SURFACE, "stroke_width": 3, "paint_order": "stroke"}
    labels = []
    for bar in bars:
        for line in _wrapped(bar.label, sheet.width - x.start - _MARGIN):
            sheet.y += _LINE
            labels.append(_text(line, x.start, sheet.y - 3))
        y = sheet.y + _BAR / 2 + 1
        sheet.add(_bar(x(0), x(bar.value), y, _KINDS[bar.kind]))
        if bar.interval:
            low, high = map(x, bar.interval)
            sheet.add(_line(f"M{_point(low, y - 3)}v6v-3H{high:.1f}v-3v6", INK))
        if bar.floor is not None:
            sheet.add(_marker(x(bar.floor), y, _Look(INK, _DIAMOND), hollow=True))
        labels.append(_text(bar.text, right + 10, y + 4, bold=True))
        sheet.y += _BAR + 7

    def upright(value: float) -> str:
        return f"M{_point(x(value), top)}V{sheet.y:.1f}"

    sheet.elements.insert(behind, _line("".join(upright(at) for at, _ in x.ticks), RULE))
    sheet.add(*(_dashed(upright(each.value), k) for k, each in enumerate(references)))
    sheet.add(_tag("g", "".join(labels), **halo))
    _draw_x_axis(sheet, x)


def _draw_lines(sheet: _Sheet, spec: Lines) -> None:
    points = [point for series in spec.series for point in series.points]
    points += [Point(*at) for series in spec.series for at in series.curve or ()]
    x, y = _draw_plot(sheet, spec, points, height=140 if spec.narrow else 190)
    if spec.diagonal:
        sheet.add(_line(_joined([(x(0), y(0)), (x(1), y(1))]), GREY))
    key = []
    for index, (series, look) in enumerate(zip(spec.series, _SERIES, strict=False)):
        # Side by side by a hair, so that equal figures do not hide each other. Not so on a scale
        # of rates, where a point could then seem to be past 100%.
        shift = 0 if spec.x.scale == "percent" else 3 * (index - (len(spec.series) - 1) / 2)
        if series.curve is None:
            path, dashes = [(x(point.x) + shift, y(point.y)) for point in series.points], None
        else:  # a curve has no marker to name it
            path, dashes = [(x(a), y(b)) for a, b in series.curve], (None, *_DASHES)[index]
        sheet.add(_line(_joined(path), look.colour, 1.6, stroke_dasharray=dashes))
        sheet.add(*(_dot(point, x(point.x) + shift, y, look) for point in series.points))
        sign = _line("M0 0h24", look.colour, 1.6, stroke_dasharray=dashes) + _marker(12, 0, look)
        key += [(sign, series.label)] if series.points else []
    key += [(_line("M0 0h24", GREY), spec.diagonal)] if spec.diagonal else []
    sheet.key([*key, *_reference_key(spec.references)])


def _draw_scatter(sheet: _Sheet, spec: Scatter) -> None:
    """Draw numbered dots and a key of their names, since thirty names would bury the plot."""
    kinds = dict.fromkeys(_KINDS[dot.kind] for dot in spec.dots)
    sheet.key([*((_marker(12, 0, k), k.name) for k in kinds), *_reference_key(spec.references)])
    x, y = _draw_plot(sheet, spec, [dot.point for dot in spec.dots], height=210)
    sheet.add(*(_dot(dot.point, x(dot.point.x), y, _KINDS[dot.kind]) for dot in spec.dots))

    places = [(x(dot.point.x), y(dot.point.y)) for dot in spec.dots]
    groups: dict[Place, dict[int, str]] = {}  # dots that nearly coincide share one label
    for dot, at in zip(spec.dots, places, strict=True):
        shared = next((other for other in groups if math.dist(at, other) < 6), at)
        groups.setdefault(shared, {})[dot.index] = dot.place
    texts = [_wrapped(spans(group), 100, 9.5) for group in groups.values()]
    wanted = [
        Box(*at, max(_text_width(line, 9.5) for line in lines) + 3, 12 * len(lines))
        for at, lines in zip(groups, texts, strict=True)
    ]
    area = Box((x.start + x.end) / 2, (y.start + y.end) / 2, x.end - x.start + 30, 210 + 16)
    boxes = place_labels(wanted, places, area)
    sheet.add(*(_line(_joined([a, b[:2]]), MUTED, 0.5) for a, b in zip(groups, boxes, strict=True)))
    for lines, box in zip(texts, boxes, strict=True):
        left, top = box.x - box.width / 2, box.y - box.height / 2
        sheet.add(_tag("rect", x=left, y=top, width=box.width, height=box.height, fill=SURFACE))
        for number, line in enumerate(lines):
            sheet.add(_text(line, box.x, top + 12 * number + 9.5, 9.5, text_anchor="middle"))
    sheet.key([(_marker(12, 0, _KINDS[d.kind]), f"{d.place}: {d.label}") for d in spec.dots])


def _draw_plot(
    sheet: _Sheet, spec: Lines | Scatter, points: Sequence[Point], height: float
) -> tuple[_Scale, _Scale]:
    """Draw the axes and the references, and return scales that hold the points."""
    heights = [value for point in points for value in (point.y, *(point.interval or ()))]
    heights += [0, *(each.value for each in spec.references)]
    y = _Scale.of(spec.y, heights, sheet.y + 8 + height, sheet.y + 8)
    left, right = 24 + max([26, *(_text_width(text) for _, text in y.ticks)]), sheet.width - 8
    x = _Scale.of(spec.x, [point.x for point in points], left + 22, right - 20)

    def level(value: float) -> str:
        return f"M{_point(left + 4, y(value))}H{right}"

    sheet.add(_line("".join(level(at) for at, _ in y.ticks), RULE))
    sheet.add(*(_dashed(level(each.value), k) for k, each in enumerate(spec.references)))
    sheet.add(
        *(_text(text, left, y(at) + 4, fill=MUTED, text_anchor="end") for at, text in y.ticks)
    )
    for line in _wrapped(spec.y.label, height + 30, most=1):
        turned = f"translate({_point(15, y.end + height / 2)})rotate(-90)"
        sheet.add(_text(line, 0, 0, fill=MUTED, text_anchor="middle", transform=turned))
    sheet.y = y.start + 8
    _draw_x_axis(sheet, x)
    return x, y


def _draw_x_axis(sheet: _Sheet, x: _Scale) -> None:
    marks = "".join(f"M{_point(x(at), sheet.y)}v4" for at, _ in x.ticks)
    sheet.add(_line(f"M{_point(x.start, sheet.y)}H{x.end:.1f}{marks}", GREY))
    room = max(24, (x.end - x.start) / max(len(x.ticks) - 1, 1) - 2)
    lines = 0
    for at, text in x.ticks:
        for number, line in enumerate(_wrapped(text, room, most=3) if x.axis.ticks else [text], 1):
            edge = _MARGIN + _text_width(line) / 2
            place = min(max(x(at), edge), sheet.width - edge), sheet.y + 3 + 13 * number
            sheet.add(_text(line, *place, fill=MUTED, text_anchor="middle"))
            lines = max(lines, number)
    sheet.y += 3 + 13 * lines
    for line in _wrapped(x.axis.label, x.end - x.start + 20):
        sheet.y += _LINE
        sheet.add(_text(line, (x.start + x.end) / 2, sheet.y, fill=MUTED, text_anchor="middle"))
    sheet.y += 8


class Box(NamedTuple):
    """A rectangle, by its centre and size."""

    x: float
    y: float
    width: float
    height: float


_TURNS = np.pi / 8 * np.array([14, 10, 2, 6, 0, 8, 12, 4, 1, 3, 5, 7, 9, 11, 13, 15])
_DIRECTIONS = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1)
_GAPS = np.array([5, 13, 22, 32, 44, 58, 74, 92])[:, None, None]


def place_labels(labels: Sequence[Box], dots: Sequence[Place], area: Box) -> list[Box]:
    """Move each label from its dot to the nearest place in the area where it covers least."""
    taken = np.array([area, *(Box(x, y, 8, 8) for x, y in dots), *labels], dtype=float)
    for index in range(1 + len(dots), len(taken)):
        centre, size = taken[index, :2], taken[index, 2:]
        around = (centre + (_GAPS + size / 2) * _DIRECTIONS).reshape(-1, 1, 2)
        others, sizes = taken[:index, :2], taken[:index, 2:]
        shared = np.clip((size + sizes) / 2 - abs(around - others), 0, np.minimum(size, sizes))
        overlaps = shared[..., 0] * shared[..., 1]
        covered = 100 * (size.prod() - overlaps[:, 0]) + overlaps[:, 1:].sum(axis=1)
        taken[index, :2] = around[covered.round().argmin(), 0]
    return [Box(*box) for box in taken[1 + len(dots) :].tolist()]


def _bar(start: float, end: float, y: float, look: _Look) -> str:
    path = f"M{_point(start, y)}H{end:.1f}"
    bar = _line(path, look.colour, _BAR, opacity=0.7)  # so that its interval stands out
    return bar + (_line(path, SURFACE, _BAR, stroke_dasharray=look.stripes) if look.stripes else "")


def _dot(point: Point, x: float, y: _Scale, look: _Look) -> str:
    ends = [(x, y(end)) for end in point.interval or ()]
    interval = _line(_joined(ends), look.colour, opacity=0.45)
    return interval + _marker(x, y(point.y), look, point.hollow)


def _marker(x: float, y: float, look: _Look, hollow: bool = False) -> str:
    fill = SURFACE if hollow else look.colour
    return _tag("path", d=f"M{_point(x, y)}{look.marker}", fill=fill, stroke=look.colour)


def _reference_key(references: Sequence[Reference]) -> Key:
    return [(_dashed("M0 0h24", k), each.label) for k, each in enumerate(references)]


def _dashed(path: str, index: int) -> str:
    return _line(path, MUTED, 1.1, stroke_dasharray=_DASHES[index % len(_DASHES)])


def _line(path: str, colour: str, width: float | None = None, **look: Any) -> str:
    return path and _tag("path", d=path, fill="none", stroke=colour, stroke_width=width, **look)


def _joined(places: Sequence[Place]) -> str:
    return "".join(f"{'L' if k else 'M'}{_point(*at)}" for k, at in enumerate(places))


def _point(x: float, y: float) -> str:
    return f"{x:.1f} {y:.1f}"


def _text(
    text: str, x: float, y: float, size: float = _FONT, bold: bool = False, **look: Any
) -> str:
    font = {"font_size": None if size == _FONT else size, "font_weight": "bold" if bold else None}
    return _tag("text", escape(text), x=x, y=y, **font, **look)


def _tag(name: str, content: str = "", **attributes: object) -> str:
    """Write an element. No attribute ever holds a user's text, so none is escaped."""
    written = "".join(
        f' {key.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{content}</{name}>" if content else f"<{name}{written}/>"


def _wrapped(
    text: str, width: float, size: float = _FONT, bold: bool = False, most: int = 12
) -> list[str]:
    """Break text into lines of printable letters, since XML cannot hold a control character."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    lines = list(_lines(printable.strip(), width / size / (_BOLD if bold else 1)))
    return [*lines[: most - 1], lines[most - 1][:-2] + "…"] if lines[most:] else lines


def _lines(text: str, ems: float) -> Iterator[str]:
    while text:
        fits = max(1, sum(used <= ems for used in accumulate(map(_ems, text[:200]))))
        gaps = [gap.end() for gap in re.finditer(r" |[-/](?=.)", text[: fits + 1])]
        end = fits if fits == len(text) else min(max(gaps, default=fits), fits)
        yield text[:end].rstrip()
        text = text[end:].lstrip()


def _text_width(text: str, size: float = _FONT, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


@cache
def _ems(letter: str) -> float:
    """Return a letter's width in a wide font, since the reader's machine chooses the font."""
    if letter in " ijl.,:;'|/I":
        return 0.31
    if letter in "ftr-()[]!":
        return 0.4
    if letter in "mwMW%@" or unicodedata.east_asian_width(letter) in "WFA":
        return 1
    return 0.63 if letter.isascii() and (letter.islower() or letter.isdigit()) else 0.8


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:z.9f}".rstrip("0").rstrip(".")
