r"""Writes the summary as LaTeX tables that fit a page, and need only the booktabs package.

Sizes are estimates for `\small` in the `article` class, the narrowest usual page. A table that is
too wide is set tighter, then has its names wrapped, and then is cut into tables of fewer columns.
One that is too long goes on in another table of the same number.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil
from typing import TextIO

from puzzlebench.results.load import Results
from puzzlebench.study.text import plain
from puzzlebench.tables.documents import chosen_tables, standard_tables
from puzzlebench.tables.model import Line, Table

# In points.
_PAGE_WIDTH = 340
_GAP, _TIGHT_GAP = 12, 6
_NARROWEST_NAME = 60
_LINES_A_PAGE = 38
_MOST_FLOATS = 16  # LaTeX fails if many more wait for a page

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "…": r"\ldots{}",
    }
)
# Two hyphens would become a dash, and the line end before a cell would take its [ or * for its own.
_NEEDS_A_GAP = re.compile(r"(?<=-)(?=-)|^(?=[\[*(])")
_QUOTED = re.compile(r'"([^"]*)"')
# A name may break after a sign, and inside a run of letters that no column would hold.
_BREAKS = re.compile(r"(?<=[-/:_])(?=.)|(?<=[^\W_]{8})(?=[^\W_]{3})")


def write_latex(results: Results, columns: Sequence[str], out: TextIO) -> None:
    tables = chosen_tables(results, columns) if columns else standard_tables(results, brief=True)
    out.write("% Written by puzzlebench. Needs \\usepackage{booktabs}.\n")
    floats = 0
    for table in tables:
        parts = [page for narrow in _across(table) for page in _down(narrow)]
        for index, part in enumerate(parts):
            out.writelines(f"{line}\n" for line in _lines(part, continued=index > 0))
            floats += 1
            if floats % _MOST_FLOATS == 0:
                out.write("\\clearpage\n")


def _across(table: Table) -> Iterator[Table]:
    """Cut a table into some that fit across the page. Each has all the columns of names."""
    widths = _natural_widths(table)
    names = [index for index, heading in enumerate(table.headings) if heading.is_text]
    room = _PAGE_WIDTH - sum(min(widths[i], _NARROWEST_NAME) + _TIGHT_GAP for i in names)
    blocks: list[list[int]] = [[]]
    for index in range(len(widths)):
        if index not in names:
            needed = sum(widths[i] + _TIGHT_GAP for i in (*blocks[-1], index)) - _TIGHT_GAP
            if blocks[-1] and needed > room:
                blocks.append([])
            blocks[-1].append(index)
    return (table.only(sorted([*names, *block])) for block in blocks)


def _down(table: Table) -> Iterator[Table]:
    """Cut a table into some that fit down the page, with their caption and footnotes."""
    wrapped = _wrapped_widths(table)
    page: list[Line] = []
    used, notes = 0.0, set[str]()
    for line in table.lines:
        height = max((_height(table, line, *column) for column in wrapped.items()), default=1)
        own_notes = sum(_width(note) + 15 for note in {*line.notes} - notes) / _PAGE_WIDTH
        if page and used + height + own_notes > _LINES_A_PAGE:
            yield replace(table, lines=page)
            page, used, notes = [], 0, set()
        page.append(line)
        used += height + own_notes
        notes.update(line.notes)
    yield replace(table, lines=page)


def _natural_widths(table: Table) -> list[float]:
    return [
        max(_width(heading.label), *(_cell_width(table, line, index) for line in table.lines))
        for index, heading in enumerate(table.headings)
    ]


def _wrapped_widths(table: Table) -> dict[int, int]:
    """Return the columns of names that must wrap, with the width left for each."""
    widths = _natural_widths(table)
    names = sorted((i for i, h in enumerate(table.headings) if h.is_text), key=widths.__getitem__)
    room = _PAGE_WIDTH - _TIGHT_GAP * (len(widths) - 1)
    room -= round(sum(width for index, width in enumerate(widths) if index not in names))
    while names and widths[names[0]] <= room / len(names):
        room -= ceil(widths[names.pop(0)])
    return {index: max(room // len(names), _NARROWEST_NAME // 2) for index in names}


def _height(table: Table, line: Line, index: int, width: int) -> int:
    """Count the lines of a wrapped cell."""
    text = line.texts[index]
    widths = [_width(word) for piece in _BREAKS.split(text) for word in re.split(r"(?= )", piece)]
    widths[-1] += _cell_width(table, line, index) - _width(text)  # its footnotes' numbers
    lines, used = 1, 0.0
    for needed in widths:
        lines, used = (lines + 1, needed) if used + needed > width else (lines, used + needed)
    return lines


def _cell_width(table: Table, line: Line, index: int) -> float:
    marks = table.marks(line) if index == table.marked_column else ""
    return _width(line.texts[index]) + 3.7 * len(marks)


def _width(text: str) -> float:
    """Estimate the width of some text, erring on the wide side."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in " .,:;[]()-fijl":
        return 3.2
    if character in "MW" or not character.isascii():
        return 9.6
    if character.isdigit():
        return 4.7
    return 5.0 if character.islower() and character not in "mw" else 7.7


def _lines(table: Table, *, continued: bool) -> Iterator[str]:
    title = f"{table.title}, continued" if continued else table.title
    caption = _QUOTED.sub(r"``\1''", _escaped(f"{title}. {table.caption}"))
    widths, wrapped = _natural_widths(table), _wrapped_widths(table)
    is_tight = sum(widths) + _GAP * len(widths) > _PAGE_WIDTH
    alignments = "".join(
        f"p{{{wrapped[index]}pt}}" if index in wrapped else "l" if heading.is_text else "r"
        for index, heading in enumerate(table.headings)
    )
    yield r"\begin{table}"
    yield r"\centering\small"
    if continued:
        yield r"\addtocounter{table}{-1}"
    yield rf"\caption{{{caption}}}"
    if is_tight:
        yield rf"\setlength{{\tabcolsep}}{{{_TIGHT_GAP // 2}pt}}"
        alignments = f"@{{}}{alignments}@{{}}"
    yield rf"\begin{{tabular}}{{{alignments}}}"
    yield r"\toprule"
    yield " & ".join(_escaped(heading.label) for heading in table.headings) + r" \\"
    for _, lines in groupby(table.lines, lambda line: line.is_anchor):
        yield r"\midrule"
        yield from (_line(table, line, list(wrapped)) for line in lines)
    yield r"\bottomrule"
    yield r"\end{tabular}"
    if table.footnotes:
        notes = (rf"\textsuperscript{{{n}}}{_escaped(note)}" for note, n in table.footnotes.items())
        yield rf"\par\smallskip\footnotesize {'; '.join(notes)}."
    yield r"\end{table}"


def _line(table: Table, line: Line, wrapped: Sequence[int]) -> str:
    cells = []
    for index, text in enumerate(line.texts):
        cell = _breakable(text) if index in wrapped else _escaped(text)
        if index == table.marked_column and line.notes:
            cell += rf"\textsuperscript{{{table.marks(line)}}}"
        cells.append(rf"\raggedright {cell}" if index in wrapped else cell)
    return " & ".join(cells) + (r" \tabularnewline" if wrapped else r" \\")


def _breakable(text: str) -> str:
    pieces = _BREAKS.split(plain(text).strip())
    return r"\allowbreak{}".join(piece.translate(_ESCAPES) for piece in pieces)


def _escaped(text: str) -> str:
    return _NEEDS_A_GAP.sub("{}", plain(text).strip().translate(_ESCAPES))
