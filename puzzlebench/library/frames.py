"""Arranges records so that a data frame takes all of their values.

Polars infers its column types from the first 100 records alone. After those it raises an error at
a column's first value, cuts 1.5 to 1 in a column of whole numbers, and drops new keys of a dict.
"""

import json
from collections.abc import Iterator
from typing import Any

_INFERRED_FROM = 100
_MOST_EXAMPLES = 20  # of one field; more means that the keys of its dicts are data

# Where in a value a part lies, by dict keys and with None for a list's items; and the part's type.
Shape = tuple[tuple[str | None, ...], type]


def frame_ready(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make a field that no column type fits into JSON text, and put examples of each type first.

    Records whose first 100 already show every type keep their order.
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
