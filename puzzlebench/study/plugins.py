"""Finds the plugins, and holds their games, providers, conditions and scorers by name.

A broken plugin is left out whole, and named. A built-in name that was added after the first release
gives way to a plugin's, since the plugin may have had it first. Each built-in plugin lists the
names that do not give way in its `RESERVED_NAMES`.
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

from puzzlebench.api import Condition, Game, Provider, Scorer, hooks
from puzzlebench.api.condition import Variation
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.study.canonical import uses_later_fields
from puzzlebench.study.validation import suggestion

# The columns that the first release gave every game.
_CORE_COLUMNS = (
    *("fallback_rate", "cap_rate", "unreadable_rate", "refusal_rate", "loop_rate", "wall_time"),
    *("tokens_per_call", "tokens_per_turn", "tokens_per_level", "seconds_per_turn"),
    *("seconds_per_level", "cost_per_level", "cost"),
)
_CORE_METRICS = {"solved", "turns", "calls"}  # which any column may be made from
_REPEATS_COLUMN = re.compile(r"(pass_at|pass_all|majority_of)_(k|\d+)")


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


@dataclass
class Registry:
    games: dict[str, Game[Any]] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    conditions: dict[str, dict[str, Condition]] = field(default_factory=dict)  # by game
    scorers: dict[str, Scorer] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # of the plugins' distributions
    problems: list[str] = field(default_factory=list)  # what is left out, and why
    notices: list[str] = field(default_factory=list)  # built-in names that gave way
    unused_suites: set[Path] = field(default_factory=set)  # of built-in games that gave way
    reserved: set[str] = field(default_factory=set)
    built_in: list[object] = field(default_factory=list)

    def scorers_for(self, game: str) -> list[Scorer]:
        return [scorer for scorer in self.scorers.values() if scorer.game in (None, game)]

    def presets(self) -> Iterator[Condition]:
        return (preset for presets in self.conditions.values() for preset in presets.values())

    def preset_with_prompt(self, game: str, prompt: str) -> Condition | None:
        """The preset that a user's condition with this prompt starts from."""
        fixed = [
            one for one in self.presets() if one.prompt.name == prompt and not self.gives_way(one)
        ]
        # If a plugin has a prompt of this name, a built-in one that came later is not meant.
        found = [
            one
            for one in self.conditions[game].values()
            if one.prompt.name == prompt
            and (not fixed or prompt in self.reserved or not self.gives_way(one))
        ]
        return min(found, key=lambda one: one.name != prompt, default=None)

    def is_built_in(self, item: object) -> bool:
        return any(item is one for one in self.built_in)

    def gives_way(self, item: Game[Any] | Provider | Condition | Scorer) -> bool:
        """Whether `item` is a built-in one whose name a plugin or a config may take."""
        game = item.game if isinstance(item, Condition) else item.name
        return not {item.name, game} <= self.reserved and self.is_built_in(item)

    def excuses(self, user: str, kind: Literal["game", "provider"], name: object) -> bool:
        """Whether an unknown game or provider may belong to a plugin that failed to load.

        If so, `user` (the model, prompt or suite that names it) is noted as left out too.
        """
        known = self.games if kind == "game" else self.providers
        if not self.problems or not isinstance(name, str) or name in known:
            return False
        self.problems.append(f"{user} is left out: its {kind} {name!r} is not loaded")
        return True

    def load(
        self, name: str, find: Callable[[], object], *, built_in: bool = False, entry: str = ""
    ) -> None:
        """Add the plugin that `find` gives, or record why it is left out.

        A broken plugin cannot say what it gives, so the name of its entry point, `entry`, stands
        for its game. A built-in game of that name must not be played in its place.
        """
        try:
            plugin = find()
            given = contribution_of(plugin)
            self.add(given, built_in=built_in)
        except (Exception, SystemExit) as error:
            self.problems.append(f"plugin {name} is left out: {explained(error)}")
            if self._takes("game", self.games.get(entry)):
                self._remove_game(entry)
            return
        if built_in:
            self.reserved.update(getattr(plugin, "RESERVED_NAMES", ()))

    def add(self, given: Contribution, *, built_in: bool = False) -> None:
        """Add all of it, or raise a BrokenContract and change nothing."""
        trial = replace(self, **{name: copy.copy(value) for name, value in vars(self).items()})
        trial.conditions = {game: dict(presets) for game, presets in self.conditions.items()}
        if built_in:
            trial.built_in += [*given.games, *given.providers, *given.conditions, *given.scorers]
            for scorer in given.scorers:
                scorer.metrics_give_way = True
        else:
            trial._make_room(given)
        trial._insert(given)
        vars(self).update(vars(trial))

    def _insert(self, given: Contribution) -> None:
        check_names("game", given.games, self.games)
        check_names("provider", given.providers, self.providers)
        check_names("scorer", given.scorers, self.scorers)
        for game in given.games:
            check_game(game, given.conditions)
        for condition in given.conditions:
            presets = self.conditions.setdefault(condition.game, {})
            check_names(f"{condition.game} condition", [condition], [ANCHOR, *presets])
            presets[condition.name] = condition
        self.games |= {game.name: game for game in given.games}
        self.providers |= {provider.name: provider for provider in given.providers}
        self.scorers |= {scorer.name: scorer for scorer in given.scorers}
        for name in self.games:
            columns = [column for scorer in self.scorers_for(name) for column in scorer.columns]
            check_names("column", columns, _CORE_COLUMNS)

    def _make_room(self, given: Contribution) -> None:
        """Remove or rename the built-in items whose names the new plugin takes."""
        for game in given.games:
            if self._takes("game", self.games.get(game.name)):
                self._remove_game(game.name)
        for provider in given.providers:
            if self._takes("provider", self.providers.get(provider.name)):
                del self.providers[provider.name]
        for condition in given.conditions:
            # In every game: a model that lists this condition must not start to play more games.
            # But a reserved name, or a later feature, shows that it is meant to match ours.
            is_later = isinstance(condition, Variation) or uses_later_fields(condition.prompt)
            matches = condition.name in self.reserved or is_later
            games = [condition.game] if matches else self.conditions
            for presets in (self.conditions.get(game, {}) for game in games):
                if self._takes("condition", presets.get(condition.name)):
                    del presets[condition.name]
        for scorer in given.scorers:
            if self._takes("scorer", self.scorers.get(scorer.name)):
                # Ours is only renamed, and keeps its place before the plugins' scorers.
                self.scorers = {
                    f"built-in {name}" if name == scorer.name else name: one
                    for name, one in self.scorers.items()
                }
            self._remove_columns(scorer)

    def _takes(self, kind: str, item: Game[Any] | Provider | Condition | Scorer | None) -> bool:
        """Whether a plugin may take the name of `item`. If so, a notice says so."""
        if item is None or not self.gives_way(item):
            return False
        self._notice(kind, item.name)
        return True

    def _notice(self, kind: str, name: str) -> None:
        notice = f"the built-in {kind} {name!r} gives way to a plugin's of that name"
        self.notices = list(dict.fromkeys([*self.notices, notice]))

    def _remove_game(self, name: str) -> None:
        if suite := self.games.pop(name).suite:
            self.unused_suites.add(suite.resolve())
        presets = self.conditions[name].items()
        self.conditions[name] = {key: one for key, one in presets if not self.is_built_in(one)}
        self.scorers = {
            key: scorer
            for key, scorer in self.scorers.items()
            if scorer.game != name or not self.is_built_in(scorer)
        }

    def _remove_columns(self, newcomer: Scorer) -> None:
        """Remove the later built-in columns that share a name or a metric with the newcomer's."""
        names = {
            name for one in newcomer.columns for name in (one.name, one.metric, one.per) if name
        }
        for name in sorted(filter(_REPEATS_COLUMN.fullmatch, names)):
            self._notice("column", name)
        names -= _CORE_METRICS
        for key, scorer in self.scorers.items():
            apart = None not in (scorer.game, newcomer.game) and scorer.game != newcomer.game
            taken = names - self.reserved if newcomer.game in {None, *self.reserved} else names
            lost = [one for one in scorer.columns if taken & {one.name, one.metric, one.per}]
            if lost and not apart and self.is_built_in(scorer):
                self.scorers[key] = reduced = copy.copy(scorer)
                reduced.columns = [one for one in scorer.columns if one not in lost]
                self.built_in.append(reduced)
                for column in lost:
                    self._notice("column", column.name)


def load_registry(conftests: Iterable[ModuleType] = ()) -> Registry:
    """Installed plugins, the given `conftest.py` modules, and the current folder's."""
    registry = Registry()
    ours = {
        point: point.dist is not None and point.dist.name == PROJECT
        for point in entry_points(group=PROJECT)
    }
    # Built-ins first, so that a clash over a reserved name is the newcomer's fault.
    for point in sorted(ours, key=lambda point: (not ours[point], point.name)):
        name = f"{point.name!r} ({point.value})"
        registry.load(name, point.load, built_in=ours[point], entry=point.name)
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
