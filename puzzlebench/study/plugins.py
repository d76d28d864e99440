"""Finds the plugins, and holds their games, providers, conditions and scorers by name.

A plugin replaces a built-in of the same name. Any other clash of names is an error, and a plugin
with an error is left out whole.
"""

import copy
import re
import runpy
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Literal

import pluggy

from puzzlebench.api import (
    Condition,
    DistanceGame,
    DistanceScorer,
    Game,
    Options,
    Provider,
    Scorer,
    SearchGame,
    hooks,
    native,
)
from puzzlebench.play.scoring import usage_columns
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.study.config_tables import ModelKeys, TierKeys
from puzzlebench.study.validation import suggestion

PROJECT = "puzzlebench"
BUILT_IN = "puzzlebench itself"

_REPEATS_COLUMN = re.compile(r"(pass_at|pass_all|majority_of)_(k|\d+)")

Item = Game[Any] | Provider | Condition | Scorer


class BrokenContract(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Contribution:
    """What one plugin adds."""

    games: Sequence[Game[Any]] = ()
    providers: Sequence[Provider] = ()
    conditions: Sequence[Condition] = ()
    scorers: Sequence[Scorer] = ()


@dataclass
class Registry:
    games: dict[str, Game[Any]] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    conditions: dict[str, dict[str, Condition]] = field(default_factory=dict)  # by game
    scorers: dict[str, Scorer] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # of the plugins' distributions
    problems: list[str] = field(default_factory=list)  # what is left out, and why
    notices: list[str] = field(default_factory=list)  # which built-ins are replaced
    unused_suites: set[Path] = field(default_factory=set)  # of built-in games that are replaced
    sources: dict[str, str] = field(default_factory=dict)  # who gave each item, by its `_title`

    def scorers_for(self, game: str) -> list[Scorer]:
        return [scorer for scorer in self.scorers.values() if scorer.game in (None, game)]

    def presets(self) -> Iterator[Condition]:
        return (preset for presets in self.conditions.values() for preset in presets.values())

    def preset_with_prompt(self, game: str, prompt: str) -> Condition | None:
        """Return the preset that a user's condition with this prompt starts from."""
        found = [one for one in self.conditions[game].values() if one.prompt.name == prompt]
        return min(found, key=lambda one: one.name != prompt, default=None)

    def source_of(self, item: Item) -> str:
        return self.sources[_title(item)]

    def is_built_in(self, item: Item) -> bool:
        return self.sources.get(_title(item)) == BUILT_IN

    def skip_if_plugin_failed(
        self, user: str, kind: Literal["game", "provider"], name: object
    ) -> bool:
        """Leave out `user`, a model, prompt or suite, if what it names may be a failed plugin's."""
        known = self.games if kind == "game" else self.providers
        if not self.problems or not isinstance(name, str) or name in known:
            return False
        self.problems.append(f"{user} is left out: its {kind} {name!r} is not loaded")
        return True

    def load(
        self, name: str, find: Callable[[], object], *, built_in: bool = False, point_name: str = ""
    ) -> None:
        """Add the plugin that `find` gives, or record why it is left out.

        A broken plugin cannot say what it gives, so the name of its entry point stands
        for its game. A built-in game of that name must not be played in its place.
        """
        try:
            self.add(contribution_of(find()), BUILT_IN if built_in else f"plugin {name}")
        except (Exception, SystemExit) as error:
            self.problems.append(f"plugin {name} is left out: {explained(error)}")
            if (
                not built_in
                and point_name in self.games
                and self.is_built_in(self.games[point_name])
            ):
                self._remove_game(point_name)

    def add(self, given: Contribution, source: str = "a plugin") -> None:
        """Add all of it, or raise a BrokenContract and change nothing."""
        trial = Registry(**{name: copy.copy(value) for name, value in vars(self).items()})
        trial.conditions = {game: dict(presets) for game, presets in self.conditions.items()}
        trial._insert(given, source)
        trial._check_columns()
        vars(self).update(vars(trial))

    def _insert(self, given: Contribution, source: str) -> None:
        for game in given.games:
            if self._claim(game, source):
                self._remove_game(game.name)
            _check_game(game, given.conditions)
            self.games[game.name] = game
        for provider in given.providers:
            self._claim(provider, source)
            _check_options(provider, ModelKeys, "a model")
            self.providers[provider.name] = provider
        for scorer in given.scorers:
            self._claim(scorer, source)
            self.scorers[scorer.name] = scorer
        for condition in given.conditions:
            if condition.name == ANCHOR:
                raise BrokenContract(f"the {_title(condition)} is already given by {BUILT_IN}")
            self._claim(condition, source)
            self.conditions.setdefault(condition.game, {})[condition.name] = condition
        for game in given.games:
            presets = self.conditions[game.name]
            default = presets.setdefault("native", native(presets["standard"]))
            self.sources.setdefault(_title(default), BUILT_IN)

    def _claim(self, item: Item, source: str) -> bool:
        """Give the item's name to `source`, and return whether it replaces a built-in."""
        title = _title(item)
        holder = self.sources.get(title)
        if holder and (holder != BUILT_IN or source == BUILT_IN):
            raise BrokenContract(f"the {title} is already given by {holder}; rename one of them")
        if holder:
            self.notices.append(f"{source} replaces the built-in {title}")
        self.sources[title] = source
        return holder is not None

    def _remove_game(self, name: str) -> None:
        """Remove a built-in game, with its suite and its built-in conditions and scorers."""
        if suite := self.games.pop(name).suite:
            self.unused_suites.add(suite.resolve())
        owners: list[dict[str, Any]] = [self.conditions[name], self.scorers]
        for items in owners:
            for item in list(items.values()):
                if item.game == name and self.is_built_in(item):
                    del items[item.name], self.sources[_title(item)]

    def _check_columns(self) -> None:
        ours = dict.fromkeys((column.name for column in usage_columns()), BUILT_IN)
        for game in self.games:
            holders = dict(ours)
            for scorer in self.scorers_for(game):
                for name in (column.name for column in scorer.columns):
                    holder = BUILT_IN if _REPEATS_COLUMN.fullmatch(name) else holders.get(name)
                    if holder:
                        raise BrokenContract(
                            f"the column {name!r} of {game} is given by both {holder} and the "
                            f"{_title(scorer)}; rename it"
                        )
                    holders[name] = f"the {_title(scorer)}"


def load_registry(conftests: Iterable[ModuleType] = ()) -> Registry:
    """Load the installed plugins, the given `conftest.py` modules, and the current folder's."""
    registry = Registry()
    ours = {
        point: point.dist is not None and point.dist.name == PROJECT
        for point in entry_points(group=PROJECT)
    }
    # Built-ins come first, so that the others can replace them.
    for point in sorted(ours, key=lambda point: (not ours[point], point.name)):
        name = f"{point.name!r} ({point.value})"
        registry.load(name, point.load, built_in=ours[point], point_name=point.name)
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


def contribution_of(plugin: object) -> Contribution:
    """Call a plugin's hooks, and check that what they give is of the right kind."""
    hook = _hooks_of(plugin)
    given = Contribution(
        games=_given(hook.puzzlebench_games(), Game, ("name", "tiers")),
        providers=_given(hook.puzzlebench_providers(), Provider, ("name",)),
        conditions=_given(hook.puzzlebench_conditions(), Condition, ("name",)),
        scorers=_given(hook.puzzlebench_scorers(), Scorer, ("name",)),
    )
    return _with_defaults(given)


def _with_defaults(given: Contribution) -> Contribution:
    """Add the conditions and the scorer that a game gets from its base class."""
    conditions, scorers = list(given.conditions), list(given.scorers)
    for game in given.games:
        if isinstance(game, SearchGame):
            if not isinstance(getattr(game, "rules", None), str):
                raise BrokenContract(
                    f"its {type(game).__name__} needs `rules`: a text for the model"
                )
            own = {one.name for one in given.conditions if one.game == game.name}
            conditions += [one for one in game.default_conditions() if one.name not in own]
        graded = [one.game for one in scorers if isinstance(one, DistanceScorer)]
        if isinstance(game, DistanceGame) and game.name not in graded:
            scorers.insert(0, DistanceScorer(game))
    return replace(given, conditions=conditions, scorers=scorers)


def explained(error: BaseException) -> str:
    """Say in one line why a plugin failed."""
    if isinstance(error, BrokenContract):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if last.filename.startswith("<") else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{where}"


def _title(item: Item) -> str:
    if isinstance(item, Condition):
        return f"{item.game} condition {item.name!r}"
    kind = next(kind for kind in (Game, Provider, Scorer) if isinstance(item, kind))
    return f"{kind.__name__.lower()} {item.name!r}"


def _check_game(game: Game[Any], conditions: Sequence[Condition]) -> None:
    standard = [condition.game for condition in conditions if condition.name == "standard"]
    if game.name not in standard:
        stray = f", though {standard[0]!r} has" if standard else ""
        raise BrokenContract(f"its game {game.name!r} has no condition named 'standard'{stray}")
    if game.suite is not None and not game.suite.is_file():
        raise BrokenContract(f"its suite {game.suite} is missing; is it in the package's data?")
    _check_options(game, TierKeys, "a tier")


def _check_options(item: Game[Any] | Provider, ours: type[Options], table: str) -> None:
    for key in item.options.model_fields:
        if key in ours.model_fields:
            raise BrokenContract(
                f"the option {key!r} of its {_title(item)} is also a key that puzzlebench reads "
                f"from the table of {table}; rename the option"
            )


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
