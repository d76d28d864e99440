"""`puzzlebench export`: picks the writer for a format."""

from typing import Literal, TextIO

from puzzlebench.api import UserError
from puzzlebench.results.export import Format, What, export
from puzzlebench.results.load import load_results
from puzzlebench.store.database import Database
from puzzlebench.terminal.markdown import write_markdown


def write_export(
    database: Database, what: What, format: Format | Literal["markdown"], out: TextIO
) -> None:
    if format != "markdown":
        export(database, what, format, out)
        return
    if what != "summary":
        raise UserError(f"Markdown is for the summary only. Export {what} as csv or jsonl.")
    with database.read() as connection:
        write_markdown(load_results(connection), out)
