"""Calls one plugin's hooks, and checks that what they give is of the right kind."""

import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pluggy

from puzzlebench.api import Condition, Game, Provider, Scorer, hooks
from puzzlebench.study.validation import suggestion

PROJECT = "puzzlebench"


class BrokenContract(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Contribution:
    """What one plugin adds."""

    games: Sequence[Game[Any]] = ()
    providers: Sequence[Provider] = ()
    conditions: Sequence[Condition] = ()
    scorers: Sequence[Scorer] = ()


def contribution_of(plugin: object) -> Contribution:
    hook = _hooks_of(plugin)
    return Contribution(
        games=_given(hook.puzzlebench_games(), Game, ("name", "tiers")),
        providers=_given(hook.puzzlebench_providers(), Provider, ("name",)),
        conditions=_given(hook.puzzlebench_conditions(), Condition, ("name",)),
        scorers=_given(hook.puzzlebench_scorers(), Scorer, ("name",)),
    )


def explained(error: BaseException) -> str:
    """Why a plugin failed, in one line."""
    if isinstance(error, BrokenContract):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if last.filename.startswith("<") else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{where}"


def check_game(game: Game[Any], conditions: Sequence[Condition]) -> None:
    standard = [condition.game for condition in conditions if condition.name == "standard"]
    if game.name not in standard:
        stray = f", though {standard[0]!r} has" if standard else ""
        raise BrokenContract(f"its game {game.name!r} has no condition named 'standard'{stray}")
    if game.suite is not None and not game.suite.is_file():
        raise BrokenContract(f"its suite {game.suite} is missing; is it in the package's data?")


def _hooks_of(plugin: object) -> pluggy.HookRelay:
    # A manager for each plugin, so that a fault is known to be that plugin's.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    known = [name for name, caller in vars(manager.hook).items() if caller.has_spec()]
    for name, caller in vars(manager.hook).items():
        if name not in known:
            raise BrokenContract(f"unknown hook {name!r}; {suggestion(name, known)}")
        if hasattr(plugin, name) and not caller.get_hookimpls():
            raise BrokenContract(f"{name} lacks the decorator @puzzlebench.api.hookimpl")
    return manager.hook


def _given(results: Iterable[Any], kind: type[Any], required: Sequence[str]) -> list[Any]:
    items = [item for result in results for item in result]
    for item in items:
        if not isinstance(item, kind):
            raise BrokenContract(f"it gave {item!r} where an instance of {kind.__name__} belongs")
        for attribute in required:
            if not hasattr(item, attribute):
                raise BrokenContract(f"its {type(item).__name__} has no `{attribute}`")
    return items


def check_names(kind: str, items: Iterable[Any], in_use: Iterable[str]) -> None:
    taken = set(in_use)
    for item in items:
        if item.name in taken:
            raise BrokenContract(f"the {kind} name {item.name!r} is already in use")
        taken.add(item.name)
