"""Picks the writer for what `export` is asked for."""

from collections.abc import Sequence
from typing import TextIO

from puzzlebench.api import UserError
from puzzlebench.results.export import SHEETS
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.results.load import load_results
from puzzlebench.store.database import Database
from puzzlebench.tables.latex import write_latex
from puzzlebench.tables.markdown import write_markdown
from puzzlebench.tables.sheets import write_csv, write_jsonl, write_parquet

_RECORD_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}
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
        if format == "parquet":
            write_parquet(SHEETS[what](connection, filters).only(columns), out.buffer)
        elif format in _RECORD_WRITERS:
            _RECORD_WRITERS[format](SHEETS[what](connection, filters).only(columns), out)
        else:
            _DOCUMENT_WRITERS[format](load_results(connection, filters=filters), columns, out)
