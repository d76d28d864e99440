"""Commands that change what the database holds."""

from functools import partial
from typing import Annotated

import typer

from puzzlebench.cli.commands.options import Db, open_database
from puzzlebench.cli.output import registry_with_complaints, say

RowNames = Annotated[
    list[str],
    typer.Argument(metavar="ROW...", help="MODEL, MODEL/CONDITION, or a key that `rows` shows."),
]
OneGame = Annotated[
    str | None, typer.Option("--game", metavar="NAME", help="Only the rows of this game.")
]
Every = Annotated[
    bool, typer.Option("--all", help="Take every row that a name fits, not just one a game.")
]


def rows(db: Db = None) -> None:
    """List the rows, with their keys, calls and cost."""
    from puzzlebench.cli.curating import list_rows

    list_rows(open_database(db))


def hide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    """Keep rows out of tables and exports, deleting nothing."""
    from puzzlebench.cli import curating

    curating.hide(open_database(db), names, game, every=every, hidden=True)


def unhide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    """Show hidden rows again."""
    from puzzlebench.cli import curating

    curating.hide(open_database(db), names, game, every=every, hidden=False)


def drop(
    names: RowNames,
    game: OneGame = None,
    every: Every = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = None,
) -> None:
    """Delete rows with their episodes and calls, after asking."""
    from puzzlebench.cli import curating

    confirm = (lambda _: True) if yes else _ask
    curating.drop(open_database(db), names, game, every=every, confirm=confirm)


def _ask(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # Ctrl-C, or nobody to ask
        say()
        return False


def merge(
    other: Annotated[str, typer.Argument(help="A database's path or URL. It is not changed.")],
    db: Db = None,
) -> None:
    """Take in the results of another database."""
    from puzzlebench.cli.curating import merge_into

    merge_into(db, other, partial(open_database, db, create=True))


def rescore(db: Db = None) -> None:
    """Replay every stored episode with no model call, and recompute its metrics."""
    from puzzlebench.engine.rescore import rescore as rescore_all

    tally = rescore_all(open_database(db), registry_with_complaints())
    for line in tally.lines():
        say(line)
    raise typer.Exit(1 if tally.failures else 0)
