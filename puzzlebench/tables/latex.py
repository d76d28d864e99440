"""Writes the summary as LaTeX tables, for the booktabs package."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TextIO

from puzzlebench.results.load import Results
from puzzlebench.study.text import plain
from puzzlebench.tables.layout import (
    DocumentLine,
    DocumentTable,
    chosen_tables,
    standard_tables,
)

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


def write_latex(results: Results, columns: Sequence[str], out: TextIO) -> None:
    tables = chosen_tables(results, columns) if columns else standard_tables(results, brief=True)
    out.write("% Written by puzzlebench. Needs \\usepackage{booktabs}.\n")
    for table in tables:
        out.writelines(f"{line}\n" for line in _lines(table))


def _lines(table: DocumentTable) -> Iterator[str]:
    caption = _QUOTED.sub(r"``\1''", _escaped(f"{table.title}. {table.caption}"))
    yield r"\begin{table}"
    yield r"\centering\small"
    yield rf"\caption{{{caption}}}"
    yield rf"\begin{{tabular}}{{{''.join('l' if is_text else 'r' for is_text in table.is_text)}}}"
    yield r"\toprule"
    yield _cells(map(_escaped, table.headings))
    for _, lines in groupby(table.lines, lambda line: line.is_anchor):
        yield r"\midrule"
        yield from (_line(table, line) for line in lines)
    yield r"\bottomrule"
    yield r"\end{tabular}"
    if table.footnotes:
        notes = (rf"\textsuperscript{{{n}}}{_escaped(note)}" for note, n in table.footnotes.items())
        yield rf"\par\smallskip\footnotesize {'; '.join(notes)}."
    yield r"\end{table}"


def _line(table: DocumentTable, line: DocumentLine) -> str:
    cells = list(map(_escaped, line.cells))
    if marks := table.marks(line):
        cells[table.marked_column] += rf"\textsuperscript{{{marks}}}"
    return _cells(cells)


def _cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    return _NEEDS_A_GAP.sub("{}", plain(text).strip().translate(_ESCAPES))
