"""Commands that write and check the config."""

from typing import Annotated

import typer

from puzzlebench.cli.commands.options import ConfigPath, Db, read_config
from puzzlebench.cli.output import registry_with_complaints

Models = Annotated[
    list[str] | None,
    typer.Argument(help="Names in the config, or PROVIDER/ID. Default: all in the config."),
]


def init(config: ConfigPath = None) -> None:
    """Write a starter config."""
    from puzzlebench.cli.overview import write_starter

    write_starter(config, registry_with_complaints())


def list_(config: ConfigPath = None) -> None:
    """Show the games, tiers, conditions, providers, scorers and models."""
    from puzzlebench.cli.overview import list_everything

    list_everything(read_config(config))


def doctor(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    """Check each model, endpoint and data file, and say how to mend it. Makes no paid call."""
    from puzzlebench.cli.doctor import examine

    raise typer.Exit(0 if examine(read_config(config, models), db) else 1)


def probe(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    """Measure and store the speed of local models. Unloads each one first."""
    from puzzlebench.cli.probe import probe_models

    raise typer.Exit(0 if probe_models(read_config(config, models), db) else 1)
