"""Drawing a chart with matplotlib. Slow to import, so only a chart that changed comes here."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D, Transform

from puzzlebench.report.charts.canvas import (
    LETTER,
    LINE,
    STYLE,
    WIDTH,
    Canvas,
    Key,
    style_axis,
    wrapped,
)
from puzzlebench.report.charts.palette import PALETTE
from puzzlebench.report.charts.placement import Box, Place, place_labels
from puzzlebench.report.charts.spec import Axis, Bars, Chart, Lines, Point, Reference, Scatter
from puzzlebench.report.places import spans

# Where a model ran: its colour, and the hatch and marker that say the same without colour.
_CLOUD = ("cloud", PALETTE["orange"], "////", "s")
_KINDS = {
    "local": ("local", PALETTE["blue"], "", "o"),
    "paid": _CLOUD,
    "subscription": _CLOUD,
    "person": ("person", PALETTE["green"], "....", "^"),
    "mock": ("mock", PALETTE["purple"], "", "D"),  # its label says so too
}
_SERIES = (
    ("blue", "o"),
    ("orange", "s"),
    ("green", "^"),
    ("purple", "D"),
    ("red", "v"),
    ("sky", "X"),
)
_DASHES = ((0, (5, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (0, (10, 3)), (0, (2.5, 1.5)))
_BAR = 11
_TINT = 0.7  # of a bar, so that its interval stands out in either theme
_FLOOR: dict[str, Any] = {"mec": PALETTE["ink"], "clip_on": False, "zorder": 3}
_NARROW = 340
_NUMBER_LINE = 12


def draw(chart: Chart, salt: str) -> str:
    """The chart as an SVG file, whatever the user's own matplotlib settings."""
    style = matplotlib.style.context(["default", STYLE, {"svg.hashsalt": salt}])
    with style, warnings.catch_warnings():
        # Text stays text, so the browser's fonts matter and matplotlib's do not.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        spec = chart.spec
        if isinstance(spec, Bars):
            return _bars(chart, spec).svg()
        return (_lines(chart, spec) if isinstance(spec, Lines) else _scatter(chart, spec)).svg()


def _bars(chart: Chart, spec: Bars) -> Canvas:
    """Each label stands over its bar, which leaves room for a long name on a narrow screen."""
    labels = [wrapped(bar.label, WIDTH - 20) for bar in spec.bars]
    headings = [wrapped(bar.heading, WIDTH - 20) for bar in spec.bars]
    tops, centres, height = [], [], 0.0
    for heading, label in zip(headings, labels, strict=True):
        tops.append(height)
        height += (LINE + 2) * len(heading.splitlines()) + LINE * (label.count("\n") + 1) + _BAR + 7
        centres.append(height - _BAR)
    kinds = dict.fromkeys(_KINDS[bar.kind] for bar in spec.bars)
    key = [(Patch(fc=(colour, _TINT), hatch=hatch), name) for name, colour, hatch, _ in kinds]
    top_key = [*key, *_reference_key(spec.references)]
    below = 6 if spec.axis.scale == "none" else 44
    canvas = Canvas(chart, height=height, top_key=top_key, left=12, right=58, below=below)
    axes = canvas.axes
    halo = {"fc": PALETTE["surface"], "lw": 0, "pad": 0.5}
    for bar, heading, label, top, y in zip(spec.bars, headings, labels, tops, centres, strict=True):
        _, colour, hatch, _ = _KINDS[bar.kind]
        axes.barh(y, bar.value, _BAR, fc=(colour, _TINT), hatch=hatch)
        if bar.interval:
            axes.plot(bar.interval, (y, y), "|-", c=PALETTE["ink"], lw=1.1, ms=6, clip_on=False)
        if bar.floor is not None:
            axes.plot(bar.floor, y, "D", ms=5, mfc=PALETTE["surface"], **_FLOOR)
        across = axes.get_yaxis_transform()
        if heading:
            axes.text(0, top + 2, heading, transform=across, va="top", weight="bold", bbox=halo)
        axes.text(0, y - _BAR * 0.7, label, transform=across, va="bottom", bbox=halo)
        axes.text(1.02, y, bar.text, transform=across, va="center", weight="bold")
    for reference, look in _reference_looks(spec.references):
        axes.axvline(reference.value, clip_on=False, **look)
    axes.set(ylim=(height, 0), yticks=[])
    if spec.axis.scale in ("percent", "none"):
        axes.set_xlim(0, 1)
    style_axis(axes.xaxis, spec.axis)
    axes.grid(axis="x")
    return canvas


def _lines(chart: Chart, spec: Lines) -> Canvas:
    looks: list[dict[str, Any]] = [
        {"color": PALETTE[colour], "marker": marker, "ms": 5.5, "lw": 1.6}
        for colour, marker in _SERIES
    ]
    pairs = list(zip(spec.series, looks, strict=False))
    for (series, look), dashes in zip(pairs, ("-", *_DASHES), strict=False):
        look["ls"] = "-" if series.curve is None else dashes  # a curve has no marker to name it
    key = [(Line2D([], [], **look), series.label) for series, look in pairs if series.points]
    if spec.diagonal:
        key.append((Line2D([], [], c=PALETTE["grey"], lw=1), spec.diagonal))
    width, height = (_NARROW, 140) if spec.narrow else (WIDTH, 190)
    canvas = Canvas(chart, key=[*key, *_reference_key(spec.references)], height=height, width=width)
    axes = canvas.axes
    _set_scales(axes, spec.x, spec.y)
    for index, (series, look) in enumerate(pairs):
        # Side by side by a hair, so that equal figures do not hide each other.
        shifted = axes.transData + Affine2D().translate(3 * (index - (len(pairs) - 1) / 2), 0)
        xs, ys = [point.x for point in series.points], [point.y for point in series.points]
        axes.update_datalim(list(zip(xs, ys, strict=True)))
        _intervals(axes, series.points, look["color"], shifted)
        shown = look if series.curve is None else look | {"ls": ""}
        axes.plot(xs, ys, transform=shifted, clip_on=False, **shown)
        if series.curve:
            axes.plot(*zip(*series.curve, strict=True), c=look["color"], ls=look["ls"], lw=1.6)
    if spec.diagonal:
        axes.plot((0, 1), (0, 1), c=PALETTE["grey"], lw=1, zorder=1)
    _finish(axes, spec.x, spec.y, spec.references)
    return canvas


def _scatter(chart: Chart, spec: Scatter) -> Canvas:
    """Dots carry numbers and the key their names, since thirty names would bury the plot."""
    kinds = dict.fromkeys(_KINDS[dot.kind] for dot in spec.dots)
    key = [*((_dot(kind), kind[0]) for kind in kinds), *_reference_key(spec.references)]
    names = [(_dot(_KINDS[dot.kind]), f"{dot.place}: {dot.label}") for dot in spec.dots]
    canvas = Canvas(chart, top_key=key, key=names, height=210)
    axes = canvas.axes
    _set_scales(axes, spec.x, spec.y)
    for kind in kinds:
        points = [dot.point for dot in spec.dots if _KINDS[dot.kind] == kind]
        _intervals(axes, points, kind[1], axes.transData)
        xs, ys = [point.x for point in points], [point.y for point in points]
        axes.plot(xs, ys, ls="", c=kind[1], marker=kind[3], ms=6, clip_on=False)
    _finish(axes, spec.x, spec.y, spec.references)
    _number_dots(axes, spec)
    return canvas


def _number_dots(axes: Axes, spec: Scatter) -> None:
    """Dots that nearly coincide share one label. A label that had to move away has a line."""
    places = [tuple(axes.transData.transform((d.point.x, d.point.y))) for d in spec.dots]
    groups: dict[Place, dict[int, str]] = {}
    for dot, at in zip(spec.dots, places, strict=True):
        shared = next((other for other in groups if math.dist(at, other) < LETTER), at)
        groups.setdefault(shared, {})[dot.index] = dot.place
    texts = [wrapped(spans(group), 100, max_lines=20).splitlines() for group in groups.values()]
    wanted = [
        Box(*at, LETTER * max(map(len, lines)) + 5, _NUMBER_LINE * len(lines))
        for at, lines in zip(groups, texts, strict=True)
    ]
    left, bottom, width, height = axes.bbox.bounds
    area = Box(left + width / 2, bottom + height / 2, width + 16, height + 16)
    to_data = axes.transData.inverted().transform
    for at, lines, box in zip(groups, texts, place_labels(wanted, places, area), strict=True):
        axes.annotate(
            "\n".join(lines),
            tuple(to_data(at)),
            tuple(to_data(box[:2])),
            size=9.5,
            ha="center",
            va="center",
            bbox={"fc": PALETTE["surface"], "lw": 0, "pad": 0.3},
            arrowprops={"arrowstyle": "-", "color": PALETTE["muted"], "lw": 0.5, "shrinkA": 0},
        )


def _dot(kind: tuple[str, str, str, str]) -> Line2D:
    return Line2D([], [], ls="", c=kind[1], marker=kind[3], ms=6)


def _intervals(axes: Axes, points: Sequence[Point], colour: str, transform: Transform) -> None:
    xs: list[float] = []
    ys: list[float] = []
    for point in points:
        if point.interval:
            xs += [point.x, point.x, math.nan]
            ys += [*point.interval, math.nan]
            axes.update_datalim([(point.x, end) for end in point.interval])
    axes.plot(xs, ys, c=colour, lw=1, alpha=0.45, transform=transform)


def _set_scales(axes: Axes, x: Axis, y: Axis) -> None:
    axes.set_xscale("log" if x.scale == "log" else "linear")
    axes.set_yscale("log" if y.scale == "log" else "linear")
    axes.margins(x=0.08)


def _finish(axes: Axes, x: Axis, y: Axis, references: Sequence[Reference] = ()) -> None:
    for reference, look in _reference_looks(references):
        axes.axhline(reference.value, **look)
        axes.update_datalim([(1, reference.value)], updatex=False)
    axes.update_datalim([(at, 0) for at, _ in x.ticks], updatey=False)
    axes.update_datalim([(1, 0)], updatex=False)
    axes.autoscale_view()
    if x.scale == "percent":
        axes.set_xlim(-0.03, 1.03)
    if y.scale == "percent":
        axes.set_ylim(-0.04, 1.04)
    style_axis(axes.xaxis, x)
    style_axis(axes.yaxis, y)
    axes.grid(axis="y")


def _reference_looks(references: Sequence[Reference]) -> list[tuple[Reference, dict[str, Any]]]:
    return [
        (reference, {"c": PALETTE["muted"], "lw": 1.1, "ls": _DASHES[index % len(_DASHES)]})
        for index, reference in enumerate(references)
    ]


def _reference_key(references: Sequence[Reference]) -> Key:
    return [(Line2D([], [], **look), each.label) for each, look in _reference_looks(references)]
