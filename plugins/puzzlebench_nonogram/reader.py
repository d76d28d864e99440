"""Finding a grid and a confidence in a reply. The last grid counts, and none is ever mended."""

import json
import re
from itertools import groupby
from typing import Any, NamedTuple

from puzzlebench.api import last_object
from puzzlebench_nonogram.puzzle import Grid

# No `x`: solvers cross out empty cells with it, and puzzle files mark filled ones.
_CELLS = str.maketrans("█■·□", "##..", " \t\r,|`")
_DIGITS = str.maketrans("10", "#.")  # only under "grid": in plain text they may be clues
_ROW = re.compile(r"[#.?]+")
_ROW_LABEL = re.compile(r"^[\s|>*-]*+(?:(?:row|r)?\s*+\d++\**+(?:\s*+[:)|]|\.?\s)\**+)?", re.I)
_CLUE_NOTE = re.compile(r"[(\[][\d ,]*+[)\]]|[✓✔]")
_LIST_OF_ROWS = re.compile(r"""\[(?:\s*+["'][#.? ]++["']\s*+,?)++\s*+\]""")
_GRID_KEY = re.compile(r"""\bgrid["']\s*+:|\{\s*+grid\s*+:""", re.I)
_PERCENT = re.compile(r"(\d++(?:\.\d++)?)[ ]*+(?:%|(?:/|out[ ]of)[ ]*+(\d++))?", re.I)
_STATED_CONFIDENCE = re.compile(
    rf"""confidence (?:[ ]level|[ ]score)? (?:[ ]*+\([^()\n]{{0,20}}\))?  # "confidence (0-100)"
         (?:[ \t\r*_"'`:=~] | \b(?:is|of|about)\b)*+
         (?:\n[\s*]*+(?=[\d.]++[%*\r ]*+$))?                 # on a later line only if alone there
         (?P<value>{_PERCENT.pattern})""",
    re.I | re.MULTILINE | re.VERBOSE,
)


class Reading(NamedTuple):
    grid: Grid
    confidence: float | None


class _Block(NamedTuple):
    """Consecutive lines that are all rows of cells."""

    rows: list[str]
    end: int


def read_reply(reply: str, height: int, width: int) -> Reading | None:
    """The JSON object that was asked for, unless a plain grid of the right size replaces it."""
    tail = _GRID_KEY.split(reply)[-1]  # what comes before the last "grid" is a draft
    stated, plain = _read_object(reply, tail), _read_plain(tail, height, after_draft=tail != reply)
    if (
        plain
        and _has_size(plain.grid, height, width)
        and not (stated and stated.grid == plain.grid)
    ):
        return plain
    return stated if stated and _has_size(stated.grid, height, width) else None


def write_reply(grid: Grid, confidence: int) -> str:
    return json.dumps({"grid": list(grid), "confidence": confidence})


def _has_size(grid: Grid, height: int, width: int) -> bool:
    return len(grid) == height and all(len(row) == width and _ROW.fullmatch(row) for row in grid)


def _read_object(reply: str, tail: str) -> Reading | None:
    found = last_object(reply, "grid")
    if found is None:
        return None
    rows = found["grid"]
    if isinstance(rows, str):
        rows = _split_rows(rows)
    if not isinstance(rows, list):
        return None
    grid = [_row_text(row).translate(_DIGITS).translate(_CELLS) for row in rows]
    if "confidence" in found:
        return Reading(grid, _confidence(str(found["confidence"])))
    return Reading(grid, _stated_confidence(tail))


def _split_rows(text: str) -> list[str]:
    rows = [row for row in re.split(r"\\n|[\n/;]", text) if row.strip()]
    return rows if len(rows) > 1 else text.split()


def _row_text(row: Any) -> str:
    if isinstance(row, list):
        return "".join(map(str, row))
    return row if isinstance(row, str) else ""  # a number has lost its leading zeros


def _read_plain(text: str, height: int, *, after_draft: bool) -> Reading | None:
    lines = _LIST_OF_ROWS.sub(_as_lines, text).splitlines()
    # A lone "..." or "###" is prose or Markdown.
    blocks = [block for block in _blocks(lines) if len(block.rows) >= min(2, height)]
    if not blocks:
        return None
    if after_draft or len(blocks) > 1:  # a confidence before the grid may be a draft's
        lines = lines[blocks[-1].end :]
    return Reading(blocks[-1].rows, _stated_confidence("\n".join(lines)))


def _as_lines(rows: re.Match[str]) -> str:
    return "\n".join(["\n", *re.findall(r"""["']([#.? ]+)["']""", rows[0]), "\n"])


def _blocks(lines: list[str]) -> list[_Block]:
    cells = (_CLUE_NOTE.sub("", _ROW_LABEL.sub("", line)).translate(_CELLS) for line in lines)
    blocks, end = [], 0
    for is_grid, group in groupby(cells, lambda row: bool(_ROW.fullmatch(row))):
        rows = list(group)
        end += len(rows)
        if is_grid:
            blocks.append(_Block(rows, end))
    return blocks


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
