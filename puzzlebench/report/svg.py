"""Drawing a chart with matplotlib. Slow to import, so only a chart that changed comes here."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from math import cos, pi, sin
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D, Transform

from puzzlebench.report.charts import PALETTE, Axis, Bars, Chart, Lines, Point, Reference, Scatter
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


POINTS_AN_INCH = 72
WIDTH = 390
FONT = 11
LINE = 14
LETTER = 5.9  # a generous mean width, since the reader's browser chooses the font
_KEY_HANDLE = 46
_MARGIN = 4
_NOTE_FONT = 9.5
_HEADING_FONT = 12

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a model's name may hold dollar signs
    "font.size": FONT,
    "font.sans-serif": ["DejaVu Sans"],  # always there, and wider than the page's font
    "text.color": PALETTE["ink"],
    "figure.facecolor": PALETTE["surface"],
    "axes.titley": 1,  # saves measuring where a title would go
    "axes.facecolor": "none",
    "axes.edgecolor": PALETTE["grey"],
    "axes.labelcolor": PALETTE["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": PALETTE["rule"],
    "xtick.color": PALETTE["grey"],
    "xtick.labelcolor": PALETTE["muted"],
    "ytick.labelcolor": PALETTE["muted"],
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.35,
    "legend.columnspacing": 1,
    "lines.scale_dashes": False,
    "legend.handlelength": 2.4,
    "legend.handletextpad": 0.5,
    "hatch.color": PALETTE["surface"],
}


Key = Sequence[tuple[Artist, str]]


class Canvas:
    """One plot, with the chart's heading, its note and `top_key` over it, and `key` under it."""

    def __init__(
        self,
        chart: Chart,
        *,
        height: float,
        key: Key = (),
        top_key: Key = (),
        width: float = WIDTH,
        left: float = 56,
        right: float = 18,
        below: float = 44,
    ) -> None:
        self.figure = Figure(dpi=POINTS_AN_INCH)
        bottom = self._add_key(key, 0, width) + below
        total = bottom + height + 8
        total += self._add_key(top_key, total, width)
        total += self._add_text(chart.note, total, width, _NOTE_FONT, color=PALETTE["muted"])
        total += self._add_text(chart.heading, total, width, _HEADING_FONT, weight="bold")
        self.figure.set_size_inches(width / POINTS_AN_INCH, total / POINTS_AN_INCH)
        across = width - left - right
        self.axes = self.figure.add_axes(
            (left / width, bottom / total, across / width, height / total)
        )
        self.axes.xaxis.set_label_coords(0.5, -24 / height)
        self.axes.yaxis.set_label_coords(-42 / across, 0.5)

    def svg(self) -> str:
        out = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(self.figure).print_svg(out, metadata=metadata)  # type: ignore[no-untyped-call]
        return out.getvalue()

    def _add_text(self, text: str, bottom: float, width: float, size: float, **look: Any) -> float:
        """Returns its height."""
        lines = wrapped(text, (width - 2 * _MARGIN) * FONT / size, max_lines=12).splitlines()
        for number, line in enumerate(reversed(lines)):
            at = _MARGIN / POINTS_AN_INCH, (bottom + 6 + 1.25 * size * number) / POINTS_AN_INCH
            self.figure.text(*at, line, size=size, transform=self.figure.dpi_scale_trans, **look)
        return 1.25 * size * len(lines) + 5

    def _add_key(self, key: Key, bottom: float, width: float) -> float:
        """In as many columns as fit. Returns its height."""
        if not key:
            return 0
        labels = [wrapped(label, width - _KEY_HANDLE) for _, label in key]
        widest = max(len(label) for label in labels) * LETTER + _KEY_HANDLE
        columns = max(1, min(len(key), int(width // widest)))
        lines = sum(label.count("\n") + 1 for label in labels)
        height = math.ceil(lines / columns) * (LINE + 1) + 8
        self.figure.legend(
            [handle for handle, _ in key],
            labels,
            loc="upper left",
            bbox_to_anchor=(0, (bottom + height) / POINTS_AN_INCH),
            bbox_transform=self.figure.dpi_scale_trans,
            ncols=columns,
        )
        return height


def wrapped(label: str, width: float, max_lines: int = 6) -> str:
    """Lines of printable text, since XML has no way to write a control character."""
    printable = "".join(letter if letter.isprintable() else " " for letter in label)
    return textwrap.fill(printable, int(width / LETTER), max_lines=max_lines, placeholder="…")


def style_axis(target: MatplotlibAxis, axis: Axis) -> None:
    """Ticks as people write numbers. Set the scale first."""
    target.set_label_text(wrapped(axis.label, WIDTH).partition("\n")[0])
    target.set_minor_locator(NullLocator())
    if axis.ticks:
        room = (WIDTH - 80) / len(axis.ticks)
        target.set_ticks([at for at, _ in axis.ticks], [wrapped(t, room, 2) for _, t in axis.ticks])
    elif axis.scale == "none":
        target.set_ticks([0, 1], ["", ""])
    elif axis.scale == "percent":
        target.set_ticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    else:
        low, high = target.get_view_interval()
        if axis.scale == "log" and high > 5 * low:
            target.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        else:
            target.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        target.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))


def _short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:.8f}".rstrip("0").rstrip(".")


_DOT = 4
_GAPS = (5, 13, 22, 32, 44, 58, 74, 92)
_ANGLES = [turn * pi / 8 for turn in (2, 6, 14, 10, 0, 8, 4, 12, 1, 3, 5, 7, 9, 11, 13, 15)]

Place = tuple[float, float]


class Box(NamedTuple):
    """A rectangle, by its centre and size."""

    x: float
    y: float
    width: float
    height: float

    def overlap(self, other: Box) -> float:
        """The area that the two share."""
        across = _shared(self.x, self.width, other.x, other.width)
        return across * _shared(self.y, self.height, other.y, other.height)


def place_labels(labels: Sequence[Box], dots: Sequence[Place], area: Box) -> list[Box]:
    """Moves each label from its dot to the nearest free place in the area.

    If there is no free place, it takes the one where it covers least.
    """
    taken = [Box(x, y, 2 * _DOT, 2 * _DOT) for x, y in dots]

    def covered(box: Box) -> int:
        outside = box.width * box.height - box.overlap(area)
        return round(2 * outside + sum(map(box.overlap, taken)))

    for x, y, width, height in labels:
        around = [
            Box(x + (gap + width / 2) * cos(a), y + (gap + height / 2) * sin(a), width, height)
            for gap in _GAPS
            for a in _ANGLES
        ]
        free = (box for box in around if not covered(box))
        taken.append(next(free, None) or min(around, key=covered))
    return taken[len(dots) :]


def _shared(a: float, a_size: float, b: float, b_size: float) -> float:
    return max(0, min(a + a_size / 2, b + b_size / 2) - max(a - a_size / 2, b - b_size / 2))
