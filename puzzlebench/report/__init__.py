"""The HTML report. Every figure comes from `puzzlebench.results`; plugins only supply pictures."""

from pathlib import Path

from puzzlebench.report.folder import open_folder
from puzzlebench.report.pages import Pages
from puzzlebench.report.replays import Replays
from puzzlebench.results import load_results
from puzzlebench.results.filters import NO_FILTERS, Filters
from puzzlebench.store.database import Database
from puzzlebench.study.registry import Registry

__all__ = ["build_report"]


def build_report(
    database: Database,
    registry: Registry,
    folder: Path,
    *,
    filters: Filters = NO_FILTERS,
) -> Path:
    """Bring the report in `folder` up to date, and return the path of its front page."""
    # The snapshot is taken once the folder is ours, so the last build has the latest results.
    with open_folder(folder) as out:
        with database.read() as connection:
            results = load_results(connection, filters=filters)
            Replays(connection, registry.games, out).write(results)
        for file in Path(__file__).with_name("static").glob("[!.]*"):
            out.write(file.name, file.read_text(encoding="utf-8"))
        pages = Pages(results, out)
        pages.write_inner_pages()
        out.finish(pages.front_page())
    return out.index
