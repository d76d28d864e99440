"""The commands that read results: `report`, `compare`, `diagnose`, `export` and `manifest`."""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
    complain,
    config_if_sound,
    filters_of,
    open_database,
    registry_with_complaints,
    say,
)

if TYPE_CHECKING:
    from puzzlebench.results.compare import RowComparison
    from puzzlebench.results.filters import Filters

_CANNOT_TELL = 2
_STATUS = {"not worse": 0, "worse": 1, "too few levels": _CANNOT_TELL}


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
    from puzzlebench.report import build_report
    from puzzlebench.study.config_tables import ReportKeys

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


def compare(
    a: Annotated[str, typer.Argument(help="MODEL, MODEL/CONDITION, or a row's key.")],
    b: Annotated[str, typer.Argument(help="The row to compare it with.")],
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help="Exit with 0 if B is within the margin of A, 1 if it is worse, and else 2.",
        ),
    ] = False,
    margin: Annotated[
        float, typer.Option(metavar="POINTS", help="How far B may be behind A, and still pass.")
    ] = 10.0,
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
    from rich.console import Console

    from puzzlebench.api import UserError
    from puzzlebench.results.compare import comparison_records, gate
    from puzzlebench.tables.terminal import print_comparison

    if not 0 <= margin <= 100:
        raise typer.BadParameter("give it in points, from 0 to 100", param_hint="--margin")
    filters = filters_of(None, condition, game, tier, None, hidden)
    try:
        found = _compare_in(db_a or db, a, db_b or db, b, filters)
    except UserError as error:
        if not fail_if_worse:
            raise
        complain(error)
        raise typer.Exit(_CANNOT_TELL) from None  # 1 would say that B is worse
    result = gate(found, margin)
    if as_json:
        print(json.dumps({**asdict(result), "tests": list(comparison_records(found))}, indent=2))
    else:
        print_comparison(found, Console())
        if fail_if_worse:
            say(result.sentence)
    raise typer.Exit(_STATUS[result.verdict] if fail_if_worse else 0)


def _compare_in(
    db_a: str | None, a: str, db_b: str | None, b: str, filters: "Filters"
) -> "RowComparison":
    from puzzlebench.results.compare import compare_rows
    from puzzlebench.store.database import Database, database_location

    with closing(Database(db_a)) as first:
        if database_location(db_a) == database_location(db_b):
            return compare_rows(first, a, b, filters)
        with closing(Database(db_b)) as second:
            return compare_rows(first, a, b, filters, (second, filters))


def diagnose(
    model: Annotated[str, typer.Argument(help="MODEL, or MODEL/CONDITION.")],
    db: Db = None,
    hidden: Hidden = False,
) -> None:
    from rich.console import Console

    from puzzlebench.api import UserError
    from puzzlebench.results.diagnosis import diagnoses
    from puzzlebench.results.filters import Filters
    from puzzlebench.results.load import load_results
    from puzzlebench.study.validation import suggestion
    from puzzlebench.tables.diagnosis import loss_tables
    from puzzlebench.tables.terminal import print_diagnosis, print_table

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
    from puzzlebench.tables.export import write_export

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
    from puzzlebench.results.manifest import manifest as describe_study

    filters = filters_of(model, condition, game, tier, run, hidden)
    with open_database(db).read() as connection:
        print(json.dumps(describe_study(connection, filters, public), indent=2))
