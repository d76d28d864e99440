"""Defines the one model of a table, which the terminal, Markdown, LaTeX and the report all write.

A cell holds a `Figure` or text. The report's templates draw figures themselves. The other writers
first call `as_text`, and those of documents `with_names` too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from puzzlebench.api import Column
from puzzlebench.results.figures import Figure
from puzzlebench.results.records import Row
from puzzlebench.results.warnings import Flag

Cell = Figure | str | None


@dataclass(frozen=True)
class Heading:
    label: str
    column: Column | None = None  # if its cells are figures
    is_text: bool = False  # words, which are aligned left
    tier: str = ""  # in a leaderboard, the one tier that it is about
    n: int = 0  # the levels behind most of its figures, if those are not the row's own
    extra: bool = False  # it need not be seen beside the first figure


@dataclass(frozen=True)
class Line:
    cells: Sequence[Cell]  # one for each heading
    row: Row | None = None
    flags: Sequence[Flag] = ()
    n: int = 0  # the levels that the row played
    place: str = ""
    tied: str = ""  # the places of the rows that it cannot be told from
    status: Sequence[str] = ()  # in place of the first figure if there is none, and the reason
    notes: Sequence[str] = ()  # footnotes

    @property
    def is_anchor(self) -> bool:
        return self.row is not None and self.row.is_anchor

    @property
    def texts(self) -> list[str]:
        return [cell.text if isinstance(cell, Figure) else cell or "" for cell in self.cells]


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[Heading]
    lines: Sequence[Line]
    caption: str = ""
    ranked: bool = False  # on the first heading

    def as_text(self, *, brief: bool) -> "Table":
        """Write out the figures, adding columns for `n` and for the first figure's interval.

        The other figures have their intervals in brackets, unless the table is `brief`.
        """
        first = 1 if self.ranked else 0

        def written(line: Line) -> Line:
            if self.ranked and line.cells[0] is None:
                return replace(line, cells=["", line.status[0], *[""] * len(self.headings)])
            cells = [str(line.n)]
            if self.ranked and isinstance(main := line.cells[0], Figure):
                cells += [cell_text(main, line.n, brief=True), main.interval_text]
            cells += [cell_text(cell, line.n, brief=brief) for cell in line.cells[first:]]
            return replace(line, cells=cells)

        interval = [Heading("95% interval")] if self.ranked else []
        headings = [Heading("n"), *self.headings[:first], *interval, *self.headings[first:]]
        return replace(self, headings=headings, lines=list(map(written, self.lines)))

    def with_names(self) -> "Table":
        """Put each row's model and condition in front, and its flags and details in its notes."""
        lines = [
            replace(
                line,
                cells=[row.model, row.condition, *line.cells],
                notes=[*(flag.label for flag in line.flags), *row.details, *line.notes],
            )
            for line in self.lines
            if (row := line.row)
        ]
        names = [Heading("Model", is_text=True), Heading("Condition", is_text=True)]
        return replace(self, headings=[*names, *self.headings], lines=lines)

    def with_notes_column(self) -> "Table":
        """Move the footnotes into a last column."""
        lines = [
            replace(line, cells=[*line.cells, "; ".join(line.notes)], notes=())
            for line in self.lines
        ]
        return replace(self, headings=[*self.headings, Heading("Notes", is_text=True)], lines=lines)

    def only(self, indexes: Sequence[int]) -> "Table":
        """Keep some of the columns."""
        lines = [replace(line, cells=[line.cells[i] for i in indexes]) for line in self.lines]
        return replace(self, headings=[self.headings[i] for i in indexes], lines=lines)

    @cached_property
    def footnotes(self) -> Mapping[str, int]:
        """The lines' notes, numbered in order of appearance."""
        notes = dict.fromkeys(note for line in self.lines for note in line.notes)
        return {note: number for number, note in enumerate(notes, 1)}

    @property
    def marked_column(self) -> int:
        """The column that carries the numbers of the footnotes."""
        labels = [heading.label for heading in self.headings]
        return labels.index("Model") if "Model" in labels else 0

    def marks(self, line: Line) -> str:
        return ",".join(map(str, sorted(self.footnotes[note] for note in line.notes)))


def cell_text(cell: Cell, levels: int, *, brief: bool) -> str:
    """Write a cell. A rate that applies to only some of the levels says how many: "50% of 4"."""
    if not isinstance(cell, Figure):
        return cell or ""
    partial = cell.column.kind == "rate" and not cell.column.per and 0 < cell.n < levels
    text = f"{cell.text} of {cell.n}" if partial else cell.text
    return text if brief or not cell.interval else f"{text} [{cell.interval_text}]"
