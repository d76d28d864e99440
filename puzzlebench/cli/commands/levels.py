"""Commands for files of puzzles."""

from pathlib import Path
from typing import Annotated

import typer

from puzzlebench.cli.output import registry_with_complaints


def solve(
    file: Annotated[Path, typer.Argument(help="A file of one or more puzzles.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    game: Annotated[str | None, typer.Option(help="Default: by the file's ending.")] = None,
) -> None:
    """Solve the puzzles in a file."""
    from puzzlebench.cli.level_files import solve_file

    raise typer.Exit(0 if solve_file(file, game, as_json, registry_with_complaints()) else 1)


def generate(
    game: Annotated[str, typer.Argument(help="A game that `list` shows.")],
    tiers: Annotated[list[str], typer.Argument(help="Its generated tiers.")],
    levels: Annotated[int | None, typer.Option(min=1, help="Default: as many as it plays.")] = None,
    level_set: Annotated[
        str | None, typer.Option("--set", help="Another name gives other levels.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path(),
) -> None:
    """Write the levels of generated tiers in the game's usual format."""
    from puzzlebench.cli.level_files import write_levels

    write_levels(game, tiers, levels, level_set, out, registry_with_complaints())
