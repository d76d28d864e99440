"""The commands that list and change what the database holds."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.cli.common import (
    ConfigPath,
    Db,
    complain,
    config_if_sound,
    open_database,
    registry_with_complaints,
    say,
)
from puzzlebench.study.text import counted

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
    from puzzlebench.curate.rows import row_contents, sorted_rows

    database = open_database(db)
    contents = row_contents(database, sorted_rows(database))
    lines = [
        own.line(row) + " (hidden)" * row.hidden for row, own in contents.items() if own.episodes
    ]
    for line in lines or ["No row has an episode yet."]:
        say(line)


def hide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    from puzzlebench.curate.rows import named_rows, set_hidden, sorted_rows

    database = open_database(db)
    for line in set_hidden(database, named_rows(names, sorted_rows(database, game), every), True):
        say(line)


def unhide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    from puzzlebench.curate.rows import named_rows, set_hidden, sorted_rows
    from puzzlebench.results.records import matching

    database = open_database(db)
    candidates = sorted_rows(database, game)
    # A name that also fits a visible row can only mean the hidden one.
    hidden = [row for row in candidates if row.hidden]
    if all(matching(name, hidden) for name in names):
        candidates = hidden
    for line in set_hidden(database, named_rows(names, candidates, every), False):
        say(line)


def drop(
    names: RowNames, game: OneGame = None, every: Every = False, yes: Yes = False, db: Db = None
) -> None:
    from puzzlebench.api import UserError
    from puzzlebench.curate.rows import (
        drop_rows,
        named_rows,
        refuse_rows_in_use,
        row_contents,
        sorted_rows,
        total_contents,
    )

    database = open_database(db)
    chosen = named_rows(names, sorted_rows(database, game), every)
    with database.read() as connection:
        refuse_rows_in_use(database, connection, [row.key for row in chosen])
    contents = row_contents(database, chosen)
    for row, own in contents.items():
        say(own.line(row))
    what = total_contents(contents)
    if not (yes or _confirm(f"Delete {what}? This cannot be undone.")):
        raise UserError("nothing was deleted. Give --yes to delete without being asked.")
    drop_rows(database, contents)
    say(f"Deleted {what}.")


def merge(
    other: Annotated[str, typer.Argument(help="A database's path or URL. It is not changed.")],
    db: Db = None,
) -> None:
    from puzzlebench.api import UserError
    from puzzlebench.curate.merge import merge_databases
    from puzzlebench.store.database import Database, database_location

    ours, theirs = database_location(db), database_location(other)
    if not other or ours == theirs or Path(ours).resolve() == Path(theirs).resolve():
        raise UserError("a database cannot be merged into itself; name another")
    if "://" not in theirs and not Path(theirs).is_file():
        raise UserError(f"no database at {theirs}")
    # Ours is opened last, so that a bad `other` does not create or upgrade it.
    with closing(Database(other)) as source:
        merged = merge_databases(open_database(db, create=True), source)
    for line in merged.lines():
        say(line)


def rescore(db: Db = None, config: ConfigPath = None) -> None:
    from puzzlebench.curate.rescore import reprice, rescore_episodes

    database, registry = open_database(db), registry_with_complaints()
    if prices := config_if_sound(config, registry, "no price is corrected"):
        for line in reprice(database, prices):
            say(line)
    tally = rescore_episodes(database, registry, complain)
    for line in tally.lines():
        say(line)
    raise typer.Exit(1 if tally.failures else 0)


def reopen(
    names: RowNames, game: OneGame = None, every: Every = False, yes: Yes = False, db: Db = None
) -> None:
    from puzzlebench.api import UserError
    from puzzlebench.curate.reopen import plan_reopening, reopen_episodes
    from puzzlebench.curate.rows import named_rows, sorted_rows

    database, registry = open_database(db), registry_with_complaints()
    chosen = named_rows(names, sorted_rows(database, game), every)
    plan = plan_reopening(database, registry, [row.key for row in chosen])
    episodes = counted(len(plan.first_misread), "episode")
    question = (
        f"Reopen {episodes} at the first reply that today's reader reads differently, "
        f"and set aside {counted(plan.later_calls, 'later call')}?"
    )
    if plan.first_misread and not (yes or _confirm(question)):
        raise UserError("nothing was reopened. Give --yes to reopen without being asked.")
    reopen_episodes(database, plan)
    if plan.first_misread:
        say(f"Reopened {episodes}. Run the same benchmark again to finish what was reopened.")
    else:
        say("Today's reader reads every reply of these rows as it was read before.")


def _confirm(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # Ctrl-C, or nobody to ask
        say()
        return False
