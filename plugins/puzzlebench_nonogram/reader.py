"""Reads a grid and a confidence from a reply. A grid is never padded, trimmed or turned."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from puzzlebench.api import CUT, last_answer
from puzzlebench_nonogram.drawn_grids import Drawing, cells_of, digits_as_cells, drawings
from puzzlebench_nonogram.puzzle import Grid, columns_of

_ROW = re.compile(r"[#.?]+")
_BETWEEN_ROWS = re.compile(r"</?\w++>|\\n|[\n/;]")
_GRID_KEY = re.compile(r"""\bgrid["'”]\s*+:|\{\s*+grid\s*+:""", re.I)
_INVERTED_LEGEND = re.compile(r"(?:\b0|[⬜□]\ufe0f?) ?(?:=|is|means|for) ?(?:filled|black)", re.I)
_PERCENT = re.compile(r"(\d++(?:\.\d++)?)[ ]*+(?:%|(?:/|out[ ]of)[ ]*+(\d++))?", re.I)
_STATED_CONFIDENCE = re.compile(
    rf"""confidence (?:[ ]level|[ ]score)? (?:[ ]*+\([^()\n]{{0,20}}\))?  # "confidence (0-100)"
         (?:[ \t\r*_"'”`:=~>${{}}] | \b(?:is|of|about)\b | \\boxed)*+
         (?:\n[\s*]*+(?=[\d.]++[%*\r ]*+$))?                 # on a later line only if alone there
         (?P<value>(?>{_PERCENT.pattern})) (?!{CUT}\Z)""",
    re.I | re.MULTILINE | re.VERBOSE,
)


class Reading(NamedTuple):
    grid: Grid
    confidence: float | None


class _Stated(NamedTuple):
    """A grid of the right size that a reply states, whether or not it is the last."""

    grid: Grid
    fields: Mapping[str, Any]


def read_reply(reply: str, height: int, width: int) -> Reading | None:
    """Read the reply's last grid, if it has the right size, and its confidence."""
    drawn = drawings(reply, height, width)
    grid, stated = _last_grid(reply, drawn, height, width)
    if grid and columns_of(grid) != grid and any(one.grid == columns_of(grid) for one in stated):
        # It repeats an earlier grid column by column, though no heading may say so.
        drawn = [
            one._replace(topic=one.topic or "columns") if one.lines == grid else one
            for one in drawn
        ]
        grid, stated = _last_grid(reply, drawn, height, width)
    if grid is None or (_INVERTED_LEGEND.search(reply) and not all(row in reply for row in grid)):
        return None
    return Reading(grid, _confidence_in(reply, grid, stated, drawn))


def write_reply(grid: Grid, confidence: int) -> str:
    return json.dumps({"grid": list(grid), "confidence": confidence})


def _last_grid(
    reply: str, drawn: Sequence[Drawing], height: int, width: int
) -> tuple[Grid | None, list[_Stated]]:
    stated = []

    def convert(fields: Mapping[str, Any]) -> Grid | None:
        grid = _rows(fields["grid"])
        if len(grid) != height or not all(len(r) == width and _ROW.fullmatch(r) for r in grid):
            return None
        stated.append(_Stated(grid, fields))
        return grid

    of_columns = [one for one in drawn if one.topic == "columns"]
    text = _with_cells_hidden(reply, of_columns)
    spans = [(one.start, one.end, {"grid": one.lines}) for one in drawn if one.topic != "columns"]
    grid = last_answer(text, "grid", convert, unmarked=spans)
    # A list of the grid's own columns is a check. Any other may be a new, unreadable answer.
    columns = set(columns_of(grid or []))
    if doubts := [one for one in of_columns if _differs(one, columns)]:
        spans += [(one.start, one.end, {"grid": []}) for one in doubts]
        grid = last_answer(text, "grid", convert, unmarked=spans)
    return grid, stated


def _confidence_in(
    reply: str, grid: Grid, stated: Sequence[_Stated], drawn: Sequence[Drawing]
) -> float | None:
    """Find the confidence in the grid's own object, or else the last that is stated for it."""
    for other, fields in reversed(stated):
        if other == grid and "confidence" in fields:
            return _confidence(str(fields["confidence"]))
    of_rows = [one for one in drawn if one.topic != "columns"]
    if all(one.grid == grid for one in stated) and all(one.lines == grid for one in of_rows[:-1]):
        return _stated_confidence(reply)
    # There was a draft, and a confidence that comes before the last grid may be the draft's.
    ends = [key.end() for key in _GRID_KEY.finditer(reply)] + [one.end for one in of_rows]
    return _stated_confidence(reply[max(ends, default=0) :])


def _with_cells_hidden(reply: str, hidden: Sequence[Drawing]) -> str:
    """Make these drawings unreadable as grids, and keep the reply's length."""
    parts: list[str] = []
    position = 0
    for start, end, *_ in hidden:
        parts += reply[position:start], re.sub(r"""[^][\s,"']""", "~", reply[start:end])
        position = end
    return "".join(parts) + reply[position:]


def _differs(drawing: Drawing, columns: set[str]) -> bool:
    return any(line not in columns and not line.endswith(CUT) for line in drawing.lines)


def _rows(value: Any) -> list[str]:
    if isinstance(value, str):
        if " " in value and re.fullmatch(r"[1\s]++", value):  # these may be clues
            return []
        lines = [line for line in _BETWEEN_ROWS.split(value) if cells_of(line)]
        value = lines if len(lines) > 1 else value.split()
    if not isinstance(value, list):
        return []
    return [digits_as_cells(cells_of(_row_text(row))) for row in value]


def _row_text(row: Any) -> str:
    if not isinstance(row, list):
        return row if isinstance(row, str) else ""  # a number has lost its leading zeros
    if not all(isinstance(cell, str | int) for cell in row):
        return ""
    return "".join(str(int(cell) if isinstance(cell, bool) else cell) for cell in row)


def _stated_confidence(text: str) -> float | None:
    values = [match["value"] for match in _STATED_CONFIDENCE.finditer(text)]
    return _confidence(values[-1]) if values else None


def _confidence(text: str) -> float | None:
    match = _PERCENT.fullmatch(text.strip())
    if match is None:
        return None
    value, scale = float(match[1]), float(match[2] or 100)
    if not value <= scale <= 100 or scale == 0:
        return None
    return value * (100 / scale)
