"""Finding plugins. One that is broken is left out whole, and named."""

import runpy
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Literal

import pluggy

from puzzlebench.api import Column, Condition, Game, Provider, Scorer, hooks
from puzzlebench.play.usage import usage_columns
from puzzlebench.study.validation import suggestion

PROJECT = "puzzlebench"
ANCHOR = "anchor"  # the condition, and the kind of row, of every anchor


class BrokenContract(Exception):
    pass


@dataclass
class Registry:
    games: dict[str, Game[Any]] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    conditions: dict[str, dict[str, Condition]] = field(default_factory=dict)  # by game
    scorers: dict[str, Scorer] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # of the plugins' distributions
    problems: list[str] = field(default_factory=list)

    def scorers_for(self, game: str) -> list[Scorer]:
        return [scorer for scorer in self.scorers.values() if scorer.game in (None, game)]

    def excuses(self, user: str, kind: Literal["game", "provider"], name: object) -> bool:
        """Whether a missing plugin may be one that was left out. If so its user is too."""
        known = self.games if kind == "game" else self.providers
        if not self.problems or not isinstance(name, str) or name in known:
            return False
        self.problems.append(f"{user} is left out: its {kind} {name!r} is not loaded")
        return True

    def load(self, name: str, find: Callable[[], object]) -> None:
        try:
            self._add(find())
        except (Exception, SystemExit) as error:
            self.problems.append(f"plugin {name} is left out: {_explained(error)}")

    def _add(self, plugin: object) -> None:
        hook = _hooks_of(plugin)
        games = _given(hook.puzzlebench_games(), Game, ("name", "tiers"))
        providers = _given(hook.puzzlebench_providers(), Provider, ("name",))
        conditions = _given(hook.puzzlebench_conditions(), Condition, ("name",))
        scorers = _given(hook.puzzlebench_scorers(), Scorer, ("name",))

        _check_names("game", games, self.games)
        _check_names("provider", providers, self.providers)
        _check_names("scorer", scorers, self.scorers)
        for game in {condition.game for condition in conditions}:
            added = [condition for condition in conditions if condition.game == game]
            _check_names(f"{game} condition", added, [ANCHOR, *self.conditions.get(game, ())])
        for new in games:
            _check_game(new, conditions)
        self._check_columns(games, scorers)

        self.games |= {game.name: game for game in games}
        self.providers |= {provider.name: provider for provider in providers}
        self.scorers |= {scorer.name: scorer for scorer in scorers}
        for condition in conditions:
            self.conditions.setdefault(condition.game, {})[condition.name] = condition

    def _check_columns(self, games: Sequence[Game[Any]], scorers: Sequence[Scorer]) -> None:
        for game in [*self.games.values(), *games]:
            columns: list[Column] = [
                column
                for scorer in [*self.scorers.values(), *scorers]
                if scorer.game in (None, game.name)
                for column in scorer.columns
            ]
            _check_names("column", columns, [column.name for column in usage_columns()])


def load_registry(conftests: Iterable[ModuleType] = ()) -> Registry:
    """Installed plugins, the given `conftest.py` modules, and the current folder's."""
    registry = Registry()
    # Built-ins first, so that a clash of names is the newcomer's.
    for point in sorted(
        entry_points(group=PROJECT),
        key=lambda point: (point.dist is None or point.dist.name != PROJECT, point.name),
    ):
        registry.load(f"{point.name!r} ({point.value})", point.load)
        if point.dist is not None and point.dist.name not in registry.versions:
            registry.versions[point.dist.name] = point.dist.version

    loaded = {Path(module.__file__ or "").resolve(): module for module in conftests}
    for path in loaded:
        registry.load(str(path), partial(loaded.get, path))
    own = Path("conftest.py").resolve()
    # Another project's conftest.py is none of our business to run.
    if own not in loaded and own.is_file() and b"def puzzlebench_" in own.read_bytes():
        registry.load(str(own), lambda: SimpleNamespace(**runpy.run_path(str(own))))
    return registry


def _explained(error: BaseException) -> str:
    if isinstance(error, BrokenContract):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if last.filename.startswith("<") else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{where}"


def _check_game(game: Game[Any], conditions: Sequence[Condition]) -> None:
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


def _check_names(kind: str, items: Iterable[Any], in_use: Iterable[str]) -> None:
    taken = set(in_use)
    for item in items:
        if item.name in taken:
            raise BrokenContract(f"the {kind} name {item.name!r} is already in use")
        taken.add(item.name)
