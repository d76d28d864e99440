"""`puzzlebench compare`, and its use as a regression gate."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.cli.common import (
    ByCondition,
    ByGame,
    ByTier,
    Db,
    Hidden,
    complain,
    filters_of,
    say,
)
from puzzlebench.results.compare import (
    DEFAULT_MARGIN,
    RowComparison,
    compare_rows,
    comparison_records,
    gate,
)
from puzzlebench.results.filters import Filters
from puzzlebench.store.database import Database, database_location
from puzzlebench.study.text import plain
from puzzlebench.tables.terminal import print_comparison

_CANNOT_TELL = 2
_STATUS = {"not worse": 0, "worse": 1, "too few levels": _CANNOT_TELL}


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
    ] = DEFAULT_MARGIN,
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
            say(plain(result.sentence))
    raise typer.Exit(_STATUS[result.verdict] if fail_if_worse else 0)


def _compare_in(
    db_a: str | None, a: str, db_b: str | None, b: str, filters: Filters
) -> RowComparison:
    with closing(Database(db_a)) as first:
        if database_location(db_a) == database_location(db_b):
            return compare_rows(first, a, b, filters)
        with closing(Database(db_b)) as second:
            return compare_rows(first, a, b, filters, (second, filters))
