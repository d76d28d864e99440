"""`puzzlebench compare`, and its use as a regression gate."""

import json
from collections.abc import Sequence
from contextlib import closing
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
from puzzlebench.results.compare import GameComparison, compare_rows, comparison_records, verdict
from puzzlebench.results.filters import Filters
from puzzlebench.stats.paired import FEWEST_DIFFERING
from puzzlebench.store.database import Database, database_location
from puzzlebench.tables.terminal import print_comparison

_CANNOT_TELL = 2
_GATE = {
    "not worse": (0, "Passed: the paired test does not find B worse than A."),
    "worse": (1, "Failed: B is worse than A."),
    "too few levels": (
        2,
        f"Cannot tell: the test needs at least {FEWEST_DIFFERING} levels that both played.",
    ),
}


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
    filters = filters_of(None, condition, game, tier, None, hidden)
    try:
        games = compare_in(db_a or db, a, db_b or db, b, filters)
    except UserError as error:
        if not fail_if_worse:
            raise
        complain(error)
        raise typer.Exit(_CANNOT_TELL) from None  # 1 would say that B is worse
    raise typer.Exit(show_comparison(games, as_json=as_json, as_gate=fail_if_worse))


def compare_in(
    db_a: str | None, a: str, db_b: str | None, b: str, filters: Filters
) -> list[GameComparison]:
    """Compares two rows. Separate databases are never changed, as one may be a kept baseline."""
    if database_location(db_a) == database_location(db_b):
        with closing(Database(db_a)) as database:
            return compare_rows(database, a, b, filters)
    with closing(Database(db_a)) as first, closing(Database(db_b)) as second:
        return compare_rows(first, a, b, filters, (second, filters))


def show_comparison(games: Sequence[GameComparison], *, as_json: bool, as_gate: bool) -> int:
    """Prints the comparison, and returns the exit status."""
    status, sentence = _GATE[verdict(games)]
    if as_json:
        tests = list(comparison_records(games))
        print(json.dumps({"verdict": verdict(games), "tests": tests}, indent=2))
    else:
        print_comparison(games, Console())
        if as_gate:
            say(sentence)
    return status if as_gate else 0
