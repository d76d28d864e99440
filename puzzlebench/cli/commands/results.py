"""Commands that read results."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.cli.commands.filters import (
    ByCondition,
    ByGame,
    ByModel,
    ByRun,
    ByTier,
    Hidden,
    RankMocks,
    filters_of,
)
from puzzlebench.cli.commands.options import ConfigPath, Db, config_if_sound, open_database
from puzzlebench.cli.output import complain, registry_with_complaints, say

_CANNOT_TELL = 2


class Records(StrEnum):
    episodes = "episodes"
    turns = "turns"
    calls = "calls"
    summary = "summary"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    markdown = "markdown"
    latex = "latex"


def report(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("reports"),
    public: Annotated[
        bool, typer.Option("--public", help="Leave out every level, solution, prompt and reply.")
    ] = False,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Default: the config's report.title.")
    ] = None,
    config: ConfigPath = None,
    db: Db = None,
    model: ByModel = None,
    condition: ByCondition = None,
    game: ByGame = None,
    tier: ByTier = None,
    run: ByRun = None,
    hidden: Hidden = False,
    rank_mocks: RankMocks = False,
) -> None:
    """Write the HTML report."""
    from puzzlebench.report import build_report
    from puzzlebench.study.config_tables import ReportKeys

    database, registry = open_database(db), registry_with_complaints()
    study = config_if_sound(config, registry, "the report has no title or introduction of yours")
    heading = study.report if study else ReportKeys()
    if title:
        heading = heading.model_copy(update={"title": title})
    filters = filters_of(model, condition, game, tier, run, hidden, rank_mocks)
    index = build_report(database, registry, out, filters=filters, public=public, heading=heading)
    say(f"report: {index.absolute()}")


def compare(
    a: Annotated[str, typer.Argument(help="MODEL, MODEL/CONDITION, or a row's key.")],
    b: Annotated[str, typer.Argument(help="The row to compare it with.")],
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse", help="Exit with 1 if B is worse than A, and 2 if it cannot be told."
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    db: Db = None,
    db_a: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="The database of A. Default: --db.")
    ] = None,
    db_b: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="The database of B. Default: --db.")
    ] = None,
    condition: ByCondition = None,
    game: ByGame = None,
    tier: ByTier = None,
    hidden: Hidden = False,
) -> None:
    """Compare two rows on the levels that both played."""
    from puzzlebench.api import UserError
    from puzzlebench.cli.comparing import compare_in, show_comparison

    filters = filters_of(None, condition, game, tier, None, hidden)
    try:
        games = compare_in(db_a or db, a, db_b or db, b, filters)
    except UserError as error:
        if not fail_if_worse:
            raise
        complain(error)
        raise typer.Exit(_CANNOT_TELL) from None  # 1 would say that B is worse
    raise typer.Exit(show_comparison(games, as_json=as_json, as_gate=fail_if_worse))


def diagnose(
    model: Annotated[str, typer.Argument(help="MODEL, or MODEL/CONDITION.")],
    db: Db = None,
    hidden: Hidden = False,
) -> None:
    """Say why a model fails: which skill it lacks, and what ends its lost levels."""
    from puzzlebench.cli.diagnose import show_diagnoses

    show_diagnoses(open_database(db), registry_with_complaints(), model, location=db, hidden=hidden)


def export(
    what: Annotated[Records, typer.Argument(help="What to write one record for.")],
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="Markdown and LaTeX: summary only.")
    ] = Format.csv,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B,C", help="Only these fields, in this order.")
    ] = None,
    db: Db = None,
    model: ByModel = None,
    condition: ByCondition = None,
    game: ByGame = None,
    tier: ByTier = None,
    run: ByRun = None,
    hidden: Hidden = False,
    rank_mocks: RankMocks = False,
) -> None:
    """Write records or tables to standard output."""
    from puzzlebench.cli.exporting import write_export

    filters = filters_of(model, condition, game, tier, run, hidden, rank_mocks)
    fields = [name.strip() for text in columns or () for name in text.split(",") if name.strip()]
    write_export(open_database(db), what.value, format.value, sys.stdout, filters, fields)


def manifest(
    public: Annotated[
        bool, typer.Option("--public", help="Give a hash in place of each prompt.")
    ] = False,
    db: Db = None,
    model: ByModel = None,
    condition: ByCondition = None,
    game: ByGame = None,
    tier: ByTier = None,
    run: ByRun = None,
    hidden: Hidden = False,
) -> None:
    """Write, as JSON, what a reader needs to repeat the study."""
    from puzzlebench.results.manifest import manifest as describe

    filters = filters_of(model, condition, game, tier, run, hidden)
    with open_database(db).read() as connection:
        print(json.dumps(describe(connection, filters, public), indent=2))
