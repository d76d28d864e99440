"""The results as flat records. docs/export.md lists the fields, whose names never change."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection

from puzzlebench.results.export.play import call_sheet, episode_sheet, turn_sheet
from puzzlebench.results.export.sheets import Sheet
from puzzlebench.results.export.summary import summary_sheet
from puzzlebench.results.filters import Filters

# A sheet reads its records as they are asked for, so use it before the connection closes.
SHEETS: Mapping[str, Callable[[Connection, Filters], Sheet]] = {
    "episodes": episode_sheet,
    "turns": turn_sheet,
    "calls": call_sheet,
    "summary": summary_sheet,
}
