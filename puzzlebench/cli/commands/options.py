"""Options that several commands take, and the database and config that they name."""

import atexit
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from puzzlebench.cli.output import registry_with_complaints

if TYPE_CHECKING:
    from puzzlebench.store.database import Database
    from puzzlebench.study.config import Config

Db = Annotated[
    str | None,
    typer.Option("--db", metavar="PATH|URL", help="Default: $PUZZLEBENCH_DB, or puzzlebench.db."),
]
ConfigPath = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Default: puzzlebench.toml.")
]


def open_database(location: str | None, create: bool = False) -> "Database":
    from puzzlebench.store.database import Database

    database = Database(location, create)
    atexit.register(database.close)  # which moves SQLite's log into the file that users copy
    return database


def read_config(path: Path | None, models: list[str] | None = None) -> "Config":
    from puzzlebench.study.config import ConfigFile, load_config

    return load_config(ConfigFile.read(path), registry_with_complaints(), models or ())
