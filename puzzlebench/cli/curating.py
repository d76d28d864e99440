"""The commands that list and change what the database holds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.api import UserError
from puzzlebench.cli.common import (
    ConfigPath,
    Db,
    complain,
    config_if_sound,
    open_database,
    registry_with_complaints,
    say,
)
from puzzlebench.curate.merge import Merged, merge_databases
from puzzlebench.curate.reopen import plan_reopening, reopen_episodes
from puzzlebench.curate.rescore import reprice, rescore_episodes
from puzzlebench.curate.rows import (
    Contents,
    drop_rows,
    refuse_rows_in_use,
    row_contents,
    set_hidden,
)
from puzzlebench.results.figures import format_usd
from puzzlebench.results.load import load_rows
from puzzlebench.results.records import Row, find_rows, matching
from puzzlebench.store.database import Database, database_location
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

_MONEY = {"mock": " of mock money", "subscription": " at list price"}


def rows(db: Db = None) -> None:
    database = open_database(db)
    every_row = _rows(database, None)
    contents = _contents(database, every_row)
    played = [row for row in every_row if contents[row.key].episodes]
    for row in played:
        say(_described(row, contents[row.key]) + (" (hidden)" if row.hidden else ""))
    if not played:
        say("No row has an episode yet.")


def hide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    database = open_database(db)
    _set_hidden(database, _named(names, _rows(database, game), every), True)


def unhide(names: RowNames, game: OneGame = None, every: Every = False, db: Db = None) -> None:
    database = open_database(db)
    candidates = _rows(database, game)
    # A name that also fits a visible row can only mean the hidden one.
    hidden = [row for row in candidates if row.hidden]
    if all(matching(name, hidden) for name in names):
        candidates = hidden
    _set_hidden(database, _named(names, candidates, every), False)


def _set_hidden(database: Database, chosen: Sequence[Row], hidden: bool) -> None:
    set_hidden(database, [row.key for row in chosen], hidden)
    for row in chosen:
        state = "hidden" if hidden else "shown"
        say(f"{_title(row)}: {'already' if row.hidden == hidden else 'now'} {state}")


def drop(
    names: RowNames, game: OneGame = None, every: Every = False, yes: Yes = False, db: Db = None
) -> None:
    database = open_database(db)
    chosen = _named(names, _rows(database, game), every)
    with database.read() as connection:
        refuse_rows_in_use(database, connection, [row.key for row in chosen])
    contents = _contents(database, chosen)
    for row in chosen:
        say(_described(row, contents[row.key]))
    what = _total(chosen, contents)
    if not (yes or _confirm(f"Delete {what}? This cannot be undone.")):
        raise UserError("nothing was deleted. Give --yes to delete without being asked.")
    drop_rows(database, contents)
    say(f"Deleted {what}.")


def merge(
    other: Annotated[str, typer.Argument(help="A database's path or URL. It is not changed.")],
    db: Db = None,
) -> None:
    ours, theirs = database_location(db), database_location(other)
    if not other or ours == theirs or Path(ours).resolve() == Path(theirs).resolve():
        raise UserError("a database cannot be merged into itself; name another")
    if "://" not in theirs and not Path(theirs).is_file():
        raise UserError(f"no database at {theirs}")
    # Ours is opened last, so that a bad `other` does not create or upgrade it.
    with closing(Database(other)) as source:
        merged = merge_databases(open_database(db, create=True), source)
    for line in _merge_lines(merged):
        say(line)


def _merge_lines(merged: Merged) -> Iterator[str]:
    episodes, calls = counted(merged.added, "episode"), counted(merged.calls, "call")
    yield f"Took in {episodes}, {calls} and {counted(merged.rows, 'new row')}."
    if merged.continued:
        yield f"Brought {counted(merged.continued, 'unfinished episode')} up to date."
    if merged.same:
        yield f"Already here: {counted(merged.same, 'episode')}."
    if merged.kept:
        yield f"Both databases played {counted(merged.kept, 'case')}: kept ours."
    if merged.kept_unfinished:
        yield f"Of those, unfinished here and finished there: {merged.kept_unfinished}."
    if merged.set_aside:
        calls = counted(merged.set_aside, "call")
        yield f"Set aside {calls} of theirs, which count toward the money spent and nothing else."
    yield from merged.notices


def rescore(db: Db = None, config: ConfigPath = None) -> None:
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
    database, registry = open_database(db), registry_with_complaints()
    chosen = _named(names, _rows(database, game), every)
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


def _rows(database: Database, game: str | None) -> list[Row]:
    with database.read() as connection:
        rows = list(load_rows(connection).values())
    games = sorted({row.game for row in rows})
    if game is not None and game not in games:
        raise UserError(f'no results for the game "{game}"; choose from: {", ".join(games)}')
    rows = [row for row in rows if game in (None, row.game)]
    return sorted(rows, key=lambda row: (row.game, row.is_anchor, row.name, row.created))


def _named(names: Sequence[str], rows: Sequence[Row], every: bool) -> list[Row]:
    return list(dict.fromkeys(row for name in names for row in find_rows(name, rows, every=every)))


def _contents(database: Database, rows: Sequence[Row]) -> dict[str, Contents]:
    with database.read() as connection:
        return row_contents(connection, [row.key for row in rows])


def _title(row: Row) -> str:
    return f"{row.short_key}  {row.game}  {row.label}"


def _described(row: Row, contents: Contents) -> str:
    parts = [counted(contents.episodes, "episode"), counted(contents.calls, "call")]
    if contents.usd is not None:
        parts.append(format_usd(contents.usd) + _MONEY.get(row.kind, ""))
    return f"{_title(row)}: {', '.join(parts)}"


def _total(rows: Sequence[Row], contents: Mapping[str, Contents]) -> str:
    calls = sum(contents[row.key].calls for row in rows)
    paid = sum(contents[row.key].usd or 0 for row in rows if row.kind == "paid")
    return f"{counted(len(rows), 'row')} with {counted(calls, 'call')} ({format_usd(paid)} paid)"
