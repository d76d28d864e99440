"""Loads the plugins, config and suites, and shows the selected cases to pytest as its nodes.

The controller and every worker each do so.
"""

import gc
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from puzzlebench.api import Game, SearchGame, UserError
from puzzlebench.pytest_plugin.internals import mark
from puzzlebench.pytest_plugin.options import SUITE_ENDING, named_suites, run_options
from puzzlebench.pytest_plugin.selection import MARK, Selection, extra_keywords, mark_arguments
from puzzlebench.study.cases import (
    Breadth,
    Case,
    Contestant,
    Selector,
    named_tiers,
    suite_cases,
    within_limit,
)
from puzzlebench.study.config import Config, ConfigFile, load_config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.plugins import Registry, load_registry
from puzzlebench.study.presets import Preset, load_preset
from puzzlebench.study.redaction import without_password
from puzzlebench.study.run_options import RunOptions
from puzzlebench.study.suites import Tier, installed_tiers, load_suite
from puzzlebench.study.text import plain
from puzzlebench.study.validation import Place, parse_toml


@dataclass(frozen=True)
class Suite:
    name: str
    tiers: Sequence[Tier]
    selector: Selector
    cases: Sequence[Case]  # those that `selector` keeps

    def nodeid(self, case: Case) -> str:
        # pytest puts it in an environment variable, which the C locale limits to ASCII.
        encoding = sys.getfilesystemencoding()
        return f"{self.name}::{case.name.encode(encoding, 'backslashreplace').decode(encoding)}"


@dataclass(frozen=True)
class Setup:
    """What a session is to play."""

    options: RunOptions
    file: ConfigFile
    config: Config
    suites: Mapping[Path, Suite]
    installed: Sequence[Path]  # those of the suites that no argument names
    offered: Sequence[Tier]  # the suites' tiers, before any is selected
    preset: Preset | None

    @cached_property
    def models_with_cases(self) -> set[str]:
        players = (case.player for suite in self.suites.values() for case in suite.cases)
        return {player.model.name for player in players if isinstance(player, Contestant)}

    def cases_by_nodeid(self) -> dict[str, Case]:
        suites = self.suites.values()
        return {suite.nodeid(case): case for suite in suites for case in suite.cases}

    @property
    def warnings(self) -> list[str]:
        """Say where the run plays less, or other, than it may be expected to."""
        lines = [*self.config.missing_tiers(self.offered), *self._lacking_conditions()]
        if self.preset and "set" in parse_toml(self.file.text, Place(self.file.name)):
            lines.append("a preset plays its own public levels, and not those of the config's set")
        tiers = [tier for suite in self.suites.values() for tier in suite.tiers]
        for model in self.config.models.values():
            conditions = self.options.condition or model.keys.conditions
            plays_some = any(
                self.config.plays(model, name, tier.game.name, tier.name)
                for name in conditions
                for tier in tiers
            )
            if not (plays_some and self.models_with_cases):
                lines.append(self.config.kept_out(model, conditions, tiers))
        return list(filter(None, lines))

    def _lacking_conditions(self) -> Iterator[str]:
        """Name each selected game that lacks a typed condition, or those of an idle model."""
        config, lacking = self.config, set()
        for model in config.models.values():
            own = () if model.name in self.models_with_cases else model.keys.conditions
            for name in self.options.condition or own:
                lacking |= {
                    (tier.game.name, name)
                    for suite in self.suites.values()
                    for tier in suite.tiers
                    if not config.condition(tier.game.name, name)
                    and self._would_select(suite, tier, model, name)
                }
        for game, name in sorted(lacking):
            known = [one for one in config.condition_names() if config.condition(game, one)]
            yield f"{game} is not played under {name!r}; its conditions are {', '.join(known)}"

    def _would_select(self, suite: Suite, tier: Tier, model: ModelConfig, condition: str) -> bool:
        standard = self.config.registry.conditions[tier.game.name]["standard"]
        player = Contestant(model, replace(standard, name=condition))
        return bool(suite.selector(tier, player, 1, range(tier.size(self.options.levels))))


_SETUP = pytest.StashKey[Setup]()


def load_setup(config: pytest.Config) -> Setup:
    if _SETUP not in config.stash:
        with usage_errors(), lasting_objects():
            config.stash[_SETUP] = _load(config)
    return config.stash[_SETUP]


def _load(config: pytest.Config) -> Setup:
    options, registry = run_options(config), load_registry(_conftests(config))
    if handed := getattr(config, "workerinput", {}).get("puzzlebench"):
        # Our own rootdir can differ: pytest takes `--bench-db PATH` for a test once it exists.
        file, root = ConfigFile(*handed["config"]), Path(handed["root"])
    else:
        file, root = ConfigFile.read(options.config), config.rootpath
    study = load_config(file, registry, options.model, _model_keys(options))
    conditions = study.condition_names()
    for name in options.condition:
        if name not in conditions:
            raise Place(options.flag("condition")).unknown("condition", name, conditions)

    is_named = config.args_source is pytest.Config.ArgsSource.ARGS
    is_installed = (options.installed or options.preset is not None) and not is_named
    preset = None if options.preset is None else _preset(options, study, is_named)
    if preset:
        study = preset.fixing(study)
        options = replace(options, condition=options.condition or list(preset.conditions))
        loaded = {_suite_of(registry.games[game]): own for game, own in preset.tiers.items()}
    elif is_installed:
        loaded = _installed_suites(registry, options)
    else:
        loaded = {path: load_suite(path, registry) for path in named_suites(config)}
    offered = list(chain.from_iterable(loaded.values()))
    wanted = named_tiers(offered, options.game, options.tier, options.flag)
    breadth = Breadth(options.condition, options.levels, options.repeats)
    suites: dict[Path, Suite] = {}
    for path, own in loaded.items():
        tiers = [tier for tier in own if tier in wanted]
        selector = Selection(config, path, is_installed=is_installed)
        earlier = sum(len(suite.cases) for suite in suites.values())
        cases = within_limit(suite_cases(tiers, study, breadth, selector), earlier)
        # An installed suite's path differs from host to host, and its cases' ids must not.
        name = path.name if is_installed or config.option.pyargs else _relative(path, root)
        if any(suite.name == name for suite in suites.values()):
            name = f"{path.parent.name}/{name}"
        suites[path] = Suite(name, tiers, selector, cases)
    installed = list(suites) if is_installed else []
    return Setup(options, file, study, suites, installed, offered, preset)


def _preset(options: RunOptions, study: Config, names_a_suite: bool) -> Preset:
    place = Place(options.flag("preset"))
    if names_a_suite or options.levels:
        rival = "the suite" if names_a_suite else options.flag("levels")
        raise place.error(f"a preset has its own levels; leave out {rival}")
    if not study.models:
        raise place.error(f"there is no model to play it; add {options.flag('model')} PROVIDER/ID")
    return load_preset(options.preset or "", study.registry, place)


def _model_keys(options: RunOptions) -> dict[str, Any]:
    """Return the keys that the command line sets for every model of the run."""
    keys: dict[str, Any] = {"concurrency": options.concurrency} if options.concurrency else {}
    if options.base_url is not None:
        keys |= {"base_url": options.base_url, "endpoints": None}
    if options.local:
        keys |= {"local": True, "price": None}
    for name in ("base_url", "local"):
        if name in keys and not options.model:
            raise UserError(
                f"{options.flag(name)} needs the model that it is for: add "
                f"{options.flag('model')} PROVIDER/ID, or a name from the config"
            )
    return keys


def _conftests(config: pytest.Config) -> list[ModuleType]:
    return [
        plugin
        for name, plugin in config.pluginmanager.list_name_plugin()
        if isinstance(plugin, ModuleType) and name.endswith("conftest.py")
    ]


def _installed_suites(registry: Registry, options: RunOptions) -> dict[Path, Sequence[Tier]]:
    """Load each game's own suite. A game that needs one but has none is played only if named."""
    return {
        _suite_of(game): installed_tiers(game, registry, options.tier)
        for game in registry.games.values()
        if game.suite
        or isinstance(game, SearchGame)
        or game.name in options.game
        or {*game.tiers} & {*options.tier}
    }


def _suite_of(game: Game[Any]) -> Path:
    return (game.suite or Path(game.name + SUITE_ENDING)).resolve()


def _relative(path: Path, root: Path) -> str:
    root = root.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self.own_markers.append(mark(MARK, mark_arguments(case)))
        self.extra_keyword_matches.update(extra_keywords(case))

    @property
    def is_marked(self) -> bool:
        """Whether a hook has added a marker, such as `skip`."""
        return len(self.own_markers) > 1

    def runtest(self) -> None:
        """Do nothing: the case is played between its setup and this phase."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class SuiteFile(pytest.File):
    def __init__(self, *, suite: Suite, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.suite = suite

    def collect(self) -> Iterator[CaseItem]:
        for case in self.suite.cases:
            yield CaseItem.from_parent(
                self, name=case.name, nodeid=self.suite.nodeid(case), case=case
            )


class Collection:
    """The hooks that put the suites into pytest's tree."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        with lasting_objects():
            return (yield)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Leave a folder's tests alone under `puzzlebench run FOLDER`."""
        is_suite = collection_path.resolve() in self._setup.suites
        return True if self._setup.options.suites_only and not is_suite else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
        suite = self._setup.suites.get(file_path.resolve())
        return SuiteFile.from_parent(parent, path=file_path, suite=suite) if suite else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        """Installed suites hang straight off the session, so `-k` sees no folder's name."""
        if not (isinstance(collector, pytest.Session) and self._setup.installed):
            return None
        files: list[pytest.Item | pytest.Collector] = [
            SuiteFile.from_parent(
                collector, name=path.name, path=path, suite=self._setup.suites[path]
            )
            for path in self._setup.installed
        ]
        return pytest.CollectReport(collector.nodeid, "passed", None, files)


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.UsageError(plain(without_password(str(error)))) from None


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Keep the garbage collector from scanning what this block makes, which lasts for the run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
