"""Finding a grid and a confidence in a reply. The last grid counts, and none is ever mended."""

import json
import re
from itertools import groupby
from typing import Any, NamedTuple

from puzzlebench.api import last_object
from puzzlebench_nonogram.puzzle import Grid

# No `x`: solvers cross out empty cells with it, and puzzle files mark filled ones.
_CELLS = str.maketrans("█■·□", "##..", " \t\r,|`")
_DIGITS = str.maketrans("10", "#.")
_ROW = re.compile(r"[#.?]+")
_ROW_LABEL = re.compile(r"^[\s|>*-]*+(?:(?:row|r)?\s*+\d++\**+(?:\s*+[:)|]|\.?\s)\**+)?", re.I)
_CLUE_NOTE = re.compile(r"[(\[][\d ,]*+[)\]]|[✓✔]")
_GRID_KEY = re.compile(r"""\bgrid["']\s*+:|\{\s*+grid\s*+:""", re.I)
_PERCENT = re.compile(r"\s*+(\d++(?:\.\d++)?)\s*+(?:%|(?:/|out of)\s*+(\d++))?", re.I)
_STATED_CONFIDENCE = re.compile(
    rf"""confidence(?: level| score)?(?:\s*+\([^()\n]{{0,20}}\))?
         (?:[\s*_"'`:=~]|\b(?:is|of|about)\b)*+(?P<value>{_PERCENT.pattern.replace(" ", "[ ]")})""",
    re.I | re.VERBOSE,
)


class Reading(NamedTuple):
    grid: Grid
    confidence: float | None


class _Block(NamedTuple):
    """Consecutive lines that are all rows of cells."""

    rows: list[str]
    start: int
    end: int


def read_reply(reply: str, height: int, width: int) -> Reading | None:
    """The asked-for JSON object or a plain grid, whichever comes last and has the right size."""
    stated = _read_object(reply)
    after_object = _GRID_KEY.split(reply)[-1]
    plain = _read_plain(after_object, height)
    if not _has_size(plain, height, width):
        return stated if _has_size(stated, height, width) else None
    if plain and stated and plain.grid == stated.grid and stated.confidence is not None:
        return stated  # the same grid, only drawn again
    return plain


def write_reply(grid: Grid, confidence: int) -> str:
    return json.dumps({"grid": list(grid), "confidence": confidence})


def _has_size(reading: Reading | None, height: int, width: int) -> bool:
    return (
        reading is not None
        and len(reading.grid) == height
        and all(len(row) == width and _ROW.fullmatch(row) for row in reading.grid)
    )


def _read_object(reply: str) -> Reading | None:
    found = last_object(reply, "grid")
    if found is None:
        return None
    rows = found["grid"]
    if isinstance(rows, str):
        rows = [row for row in re.split(r"\\n|[\n/;]", rows) if row.strip()]
    if not isinstance(rows, list):
        return None
    grid = [_row_text(row).translate(_DIGITS).translate(_CELLS) for row in rows]
    if "confidence" in found:
        return Reading(grid, _confidence(str(found["confidence"])))
    return Reading(grid, _stated_confidence(_GRID_KEY.split(reply)[-1]))


def _row_text(row: Any) -> str:
    if isinstance(row, list):
        return "".join(map(str, row))
    return row if isinstance(row, str) else ""  # a number has lost its leading zeros


def _read_plain(text: str, height: int) -> Reading | None:
    lines = text.splitlines()
    # A lone "..." or "###" is prose or Markdown.
    blocks = [block for block in _blocks(lines) if len(block.rows) >= min(2, height)]
    if not blocks:
        return None
    since_draft = blocks[-2].end if len(blocks) > 1 else 0
    before, after = lines[since_draft : blocks[-1].start], lines[blocks[-1].end :]
    # After a draft, a confidence that comes before the grid may be the draft's.
    around = after if since_draft else before + after
    return Reading(blocks[-1].rows, _stated_confidence("\n".join(around)))


def _blocks(lines: list[str]) -> list[_Block]:
    cells = (_CLUE_NOTE.sub("", _ROW_LABEL.sub("", line)).translate(_CELLS) for line in lines)
    blocks, start = [], 0
    for is_grid, group in groupby(cells, lambda row: bool(_ROW.fullmatch(row))):
        rows = list(group)
        if is_grid:
            blocks.append(_Block(rows, start, start + len(rows)))
        start += len(rows)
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
