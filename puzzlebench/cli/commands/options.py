"""Options that several commands take, and the database and config that they name."""

import atexit
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from puzzlebench.cli.output import complain, registry_with_complaints

if TYPE_CHECKING:
    from puzzlebench.store.database import Database
    from puzzlebench.study.config import Config
    from puzzlebench.study.plugins import Registry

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


def config_if_sound(path: Path | None, registry: "Registry", loss: str) -> "Config | None":
    """For a command that can do without a config: a mistake in the default one is only a warning.

    `loss` says what the command then leaves undone.
    """
    from puzzlebench.api import UserError
    from puzzlebench.study.config import ConfigFile, load_config

    try:
        return load_config(ConfigFile.read(path), registry)
    except UserError as problem:
        if path:
            raise
        complain(f"{loss}: {problem}")
        return None
