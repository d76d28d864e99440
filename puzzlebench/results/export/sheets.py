"""Flat records, and the two formats that hold them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import isfinite
from typing import Any, TextIO

from puzzlebench.api import UserError
from puzzlebench.results.records import Row
from puzzlebench.study.text import escape_controls

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*+[-=+@\uff0b\uff0d\uff1d\uff20]")


@dataclass(frozen=True)
class Sheet:
    fields: Sequence[str]
    records: Iterable[Mapping[str, Any]]  # a field that a record lacks is null

    def only(self, columns: Sequence[str]) -> "Sheet":
        """Keeps the named fields, in that order; or all of them, if none is named."""
        for name in columns:
            if name not in self.fields:
                close = get_close_matches(name.lower(), self.fields, n=1)
                hint = f"did you mean {close[0]}? " if close else ""
                raise UserError(f'no column "{name}"; {hint}choose from: {", ".join(self.fields)}')
        return Sheet(list(dict.fromkeys(columns)) or self.fields, self.records)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yields each record with exactly the sheet's fields, in order."""
        for record in self.records:
            yield {name: _finite(record.get(name)) for name in self.fields}


def row_fields(row: Row) -> dict[str, Any]:
    return {
        "game": row.game,
        "model": row.model,
        "condition": row.condition,
        "row": row.key,
        "kind": row.kind,
        "notes": "; ".join(row.details) or None,
    }


def write_jsonl(sheet: Sheet, out: TextIO) -> None:
    for record in sheet:
        out.write(json.dumps(record) + "\n")


def write_csv(sheet: Sheet, out: TextIO) -> None:
    # All text is quoted, so that a spreadsheet which splits on semicolons finds no formula inside.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, sheet.fields))
    for record in sheet:
        writer.writerow(map(_cell, record.values()))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # Even in a file, since `cat` would obey a control character and pandas cuts a cell at a NUL.
    text = escape_controls(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
