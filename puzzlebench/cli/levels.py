"""The commands for files of puzzles: `solve` and `generate`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from puzzlebench.api import Game, SolvesFiles, UserError, WritesFiles
from puzzlebench.cli.common import complain, registry_with_complaints, say
from puzzlebench.study.plugins import Registry
from puzzlebench.study.suites import make_tier
from puzzlebench.study.validation import Place


def solve(
    file: Annotated[Path, typer.Argument(help="A file of one or more puzzles.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    game: Annotated[str | None, typer.Option(help="Default: by the file's ending.")] = None,
) -> None:
    sound = True
    for fields in _solver_for(file, game, registry_with_complaints()).solve(file):
        if isinstance(fields, UserError):
            complain(fields)
            sound = False
        elif as_json:
            print(json.dumps(fields), flush=True)
        else:
            _show(fields)
    raise typer.Exit(0 if sound else 1)


def _solver_for(path: Path, name: str | None, registry: Registry) -> SolvesFiles:
    solvers = {key: one for key, one in registry.games.items() if isinstance(one, SolvesFiles)}
    if name is not None:
        if name not in solvers:
            raise Place("--game").unknown("game", name, solvers)
        return solvers[name]
    names = [key for key, one in solvers.items() if path.suffix.lower() in one.suffixes]
    plugins = [key for key in names if not registry.is_built_in(registry.games[key])]
    fitting = [solvers[key] for key in plugins or names]
    if len(fitting) != 1:
        known = "; ".join(f"{key} reads {' '.join(one.suffixes)}" for key, one in solvers.items())
        raise UserError(f"{path}: its ending does not tell the game; give --game ({known})")
    return fitting[0]


def _show(fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        if isinstance(value, list):
            say(f"{name}:")
            for row in value:
                say(f"  {row}")
        elif value not in (None, ""):
            say(f"{name}: {value}")
    say()


def generate(
    game: Annotated[str, typer.Argument(help="A game that `list` shows.")],
    tiers: Annotated[list[str], typer.Argument(help="Its generated tiers.")],
    levels: Annotated[int | None, typer.Option(min=1, help="Default: as many as it plays.")] = None,
    level_set: Annotated[
        str | None, typer.Option("--set", help="Another name gives other levels.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path(),
) -> None:
    place, games = Place("generate"), registry_with_complaints().games
    writer: Game[Any] | None = games.get(game)
    if not isinstance(writer, WritesFiles):
        writers = [name for name, one in games.items() if isinstance(one, WritesFiles)]
        raise place.unknown("game", game, writers)
    given = {"levels": levels, "set": level_set}
    keys = {key: value for key, value in given.items() if value is not None}
    for tier in [make_tier(writer, name, keys, place) for name in tiers]:
        by_name = {tier.level_name(at): tier.level(at) for at in range(tier.size())}
        for file_name, text in writer.write(tier.name, by_name):
            _write(out / file_name, text)
            say(str(out / file_name))


def _write(path: Path, text: str) -> None:
    try:
        if path.exists() and path.read_bytes() != text.encode():
            raise UserError(f"{path} exists and holds something else; remove it, or give --out")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
