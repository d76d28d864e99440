"""Finds the grids that a reply draws in plain text, Markdown or LaTeX, and reads their cells."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from puzzlebench.api import CUT

# No `x`: solvers cross out empty cells with it, and puzzle files mark filled ones.
_CELLS = str.maketrans("█■⬛·□⬜❓", "###...?", " \t\r,|`*&$\\{}[]\"'“”\N{VARIATION SELECTOR-16}")
_DIGITS = str.maketrans("10", "#.")
_LATEX_CELLS = {r"\blacksquare": "#", r"\square": ".", r"\cdot": "."}
_MARKUP = re.compile(
    r"</?\w++[\w =\"]{0,20}+>|\\(?:begin|end)(?:\{[\w|]*+\})++|\\(?:boxed|hline|text\w*+)"
    r"|\([\d ,]*+\)|(?<=\s)\[[\d ,]*+\](?=[\s✓✔✅|]*+$)|[✓✔✅]"  # a clue noted beside its row
)
_ROW = re.compile(f"[#.?]++{CUT}?")
_ROW_LABEL = re.compile(
    r"[\s|>*-]*+(?:(?:row|r)?\s*+(\d{1,3})(?: \([\d ,]++\))?\**+(?:\s*+[:)|]|\.?\s)\**+)?", re.I
)
_DIGIT_ROW = re.compile(
    r"[\s|>*`-]*+(?:(?:row|r)?\s*+(\d{1,3})\**+[:).])?([][01\s,|*`\"']++)", re.I
)
# A blank line ends a block, unless a numbered row other than the first comes next.
_LINE = re.compile(r"^(?!\r?\n[-* ]*+row (?![01]\b)\d).*", re.IGNORECASE | re.MULTILINE)
# A letter that is not of the word "row", before any markup has begun.
_PROSE = re.compile(r"(?:[^<\\a-z]++|[row])*+[a-z]", re.IGNORECASE | re.ASCII)
_LIST_OF_ROWS = re.compile(r"""\[(?:\s*+["'][#.? ]++["']\s*+,?){2,}+\s*+\]""")

_HEADING_LENGTH = 200
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s")
_TOPIC = re.compile(
    r"""\b(?: rows?\W++(?:and\W++)?col\w*+ | as[ ]rows | col\w*+[ ]?\d  # these name no topic
            | (?:of|in|from)[ ](?:\w++[ ]){1,2}(?:grid|answer|solution)
            | (?:after|using|satisf\w*+|match\w*+|meets)[ ](?:\w++[ ]){0,3}col\w*+
            | (?P<columns>col(?:umn)?s?\b|transpos)
            | (?P<rows>(?:rows?|grid|answer|solution|corrected|correction|fixed)\b) )""",
    re.IGNORECASE | re.VERBOSE,
)


class Drawing(NamedTuple):
    start: int
    end: int
    lines: list[str]  # of `#`, `.` and `?`; the last ends in CUT if the reply was cut off there
    topic: str | None = None  # "rows" or "columns", if its heading says which the lines are


class _Line(NamedTuple):
    start: int
    end: int
    number: int | None
    cells: str


def cells_of(text: str) -> str:
    """Write one row as `#`, `.` and `?`, without its markup. Any other character is left in."""
    for command, cell in _LATEX_CELLS.items():
        text = text.replace(command, cell)
    return _MARKUP.sub("", text).translate(_CELLS)


def digits_as_cells(row: str) -> str:
    return row.translate(_DIGITS)


def drawings(reply: str, height: int, width: int) -> list[Drawing]:
    """Find every block of rows in the reply, in order, whatever its size."""
    found = [*_blocks(reply, height, width), *_lists(reply)]
    found.sort()
    marked: list[Drawing] = []
    for drawing in found:
        if marked and drawing.start < marked[-1].end:  # a list with a row on each line
            continue
        start = max(marked[-1].end if marked else 0, drawing.start - _HEADING_LENGTH)
        marked.append(drawing._replace(topic=_topic(reply[start : drawing.start])))
    return marked


def _lists(reply: str) -> Iterator[Drawing]:
    for match in _LIST_OF_ROWS.finditer(reply):
        yield Drawing(*match.span(), list(map(cells_of, re.findall(r"[#.?][#.? ]*", match[0]))))


def _blocks(reply: str, height: int, width: int) -> Iterator[Drawing]:
    """Find the runs of consecutive lines that each hold one row."""
    lines = map(_line, _LINE.finditer(reply))
    for is_grid, group in groupby(lines, lambda line: bool(line.cells)):
        if not is_grid:
            continue
        block = list(group)
        rows = [line.cells for line in block]
        start, end = block[0].start, block[-1].end
        if rows[0].isdecimal():
            # Ones and zeros may be clues, so they count only as a whole grid that has a 0 in it.
            if list(map(len, rows)) != [width] * height or "0" not in "".join(rows):
                continue
            rows = list(map(digits_as_cells, rows))
        # A lone "..." or "###" is prose or Markdown.
        is_cut = rows[-1].endswith(CUT) and "#" in rows[-1]
        if len(rows) >= min(2, height) or is_cut:
            yield Drawing(start, end, rows if _numbered_in_order(block) else [])


def _line(match: re.Match[str]) -> _Line:
    """Read a line's number and cells. It has no cells unless it is a row."""
    text = match[0]
    if _PROSE.match(text):  # as most lines of a long reply are
        return _Line(*match.span(), None, "")
    label = _ROW_LABEL.match(text)
    assert label is not None
    number, cells = label[1], cells_of(text[label.end() :])
    if not _ROW.fullmatch(cells):
        digits = _DIGIT_ROW.fullmatch(text)
        number, cells = (digits[1], re.sub("[^01]", "", digits[2])) if digits else (None, "")
        cells = cells if len(cells) > 1 else ""
    return _Line(*match.span(), int(number) if number else None, cells)


def _numbered_in_order(block: list[_Line]) -> bool:
    numbers = [line.number for line in block if line.number is not None]
    return all(first <= second for first, second in pairwise(numbers))


def _topic(text_before: str) -> str | None:
    """Tell whether the sentence that introduces a block speaks last of rows or of columns."""
    sentences = _SENTENCE_END.split(re.sub(r"```\w*", "", text_before))
    heading = next((one for one in reversed(sentences) if re.search("[A-Za-z]{3}", one)), "")
    topics = [topic.lastgroup for topic in _TOPIC.finditer(heading) if topic.lastgroup]
    return topics[-1] if topics and not heading.endswith((".", "!")) else None
