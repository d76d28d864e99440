"""A matplotlib figure laid out in points, narrow enough to be read on a phone."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from puzzlebench.report.charts.palette import PALETTE
from puzzlebench.report.charts.spec import Axis, Chart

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
