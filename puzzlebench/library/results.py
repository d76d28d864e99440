"""`puzzlebench.load`: the results in a database, as lists of dicts."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from puzzlebench.results.compare import compare_rows, comparison_records
from puzzlebench.results.export import SHEETS
from puzzlebench.results.filters import Filters, Selection
from puzzlebench.store.database import Database
from puzzlebench.tables.export import arrow_table

if TYPE_CHECKING:
    import pyarrow

Record = dict[str, Any]
Names = str | Iterable[str] | None


_INFERRED_FROM = 100
_MOST_EXAMPLES = 20  # of one field; more means that the keys of its dicts are data

# Where in a value a part lies, by dict keys and with None for a list's items; and the part's type.
Shape = tuple[tuple[str | None, ...], type]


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
            return arrow_table(SHEETS[what](connection, chosen).watched())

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
            return frame_ready(list(SHEETS[what](connection, filters).watched()))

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


def frame_ready(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make a field that no column type fits into JSON text, and put examples of each type first.

    Polars infers its column types from the first 100 records alone. After those it raises an error
    at a column's first value, cuts 1.5 to 1 in a column of whole numbers, and drops new keys of a
    dict. Records whose first 100 already show every type keep their order.
    """
    examples: set[int] = set()
    for field in records[0] if records else ():
        first = _first_of_each_shape(records, field)
        if _fits_no_type(first):
            for record in records:
                record[field] = _as_text(record[field])
            examples.add(min(first.values()))
        else:
            examples.update(first.values())
    if max(examples, default=0) < _INFERRED_FROM:
        return records
    rest = (record for index, record in enumerate(records) if index not in examples)
    return [*(records[index] for index in sorted(examples)), *rest]


def _first_of_each_shape(records: list[dict[str, Any]], field: str) -> dict[Shape, int]:
    first: dict[Shape, int] = {}
    for index, record in enumerate(records):
        for shape in _shapes(record[field], ()):
            first.setdefault(shape, index)
    return first


def _shapes(value: Any, place: tuple[str | None, ...]) -> Iterator[Shape]:
    if value is not None or place:
        yield place, type(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _shapes(item, (*place, key))
    elif isinstance(value, list):
        for item in value:
            yield from _shapes(item, (*place, None))


def _fits_no_type(first: dict[Shape, int]) -> bool:
    # Polars widens whole numbers to floats in a column, but raises an error inside a list.
    kinds = {
        (at, float if kind is int and None not in at else kind)
        for at, kind in first
        if kind is not type(None)
    }
    clash = len(kinds) > len({at for at, _ in kinds})
    return clash or len(set(first.values())) > _MOST_EXAMPLES


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
