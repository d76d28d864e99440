"""`puzzlebench.load`: the results in a database, as lists of dicts."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from puzzlebench.library.frames import frame_ready
from puzzlebench.results.compare import compare_rows, comparison_records
from puzzlebench.results.export import SHEETS
from puzzlebench.results.filters import Filters, Selection
from puzzlebench.store.database import Database
from puzzlebench.tables.sheets import arrow_table

if TYPE_CHECKING:
    import pyarrow

Record = dict[str, Any]
Names = str | Iterable[str] | None


class FilterArguments(TypedDict, total=False):
    """The keyword arguments of each method of `Results`. A filter is a name or a list of names."""

    model: Names
    condition: Names
    game: Names
    tier: Names
    run: Names  # the start of a run's key, or "last"
    hidden: bool  # include the rows that `puzzlebench hide` has hidden


def load(db: str | os.PathLike[str] | None = None) -> "Results":
    """Open a database by its path or PostgreSQL URL; by default the one that the commands use.

    Raises `puzzlebench.api.UserError` if there is none, or if it is not puzzlebench's.
    """
    return Results(db)


class Results:
    """The results in a database. Each method reads them afresh, so it is safe during a run.

    The methods return the records of `puzzlebench export`, which `pandas.DataFrame` and
    `polars.DataFrame` take as they are. A filter that matches nothing raises a `UserError`.
    """

    def __init__(
        self, db: str | os.PathLike[str] | None = None, selection: Selection | None = None
    ) -> None:
        """`selection` limits the results to some pairs of a row's key and a tier."""
        with closing(Database(db)) as database:
            self._location, self._name = database.location, database.name
        self._selection = None if selection is None else frozenset(selection)

    def __repr__(self) -> str:
        return f"<puzzlebench.Results in {self._name}>"

    def episodes(self, **filters: Unpack[FilterArguments]) -> list[Record]:
        """Return a record for each case, with its outcome and metrics."""
        return self._records("episodes", filters)

    def turns(self, **filters: Unpack[FilterArguments]) -> list[Record]:
        """Return a record for each turn of a finished or aborted episode."""
        return self._records("turns", filters)

    def calls(self, **filters: Unpack[FilterArguments]) -> list[Record]:
        """Return a record for each request, with its messages, reply, tokens and cost."""
        return self._records("calls", filters)

    def summary(self, **filters: Unpack[FilterArguments]) -> list[Record]:
        """Return a record for each row on each tier, with its figures and their 95% intervals."""
        return self._records("summary", filters)

    def table(self, what: str, **filters: Unpack[FilterArguments]) -> "pyarrow.Table":
        """Return the episodes, turns, calls or summary as an Arrow table. It needs pyarrow."""
        if what not in SHEETS:
            raise ValueError(f"there is no table {what!r}; choose from: {', '.join(SHEETS)}")
        chosen = self._filters(filters)
        with self._open() as database, database.read() as connection:
            return arrow_table(SHEETS[what](connection, chosen))

    def compare(
        self, a: str, b: str, *, other: "Results | None" = None, **filters: Unpack[FilterArguments]
    ) -> list[Record]:
        """Test row `a` against row `b`: on each tier, and over all of them together.

        A row is named by `model`, `model/condition` or its key. `other` holds `b`, if given.
        """
        with ExitStack() as stack:
            database = stack.enter_context(self._open())
            b_from = None
            if other:
                b_from = stack.enter_context(other._open()), other._filters(filters)
            found = compare_rows(database, a, b, self._filters(filters), b_from)
        return frame_ready(list(comparison_records(found)))

    def _records(self, what: str, arguments: FilterArguments) -> list[Record]:
        filters = self._filters(arguments)
        with self._open() as database, database.read() as connection:
            return frame_ready(list(SHEETS[what](connection, filters)))

    def _open(self) -> closing[Database]:
        return closing(Database(self._location))

    def _filters(self, arguments: FilterArguments) -> Filters:
        known = FilterArguments.__annotations__
        if unknown := [name for name in arguments if name not in known]:
            raise TypeError(f"no filter is named {unknown[0]!r}; choose from: {', '.join(known)}")
        return Filters(
            models=as_names(arguments.get("model")),
            conditions=as_names(arguments.get("condition")),
            games=as_names(arguments.get("game")),
            tiers=as_names(arguments.get("tier")),
            runs=as_names(arguments.get("run")),
            selection=self._selection,
            hidden=arguments.get("hidden", self._selection is not None),
        )


def as_names(given: Names) -> list[str]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) else list(given)
    if not names:
        raise ValueError("an empty list of names matches nothing; give None for no filter")
    return names
