"""`puzzlebench solve` and `puzzlebench generate`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from puzzlebench.api import Game, SolvesFiles, UserError, WritesFiles
from puzzlebench.cli.output import complain, say
from puzzlebench.study.plugins import Registry
from puzzlebench.study.suites import make_tier
from puzzlebench.study.validation import Place


def solve_file(path: Path, name: str | None, as_json: bool, registry: Registry) -> bool:
    """Whether every puzzle in the file was a sound one."""
    sound = True
    for fields in _solver_for(path, name, registry).solve(path):
        if isinstance(fields, UserError):
            complain(fields)
            sound = False
        elif as_json:
            print(json.dumps(fields), flush=True)
        else:
            _show(fields)
    return sound


def _solver_for(path: Path, name: str | None, registry: Registry) -> SolvesFiles:
    solvers = {key: one for key, one in registry.games.items() if isinstance(one, SolvesFiles)}
    if name is not None:
        if name not in solvers:
            raise Place("--game").unknown("game", name, solvers)
        return solvers[name]
    names = [key for key, one in solvers.items() if path.suffix.lower() in one.suffixes]
    fitting = [solvers[key] for key in names]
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


def write_levels(
    name: str,
    tiers: Sequence[str],
    count: int | None,
    level_set: str | None,
    folder: Path,
    registry: Registry,
) -> None:
    place = Place("generate")
    writers = [key for key, game in registry.games.items() if isinstance(game, WritesFiles)]
    game: Game[Any] | None = registry.games.get(name)
    if not isinstance(game, WritesFiles):
        raise place.unknown("game", name, writers)
    given = {"levels": count, "set": level_set}
    keys = {key: value for key, value in given.items() if value is not None}
    for tier in [make_tier(game, one, keys, place) for one in tiers]:
        levels = {tier.level_name(at): tier.level(at) for at in range(tier.size())}
        for file_name, text in game.write(tier.name, levels):
            _write(folder / file_name, text)
            say(str(folder / file_name))


def _write(path: Path, text: str) -> None:
    try:
        if path.exists() and path.read_bytes() != text.encode():
            raise UserError(f"{path} exists and holds something else; remove it, or give --out")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
