"""Prints a model's diagnosis."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from puzzlebench.results.diagnosis import (
    ModelDiagnosis,
    commands,
    diagnosis_tables,
    own_suite_note,
    verdict,
)
from puzzlebench.results.diagnosis.tables import DiagnosisTable
from puzzlebench.study.text import plain
from puzzlebench.terminal.printing import GAP, say


def print_diagnosis(diagnosis: ModelDiagnosis, console: Console, options: Sequence[str]) -> None:
    """`options` go at the end of each command that is suggested."""
    say(console, f"Diagnosis of {diagnosis.row.label}", "bold")
    for flag in diagnosis.flags:
        say(console, f"[{flag.label}] {flag.description}", "yellow")
    console.print(Text(plain(verdict(diagnosis))))
    for table in diagnosis_tables(diagnosis):
        console.print()
        say(console, table.title, "bold")
        console.print(_grid(table))
        if table.note:
            console.print(Text(plain(table.note), style="dim"))
    if suggested := commands(diagnosis, options):
        console.print()
        say(console, "For more data, run:", "bold")
        for command in suggested:
            say(console, f"  {command}")
        if note := own_suite_note(suggested):
            console.print(Text(note, style="dim"))
    console.print()


def _grid(table: DiagnosisTable) -> Table:
    grid = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="")
    for heading in table.headings:
        is_words = heading in ("", "Finding")
        grid.add_column(heading, justify="left" if is_words else "right", overflow="fold")
    for line in table.lines:
        grid.add_row(*(Text(plain(cell)) for cell in line))
    return grid
