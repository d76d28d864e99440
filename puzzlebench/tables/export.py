"""Writes what `export` is asked for: records as CSV, JSON Lines or Parquet, or a document."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TextIO

from puzzlebench.api import UserError
from puzzlebench.results.export import SHEETS, Sheet
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.results.load import load_results
from puzzlebench.store.database import Database
from puzzlebench.study.text import escape_controls
from puzzlebench.tables.latex import write_latex
from puzzlebench.tables.markdown import write_markdown

if TYPE_CHECKING:
    import pyarrow

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*+[-=+@\uff0b\uff0d\uff1d\uff20]")
_ARROW_TYPES = {bool: "bool", int: "int64", float: "float64", str: "string", object: "string"}
# A row group ends at either limit, which bounds the memory of the writer and of any reader.
_GROUP_RECORDS = 20_000
_GROUP_CHARACTERS = 16_000_000

_json_text = json.JSONEncoder(ensure_ascii=False).encode


_DOCUMENT_WRITERS = {"markdown": write_markdown, "latex": write_latex}


def write_export(
    database: Database,
    what: str,
    format: str,
    out: TextIO,
    filters: Filters = NO_FILTERS,
    columns: Sequence[str] = (),
) -> None:
    """Write one snapshot of the database. Records are written one at a time."""
    if format in _DOCUMENT_WRITERS and what != "summary":
        raise UserError(
            f"{format} is for the summary only. Export {what} as csv, jsonl or parquet."
        )
    if format == "parquet" and out.isatty():
        raise UserError(f"Parquet is not text. Send it to a file: > {what}.parquet")
    with database.read() as connection:
        if format in _DOCUMENT_WRITERS:
            _DOCUMENT_WRITERS[format](load_results(connection, filters=filters), columns, out)
        else:
            write = {"csv": _write_csv, "jsonl": _write_jsonl, "parquet": _write_parquet}[format]
            sheet = SHEETS[what](connection, filters).only(columns)
            # A pipe may lead to a pager, whose screen the progress would spoil.
            write(sheet.watched() if out.seekable() and not out.isatty() else sheet, out)


def _write_jsonl(sheet: Sheet, out: TextIO) -> None:
    for record in sheet:
        out.write(json.dumps(record) + "\n")


def _write_csv(sheet: Sheet, out: TextIO) -> None:
    # The csv module looks at each character twice, which is most of the time for long replies.
    out.write(",".join(map(_csv_cell, sheet.fields)) + "\n")
    for record in sheet:
        out.write(",".join(map(_csv_cell, record.values())) + "\n")


def _write_parquet(sheet: Sheet, out: TextIO) -> None:
    schema = _schema(sheet)
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(out.buffer, schema, compression="zstd") as writer:
        for batch in _batches(sheet, schema):
            writer.write_batch(batch)


def arrow_table(sheet: Sheet) -> "pyarrow.Table":
    schema = _schema(sheet)
    import pyarrow

    return pyarrow.Table.from_batches(list(_batches(sheet, schema)), schema)


def _csv_cell(value: Any) -> str:
    """Quote all text, so that a spreadsheet which splits on semicolons finds no formula inside."""
    if value is None:
        return '""'
    if isinstance(value, int | float):
        return str(value)
    # Even in a file, since `cat` would obey a control character and pandas cuts a cell at a NUL.
    text = escape_controls(value if isinstance(value, str) else _json_text(value))
    guard = "'" if _FORMULA.match(text) else ""
    return '"' + guard + text.replace('"', '""') + '"'


def _schema(sheet: Sheet) -> "pyarrow.Schema":
    if find_spec("pyarrow") is None:
        raise UserError('this needs pyarrow: pip install pyarrow, or the extra "parquet"')
    import pyarrow

    return pyarrow.schema([(name, _ARROW_TYPES[kind]) for name, kind in sheet.fields.items()])


def _batches(sheet: Sheet, schema: "pyarrow.Schema") -> Iterator["pyarrow.RecordBatch"]:
    import pyarrow

    kinds = list(sheet.fields.values())
    group: list[Sequence[Any]] = []
    characters = 0

    def batch() -> "pyarrow.RecordBatch":
        return pyarrow.record_batch(list(zip(*group, strict=True)), schema=schema)

    for record in sheet:
        values = list(map(_arrow_value, record.values(), kinds))
        group.append(values)
        characters += sum(len(value) for value in values if isinstance(value, bytes))
        if len(group) >= _GROUP_RECORDS or characters >= _GROUP_CHARACTERS:
            yield batch()
            group, characters = [], 0
    if group:
        yield batch()


def _arrow_value(value: Any, kind: type) -> Any:
    """Convert a value to its field's type. In a field of any values, all but text becomes JSON."""
    if value is None:
        return None
    if kind not in (str, object):
        return kind(value)
    text = value if isinstance(value, str) else _json_text(value)
    return text.encode(errors="backslashreplace")  # UTF-8 cannot hold half of a surrogate pair
