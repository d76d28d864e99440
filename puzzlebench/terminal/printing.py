"""Laying out tables of text in a terminal that may be only 80 columns wide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from puzzlebench.results.flags import Flag
from puzzlebench.results.formats import NOT_AVAILABLE
from puzzlebench.study.text import plain
from puzzlebench.terminal.text_tables import Line, TextTable

GAP = 2
NARROWEST_NAME = 16
LONGEST_HEADING = 14  # a longer one is broken over lines
BLANK = {"", NOT_AVAILABLE}


def say(console: Console, text: str, style: str = "") -> None:
    """Prints one line as plain text, with no markup and no wrapping."""
    console.print(Text(plain(text), style=style), soft_wrap=True)


class TablePrinter:
    """Prints tables that share their footnotes."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._notes: dict[str, int] = {}

    def whole(self, table: TextTable) -> None:
        """Columns that would break a row's name go on in a block below."""
        self._title(table)
        for widths in self._blocks(table):
            self._block(table, widths)
            self._console.print()

    def short(self, table: TextTable) -> None:
        """The columns that fit, and the anchors' main figures on one line."""
        models = replace(table, lines=[line for line in table.lines if not line.row.is_anchor])
        self._title(table)
        self._block(models, self._blocks(models)[0])
        if anchors := [line for line in table.lines if line.row.is_anchor]:
            figures = (f"{a.row.model}{self._marks(a)} {a.cells[1]}" for a in anchors)
            say(self._console, f"anchors: {', '.join(figures)}", "dim")
        self._console.print()

    def footnotes(self) -> None:
        for note, mark in self._notes.items():
            say(self._console, f"[{mark}] {note}", "dim")
        if self._notes:
            self._console.print()

    def _title(self, table: TextTable) -> None:
        say(self._console, table.title, "bold")
        if table.caption:
            say(self._console, table.caption, "dim")

    def _blocks(self, table: TextTable) -> Sequence[Mapping[int, int]]:
        """The columns in groups that fit side by side: each column's index and width."""
        room = self._console.width - max(self._name(line).cell_len for line in table.lines)
        blocks: list[dict[int, int]] = [{}]
        for index, heading in enumerate(table.headings):
            cells = [line.cells[index] for line in table.lines]
            essential = index < table.essential
            if not essential and set(cells) <= BLANK:
                continue
            unbroken = [heading] if len(heading) <= LONGEST_HEADING else heading.split()
            width = max(map(cell_len, [*unbroken, *cells]))
            if not essential and sum(GAP + used for used in (*blocks[-1].values(), width)) > room:
                blocks.append({})
            blocks[-1][index] = width
        return blocks

    def _block(self, table: TextTable, widths: Mapping[int, int]) -> None:
        grid = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")
        grid.add_column(overflow="fold", min_width=NARROWEST_NAME)
        for index, width in widths.items():
            heading = Text(plain(table.headings[index]))
            grid.add_column(heading, justify="right", width=width, overflow="fold")
        for line in table.lines:
            cells = [line.cells[index] for index in widths]
            if not set(cells) <= BLANK:
                style = "dim" if line.row.is_anchor else None
                grid.add_row(self._name(line), *map(Text, cells), style=style)
        self._console.print(grid)

    def _name(self, line: Line) -> Text:
        unmarked_mock = Flag.MOCK in line.flags and "mock" not in line.row.model.lower()
        name = plain(line.row.name) + (" (mock)" if unmarked_mock else "")
        return Text.assemble(name, (self._marks(line), "yellow"))

    def _marks(self, line: Line) -> str:
        """The numbers of the line's footnotes."""
        flags = [f"{f.label}: {f.description}" for f in line.flags if f is not Flag.MOCK]
        notes = [*line.row.details, *flags, *line.remarks]
        marks = sorted(self._notes.setdefault(note, len(self._notes) + 1) for note in notes)
        return f" [{','.join(map(str, marks))}]" if marks else ""
