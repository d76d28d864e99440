"""Commands that change what the database holds."""

from functools import partial
from typing import Annotated

import typer

from puzzlebench.cli.commands.options import ConfigPath, Db, config_if_sound, open_database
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
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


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
    yes: Yes = False,
    db: Db = None,
) -> None:
    """Delete rows with their episodes and calls, after asking."""
    from puzzlebench.cli import curating

    curating.drop(open_database(db), names, game, every=every, confirm=partial(_ask, yes))


def _ask(yes: bool, question: str) -> bool:
    try:
        return yes or typer.confirm(question)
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


def rescore(db: Db = None, config: ConfigPath = None) -> None:
    """Recompute metrics and costs from what is stored, with no model call."""
    from puzzlebench.curate.rescore import reprice
    from puzzlebench.curate.rescore import rescore as rescore_all

    database, registry = open_database(db), registry_with_complaints()
    if prices := config_if_sound(config, registry, "no price is corrected"):
        for line in reprice(database, prices):
            say(line)
    tally = rescore_all(database, registry)
    for line in tally.lines():
        say(line)
    raise typer.Exit(1 if tally.failures else 0)


def reopen(
    names: RowNames, game: OneGame = None, every: Every = False, yes: Yes = False, db: Db = None
) -> None:
    """Let the next run play on from replies that are now read differently."""
    from puzzlebench.cli import curating

    database, registry = open_database(db), registry_with_complaints()
    curating.reopen(database, registry, names, game, every=every, confirm=partial(_ask, yes))
