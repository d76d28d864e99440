"""`puzzlebench export`. docs/export.md lists the fields, whose names never change."""

from typing import Literal, TextIO

from puzzlebench.results.export.play import call_sheet, episode_sheet, turn_sheet
from puzzlebench.results.export.sheets import write_csv, write_jsonl
from puzzlebench.results.export.summary import summary_sheet
from puzzlebench.store.database import Database

What = Literal["episodes", "turns", "calls", "summary"]
Format = Literal["csv", "jsonl"]

_SHEETS = {
    "episodes": episode_sheet,
    "turns": turn_sheet,
    "calls": call_sheet,
    "summary": summary_sheet,
}
_WRITERS = {"csv": write_csv, "jsonl": write_jsonl}


def export(database: Database, what: What, format: Format, out: TextIO) -> None:
    """Write one snapshot of the store, a record at a time."""
    with database.read() as connection:
        _WRITERS[format](_SHEETS[what](connection), out)
