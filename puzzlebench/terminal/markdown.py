"""The summary as Markdown tables."""

import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from puzzlebench.results.load import Results
from puzzlebench.results.standings import GameResults
from puzzlebench.study.text import plain
from puzzlebench.terminal.text_tables import TextTable, game_figure_text, overall_text, tier_text

# Markup anywhere, and at the start of a cell what a spreadsheet would take for a formula.
_SPECIAL = re.compile(r"[\\`*_<>&|~$#]|(?<=\])[(\[:]|^[=+@]|^-(?![\d.,]+$)")


def write_markdown(results: Results, out: TextIO) -> None:
    for game in results.games:
        for table in _tables(game):
            out.writelines(f"{line}\n" for line in _lines(table))
    out.write(f"Total cost: {_escaped(results.spending.text)}.\n")


def _tables(game: GameResults) -> Iterator[TextTable]:
    if overall := overall_text(game, brief=False):
        yield overall
    yield from (game_figure_text(game, c) for c in game.game_columns if c != game.overall)
    yield from (tier_text(game, table, brief=False) for table in game.tiers)


def _lines(table: TextTable) -> Iterator[str]:
    yield f"## {_escaped(table.title)}\n"
    if table.caption:
        yield f"{_escaped(table.caption)}\n"
    yield _cells(["Model", "Condition", *table.headings, "Notes"])
    yield "|:--|:--|" + "--:|" * len(table.headings) + ":--|"
    for line in table.lines:
        notes = [*(flag.label for flag in line.flags), *line.row.details, *line.remarks]
        yield _cells([line.row.model, line.row.condition, *line.cells, "; ".join(notes)])
    yield ""


def _cells(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, texts))} |"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", plain(text).strip())
