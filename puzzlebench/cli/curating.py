"""`puzzlebench rows`, `hide`, `unhide`, `drop`, `reopen` and `merge`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from puzzlebench.api import UserError
from puzzlebench.cli.output import say
from puzzlebench.curate import reopen as rereading
from puzzlebench.curate.merge import Merged, merge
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
from puzzlebench.store.database import Database, database_location, open_untouched
from puzzlebench.study.plugins import Registry
from puzzlebench.study.text import counted

_MONEY = {"mock": " of mock money", "subscription": " at list price"}


def list_rows(database: Database) -> None:
    rows = _rows(database, None)
    contents = _contents(database, rows)
    played = [row for row in rows if contents[row.key].episodes]
    for row in played:
        say(_described(row, contents[row.key]) + (" (hidden)" if row.hidden else ""))
    if not played:
        say("No row has an episode yet.")


def hide(
    database: Database, names: Sequence[str], game: str | None, *, every: bool, hidden: bool
) -> None:
    """Hides the named rows, or with `hidden=False` shows them again."""
    rows = _rows(database, game)
    if not hidden:
        # A name that also fits a visible row can only mean the hidden one.
        hidden_rows = [row for row in rows if row.hidden]
        if all(matching(name, hidden_rows) for name in names):
            rows = hidden_rows
    chosen = _named(names, rows, every)
    set_hidden(database, [row.key for row in chosen], hidden)
    for row in chosen:
        state = "hidden" if hidden else "shown"
        say(f"{_title(row)}: {'already' if row.hidden == hidden else 'now'} {state}")


def drop(
    database: Database,
    names: Sequence[str],
    game: str | None,
    *,
    every: bool,
    confirm: Callable[[str], bool],
) -> None:
    chosen = _named(names, _rows(database, game), every)
    with database.read() as connection:
        refuse_rows_in_use(database, connection, [row.key for row in chosen])
    contents = _contents(database, chosen)
    for row in chosen:
        say(_described(row, contents[row.key]))
    what = _total(chosen, contents)
    if not confirm(f"Delete {what}? This cannot be undone."):
        raise UserError("nothing was deleted. Give --yes to delete without being asked.")
    drop_rows(database, contents)
    say(f"Deleted {what}.")


def reopen(
    database: Database,
    registry: Registry,
    names: Sequence[str],
    game: str | None,
    *,
    every: bool,
    confirm: Callable[[str], bool],
) -> None:
    chosen = _named(names, _rows(database, game), every)
    plan = rereading.plan_reopening(database, registry, [row.key for row in chosen])
    episodes = counted(len(plan.first_misread), "episode")
    question = (
        f"Reopen {episodes} at the first reply that today's reader reads differently, "
        f"and set aside {counted(plan.later_calls, 'later call')}?"
    )
    if plan.first_misread and not confirm(question):
        raise UserError("nothing was reopened. Give --yes to reopen without being asked.")
    rereading.reopen(database, plan)
    if plan.first_misread:
        say(f"Reopened {episodes}. Run the same benchmark again to finish what was reopened.")
    else:
        say("Today's reader reads every reply of these rows as it was read before.")


def merge_into(db: str | None, other: str, open_ours: Callable[[], Database]) -> None:
    """Ours is opened last, so that a bad `other` does not create or upgrade it."""
    ours, theirs = database_location(db), database_location(other)
    if not other or ours == theirs or Path(ours).resolve() == Path(theirs).resolve():
        raise UserError("a database cannot be merged into itself; name another")
    if "://" not in theirs and not Path(theirs).is_file():
        raise UserError(f"no database at {theirs}")
    with open_untouched(other) as source:
        merged = merge(open_ours(), source)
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
        yield f"Both databases played {counted(merged.kept, 'case')}: kept ours, and left theirs."
    if merged.kept_unfinished:
        yield f"Of those, unfinished here and finished there: {merged.kept_unfinished}."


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
