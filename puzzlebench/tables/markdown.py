"""Writes the summary as Markdown tables."""

import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from puzzlebench.results.load import Results
from puzzlebench.study.text import plain
from puzzlebench.tables.documents import chosen_tables, standard_tables
from puzzlebench.tables.model import Table

# Markup anywhere, and at the start of a cell what a spreadsheet would take for a formula.
_SPECIAL = re.compile(r"[\\`*_<>&|~$#]|(?<=\])[(\[:]|^[=+@]|^-(?![\d.,]+$)")


def write_markdown(results: Results, columns: Sequence[str], out: TextIO) -> None:
    if columns:
        for table in chosen_tables(results, columns):
            out.writelines(f"{line}\n" for line in (*_lines(table), *_notes_below(table)))
        return
    for table in standard_tables(results, brief=False):
        out.writelines(f"{line}\n" for line in _lines(table.with_notes_column()))
    out.write(f"Total cost: {_escaped(results.spending.text)}.\n")


def _lines(table: Table) -> Iterator[str]:
    yield f"## {_escaped(table.title)}\n"
    if table.caption:
        yield f"{_escaped(table.caption)}\n"
    yield _cells([heading.label for heading in table.headings])
    yield "|" + "".join(":--|" if heading.is_text else "--:|" for heading in table.headings)
    for line in table.lines:
        cells = line.texts
        if marks := table.marks(line):
            cells[table.marked_column] += f" [{marks}]"
        yield _cells(cells)
    yield ""


def _notes_below(table: Table) -> Iterator[str]:
    if table.footnotes:
        yield "; ".join(f"[{n}] {_escaped(note)}" for note, n in table.footnotes.items()) + ".\n"


def _cells(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, texts))} |"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", plain(text).strip())
