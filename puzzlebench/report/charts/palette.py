"""The charts' colours: the light theme's, under the names that report.css gives them."""

import re

PALETTE = {
    "surface": "#ffffff",
    "rule": "#e2dfd8",
    "grey": "#a7a9ad",
    "muted": "#5d636b",
    "ink": "#1c2127",
    "blue": "#0072b2",
    "orange": "#e69f00",
    "green": "#009e73",
    "red": "#c94f00",
    "purple": "#b8639a",
    "sky": "#56b4e9",
}
_VARIABLES = {colour: f"var(--{name})" for name, colour in PALETTE.items()}
_HATCH_FILL = re.compile(r'(<rect [^>]*) fill="(#[0-9a-f]{6})"')
_PAINT = re.compile(r"((?:fill|stroke): )(#[0-9a-f]{6})")


def themed(svg: str) -> str:
    """A chart's file as an element of a page, whose colours follow the reader's theme."""
    element = _HATCH_FILL.sub(r'\1 style="fill: \2"', svg[svg.index("<svg") :])
    return _PAINT.sub(lambda paint: paint[1] + _VARIABLES.get(paint[2], paint[2]), element)
