"""The commands and their options. Each imports what it needs when it runs."""

import atexit
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from puzzlebench.cli.output import registry_with_complaints, say

if TYPE_CHECKING:
    from puzzlebench.store.database import Database
    from puzzlebench.study.config import Config

app = typer.Typer(
    help="Measure whether language models can plan.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they show locals, which can hold a key
)

Db = Annotated[
    str | None,
    typer.Option("--db", metavar="PATH|URL", help="Default: $PUZZLEBENCH_DB, or puzzlebench.db."),
]
ConfigPath = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Default: puzzlebench.toml.")
]
GameName = Annotated[str | None, typer.Option("--game", help="Only this game.")]
Models = Annotated[
    list[str] | None,
    typer.Argument(help="Names in the config, or PROVIDER/ID. Default: all in the config."),
]


class Rows(StrEnum):
    episodes = "episodes"
    turns = "turns"
    calls = "calls"
    summary = "summary"


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    markdown = "markdown"


@app.command()
def run() -> None:
    """Play every installed suite. Takes any pytest argument, such as -k "micro and mock" -n 2."""
    raise AssertionError("`main` passes this command straight to pytest")


@app.command()
def init(config: ConfigPath = None) -> None:
    """Write a starter config."""
    from puzzlebench.cli.overview import write_starter

    write_starter(config, registry_with_complaints())


@app.command("list")
def list_all(config: ConfigPath = None) -> None:
    """Show the games, tiers, conditions, providers, scorers and models."""
    from puzzlebench.cli.overview import list_everything

    list_everything(_config(config))


@app.command()
def doctor(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    """Check each model, endpoint and data file, and say how to mend it. Makes no paid call."""
    from puzzlebench.cli.doctor import examine

    raise typer.Exit(0 if examine(_config(config, models), db) else 1)


@app.command()
def probe(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    """Measure and store the speed of local models. Unloads each one first."""
    from puzzlebench.cli.probe import probe_models

    raise typer.Exit(0 if probe_models(_config(config, models), db) else 1)


@app.command()
def status(db: Db = None) -> None:
    """Show the progress of running cases."""
    from puzzlebench.engine.progress import progress_lines

    for line in progress_lines(_database(db)) or ["No run is in progress."]:
        say(line)


@app.command()
def report(
    db: Db = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("reports"),
) -> None:
    """Write the HTML report."""
    from puzzlebench.report import build_report

    say(f"report: {build_report(_database(db), registry_with_complaints(), out).absolute()}")


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="MODEL, MODEL/CONDITION, or a row's key.")],
    b: Annotated[str, typer.Argument(help="The row to compare it with.")],
    game: GameName = None,
    tier: Annotated[str | None, typer.Option(help="Only this tier.")] = None,
    db: Db = None,
) -> None:
    """Compare two rows on the levels that both played."""
    from rich.console import Console

    from puzzlebench.results.compare import print_comparison

    print_comparison(_database(db), a, b, Console(), game=game, tier=tier)


@app.command()
def export(
    what: Rows,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.csv,
    db: Db = None,
) -> None:
    """Write flat rows to standard output."""
    from puzzlebench.results.export import export as write_rows

    write_rows(_database(db), what.value, format.value, sys.stdout)


@app.command()
def rescore(db: Db = None) -> None:
    """Replay every stored episode with no model call, and recompute its metrics."""
    from puzzlebench.engine.rescore import rescore as rescore_all

    tally = rescore_all(_database(db), registry_with_complaints())
    for line in tally.lines():
        say(line)
    raise typer.Exit(1 if tally.failures else 0)


@app.command()
def solve(
    file: Path,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line a puzzle.")] = False,
    game: Annotated[str | None, typer.Option(help="Default: by the file's ending.")] = None,
) -> None:
    """Solve the puzzles in a file."""
    from puzzlebench.cli.level_files import solve_file

    raise typer.Exit(0 if solve_file(file, game, as_json, registry_with_complaints()) else 1)


@app.command()
def generate(
    game: str,
    tiers: Annotated[list[str], typer.Argument()],
    levels: Annotated[int | None, typer.Option(min=1, help="Default: as many as it plays.")] = None,
    level_set: Annotated[
        str | None, typer.Option("--set", help="Another name gives other levels.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path(),
) -> None:
    """Write the levels of generated tiers in the game's usual format."""
    from puzzlebench.cli.level_files import write_levels

    write_levels(game, tiers, levels, level_set, out, registry_with_complaints())


def _database(location: str | None) -> "Database":
    from puzzlebench.store.database import Database

    database = Database(location)
    atexit.register(database.close)  # which moves SQLite's log into the file that users copy
    return database


def _config(path: Path | None, models: list[str] | None = None) -> "Config":
    from puzzlebench.study.config import ConfigFile, load_config

    return load_config(ConfigFile.read(path), registry_with_complaints(), models or ())
