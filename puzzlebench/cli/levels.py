"""The commands for files of puzzles: `solve` and `generate`."""

import filecmp
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from puzzlebench.api import Game, SolvesFiles, UserError, WritesFiles
from puzzlebench.cli.common import complain, registry_with_complaints, say
from puzzlebench.study.plugins import Registry
from puzzlebench.study.suites import make_tier
from puzzlebench.study.text import with_progress
from puzzlebench.study.validation import Place, parse_toml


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
    kind: Annotated[
        Literal["levels", "demonstrations", "preferences"],
        typer.Option("--as", help="The game's own files, or training data as JSON Lines."),
    ] = "levels",
    condition: Annotated[str, typer.Option(help="The prompt of the training data.")] = "standard",
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A key of the tier, such as length=[4,12]."),
    ] = None,
) -> None:
    keys = parse_toml("\n".join(option or ()), Place("--option"))
    keys |= {} if level_set is None else {"set": level_set}
    if kind == "levels":
        _write_levels(game, tiers, keys | ({"levels": levels} if levels else {}), out)
        return
    from puzzlebench.rl import datasets

    records_of = datasets.demonstrations_of if kind == "demonstrations" else datasets.preferences_of
    for tier in tiers:
        task = datasets.task_to_show(game, tier, condition, **keys)
        count, path = levels or task.tier.size(), out / f"{tier}.{kind}.jsonl"
        _write(path, (json.dumps(record) + "\n" for record in records_of(task, count)))


def _write_levels(game: str, tiers: Sequence[str], keys: Mapping[str, Any], out: Path) -> None:
    place, games = Place("generate"), registry_with_complaints().games
    writer: Game[Any] | None = games.get(game)
    if not isinstance(writer, WritesFiles):
        writers = [name for name, one in games.items() if isinstance(one, WritesFiles)]
        raise place.unknown("game", game, writers)
    for tier in [make_tier(writer, name, keys, place) for name in tiers]:
        positions = with_progress(range(tier.size()), tier.size(), f"levels of {tier.name}")
        by_name = {tier.level_name(at): tier.level(at) for at in positions}
        for file_name, text in writer.write(tier.name, by_name):
            _write(out / file_name, [text])


def _write(path: Path, parts: Iterable[str]) -> None:
    """Write a file whole or not at all, and never over one that holds something else."""
    unfinished = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
        if path.exists() and not filecmp.cmp(path, unfinished, shallow=False):
            raise UserError(f"{path} exists and holds something else; remove it, or give --out")
        unfinished.replace(path)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
    say(str(path))
