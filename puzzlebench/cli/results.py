"""The commands that read results: `report`, `compare`, `diagnose`, `export` and `manifest`."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer
from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.cli.common import (
    ByCondition,
    ByGame,
    ByModel,
    ByRun,
    ByTier,
    ConfigPath,
    Db,
    Hidden,
    RankMocks,
    config_if_sound,
    filters_of,
    open_database,
    registry_with_complaints,
    say,
)
from puzzlebench.cli.comparing import compare
from puzzlebench.results.diagnosis import diagnoses
from puzzlebench.results.export import SHEETS
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.results.load import load_results
from puzzlebench.results.manifest import manifest as describe_study
from puzzlebench.store.database import Database
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.validation import suggestion
from puzzlebench.tables.diagnosis import loss_tables
from puzzlebench.tables.latex import write_latex
from puzzlebench.tables.markdown import write_markdown
from puzzlebench.tables.sheets import write_csv, write_jsonl, write_parquet
from puzzlebench.tables.terminal import print_diagnosis, print_table

__all__ = ["compare", "diagnose", "export", "manifest", "report"]

_RECORD_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}
_DOCUMENT_WRITERS = {"markdown": write_markdown, "latex": write_latex}


class Records(StrEnum):
    episodes = "episodes"
    turns = "turns"
    calls = "calls"
    summary = "summary"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"
    markdown = "markdown"
    latex = "latex"


def report(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("reports"),
    public: Annotated[
        bool, typer.Option("--public", help="Leave out every level, solution, prompt and reply.")
    ] = False,
    private_levels: Annotated[
        bool, typer.Option("--private-levels", help="Add the replays of private sets.")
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
    from puzzlebench.report import build_report  # which the other commands need not wait for

    database, registry = open_database(db), registry_with_complaints()
    study = config_if_sound(config, registry, "the report has no title or introduction of yours")
    heading = study.report if study else ReportKeys()
    if title:
        heading = heading.model_copy(update={"title": title})
    filters = filters_of(model, condition, game, tier, run, hidden, rank_mocks)
    index = build_report(
        database,
        registry,
        out,
        filters=filters,
        public=public,
        private_levels=private_levels,
        heading=heading,
    )
    say(f"report: {index.absolute()}")


def diagnose(
    model: Annotated[str, typer.Argument(help="MODEL, or MODEL/CONDITION.")],
    db: Db = None,
    hidden: Hidden = False,
) -> None:
    with open_database(db).read() as connection:
        results = load_results(connection, filters=Filters(hidden=hidden))
    games = registry_with_complaints().games
    everyone = diagnoses(results.games, games, unasked=True)
    losses = list(loss_tables(results, games))
    rows = [*(each.row for each in everyone), *(row for row, _ in losses)]
    if not rows:
        raise UserError(
            "no model has played a game that can be diagnosed; `puzzlebench run` plays them all"
        )
    named = {row for row in rows if model in (row.model, row.name)}
    if not named:
        models = dict.fromkeys([*(row.model for row in rows), *(row.name for row in rows)])
        raise UserError(f"there is nothing to diagnose {model!r} from; {suggestion(model, models)}")
    # Without the database, a suggested command would pay for every level again. A URL may hold a
    # password, so it is not repeated.
    options = ["--db", "URL" if "://" in db else db] if db else []
    for diagnosis in everyone:
        if diagnosis.row in named:
            print_diagnosis(diagnosis, Console(), options)
    for row, table in losses:
        if row in named:
            print_table(table, Console())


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
    filters = filters_of(model, condition, game, tier, run, hidden, rank_mocks)
    fields = [name.strip() for text in columns or () for name in text.split(",") if name.strip()]
    write_export(open_database(db), what.value, format.value, sys.stdout, filters, fields)


def write_export(
    database: Database,
    what: str,
    format: str,
    out: TextIO,
    filters: Filters = NO_FILTERS,
    columns: Sequence[str] = (),
) -> None:
    """Write one snapshot of the database. Records are written one at a time."""
    if format in _DOCUMENT_WRITERS and what != "summary":
        raise UserError(
            f"{format} is for the summary only. Export {what} as csv, jsonl or parquet."
        )
    if format == "parquet" and out.isatty():
        raise UserError(f"Parquet is not text. Send it to a file: > {what}.parquet")
    with database.read() as connection:
        if format == "parquet":
            write_parquet(SHEETS[what](connection, filters).only(columns), out.buffer)
        elif format in _RECORD_WRITERS:
            _RECORD_WRITERS[format](SHEETS[what](connection, filters).only(columns), out)
        else:
            _DOCUMENT_WRITERS[format](load_results(connection, filters=filters), columns, out)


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
    filters = filters_of(model, condition, game, tier, run, hidden)
    with open_database(db).read() as connection:
        print(json.dumps(describe_study(connection, filters, public), indent=2))
