"""What several commands share: options, the database and config that those name, and output.

The rest of puzzlebench is imported when it is used, so that a command's `--help` is quick.
"""

import atexit
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from puzzlebench.study.text import plain

if TYPE_CHECKING:
    from puzzlebench.results.filters import Filters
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


def _only(noun: str, metavar: str = "NAME", more: str = "") -> Any:
    text = f"Only this {noun}{more}; may be repeated."
    return typer.Option(f"--{noun}", metavar=metavar, help=text)


Names = list[str] | None
ByModel = Annotated[Names, _only("model")]
ByCondition = Annotated[Names, _only("condition")]
ByGame = Annotated[Names, _only("game")]
ByTier = Annotated[Names, _only("tier")]
ByRun = Annotated[Names, _only("run", "KEY", ": the start of its key, or `last`")]
Hidden = Annotated[bool, typer.Option("--hidden", help="Include hidden rows.")]
RankMocks = Annotated[bool, typer.Option("--rank-mocks", help="Rank mock rows beside real models.")]


def filters_of(
    model: Names,
    condition: Names,
    game: Names,
    tier: Names,
    run: Names,
    hidden: bool,
    rank_mocks: bool = False,
) -> "Filters":
    from puzzlebench.results.filters import Filters

    return Filters(
        models=model or (),
        conditions=condition or (),
        games=game or (),
        tiers=tier or (),
        runs=run or (),
        hidden=hidden,
        rank_mocks=rank_mocks,
    )


def open_database(location: str | None, create: bool = False) -> "Database":
    from puzzlebench.store.database import Database

    database = Database(location, create)
    atexit.register(database.close)  # which moves SQLite's log into the file that users copy
    return database


def read_config(path: Path | None, models: list[str] | None = None) -> "Config":
    from puzzlebench.study.config import ConfigFile, load_config

    return load_config(ConfigFile.read(path), registry_with_complaints(), models or ())


def config_if_sound(path: Path | None, registry: "Registry", loss: str) -> "Config | None":
    """Read a config that the command can do without: a mistake in the default one only warns.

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


def registry_with_complaints() -> "Registry":
    from puzzlebench.study.plugins import load_registry

    registry = load_registry()
    for problem in registry.problems:
        complain(problem)
    return registry


def say(line: str = "") -> None:
    print(plain(line), flush=True)


def complain(problem: object) -> None:
    from puzzlebench.study.redaction import Redactor

    print(plain(f"puzzlebench: {Redactor().message(problem)}"), file=sys.stderr)
