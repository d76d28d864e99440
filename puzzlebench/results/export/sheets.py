"""Flat records, and the two formats that hold them."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, TextIO

from puzzlebench.results.records import Row
from puzzlebench.study.text import plain

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*+[-=+@\uff0b\uff0d\uff1d\uff20]")
# pandas cuts a cell at a NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Sheet:
    fields: Sequence[str]
    records: Iterable[Mapping[str, Any]]  # a field that a record lacks is null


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
    for record in sheet.records:
        out.write(json.dumps({name: _finite(record.get(name)) for name in sheet.fields}) + "\n")


def write_csv(sheet: Sheet, out: TextIO) -> None:
    # All text is quoted, so that a spreadsheet which splits on semicolons finds no formula inside.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    terminal = out.isatty()
    writer.writerow(_cell(name, terminal) for name in sheet.fields)
    for record in sheet.records:
        writer.writerow(_cell(record.get(name), terminal) for name in sheet.fields)


def _cell(value: Any, terminal: bool) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return _finite(value)
    text = _UNWRITABLE.sub("\ufffd", plain(value) if terminal else value)
    return f"'{text}" if _FORMULA.match(text) else text


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not isfinite(value) else value
