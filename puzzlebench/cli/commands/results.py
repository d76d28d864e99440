"""Commands that read results."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.cli.commands.options import Db, open_database
from puzzlebench.cli.output import registry_with_complaints, say


class Rows(StrEnum):
    episodes = "episodes"
    turns = "turns"
    calls = "calls"
    summary = "summary"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    markdown = "markdown"


def report(
    db: Db = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("reports"),
) -> None:
    """Write the HTML report."""
    from puzzlebench.report import build_report

    say(f"report: {build_report(open_database(db), registry_with_complaints(), out).absolute()}")


def compare(
    a: Annotated[str, typer.Argument(help="MODEL, MODEL/CONDITION, or a row's key.")],
    b: Annotated[str, typer.Argument(help="The row to compare it with.")],
    game: Annotated[str | None, typer.Option(help="Only this game.")] = None,
    tier: Annotated[str | None, typer.Option(help="Only this tier.")] = None,
    db: Db = None,
) -> None:
    """Compare two rows on the levels that both played."""
    from rich.console import Console

    from puzzlebench.results.compare import compare_rows
    from puzzlebench.terminal.comparison import print_comparison

    print_comparison(compare_rows(open_database(db), a, b, game=game, tier=tier), Console())


def export(
    what: Rows,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.csv,
    db: Db = None,
) -> None:
    """Write flat rows to standard output."""
    from puzzlebench.cli.exporting import write_export

    write_export(open_database(db), what.value, format.value, sys.stdout)
