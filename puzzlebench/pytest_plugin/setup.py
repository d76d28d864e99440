"""Loads the plugins, config, suites and cases. The controller and every worker each do so."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from types import ModuleType

import pytest

from puzzlebench.api import UserError
from puzzlebench.pytest_plugin.arguments import named_suites
from puzzlebench.study.cases import Breadth, Case, Contestant, suite_cases, within_limit
from puzzlebench.study.config import Config, ConfigFile, load_config
from puzzlebench.study.plugins import Registry, load_registry
from puzzlebench.study.redaction import without_password
from puzzlebench.study.suites import load_suite
from puzzlebench.study.text import plain
from puzzlebench.study.validation import Place


@dataclass(frozen=True)
class Suite:
    name: str
    cases: Sequence[Case]

    def nodeid(self, case: Case) -> str:
        return f"{self.name}::{case.name}"


@dataclass(frozen=True)
class Setup:
    file: ConfigFile
    config: Config
    suites: Mapping[Path, Suite]
    installed: Sequence[Path]  # those of the suites that no argument names
    warnings: Sequence[str]
    kept_out: Mapping[str, str]  # for each model, a sentence on the tiers that it may not play

    @cached_property
    def models_with_cases(self) -> set[str]:
        players = (case.player for suite in self.suites.values() for case in suite.cases)
        return {player.model.name for player in players if isinstance(player, Contestant)}

    def cases_by_nodeid(self) -> dict[str, Case]:
        suites = self.suites.values()
        return {suite.nodeid(case): case for suite in suites for case in suite.cases}


_SETUP = pytest.StashKey[Setup]()


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.UsageError(plain(without_password(str(error)))) from None


def load_setup(config: pytest.Config) -> Setup:
    if _SETUP not in config.stash:
        with usage_errors():
            config.stash[_SETUP] = _load(config)
    return config.stash[_SETUP]


def _load(config: pytest.Config) -> Setup:
    option = config.option
    registry = load_registry(_conftests(config))
    if handed := getattr(config, "workerinput", {}).get("puzzlebench"):
        # Our own rootdir can differ: pytest takes `--bench-db PATH` for a test once it exists.
        file, root = ConfigFile(*handed["config"]), Path(handed["root"])
    else:
        file, root = ConfigFile.read(option.bench_config), config.rootpath
    bench = load_config(file, registry, option.bench_model or ())
    for name in option.bench_condition or ():
        if name not in bench.condition_names():
            raise Place("--bench-condition").unknown("condition", name, bench.condition_names())
    breadth = Breadth(option.bench_condition or (), option.bench_levels, option.bench_repeats or 1)

    named = list(named_suites(config))
    unnamed = config.args_source is not pytest.Config.ArgsSource.ARGS
    installed = _installed_suites(registry) if option.bench_installed and unnamed else []
    suites: dict[Path, Suite] = {}
    loaded = {path: load_suite(path, registry) for path in (*named, *installed)}
    for path, tiers in loaded.items():
        earlier = sum(len(suite.cases) for suite in suites.values())
        cases = within_limit(suite_cases(tiers, bench, breadth), earlier)
        # An installed suite's path differs from host to host, and its cases' ids must not.
        name = path.name if installed or option.pyargs else _relative(path, root)
        if any(suite.name == name for suite in suites.values()):
            name = f"{path.parent.name}/{name}"
        suites[path] = Suite(name, cases)
    every_tier = list(chain.from_iterable(loaded.values()))
    kept_out = {
        name: bench.kept_out(model, breadth.conditions or model.keys.conditions, every_tier)
        for name, model in bench.models.items()
    }
    return Setup(file, bench, suites, installed, list(bench.missing_tiers(every_tier)), kept_out)


def _conftests(config: pytest.Config) -> list[ModuleType]:
    return [
        plugin
        for name, plugin in config.pluginmanager.list_name_plugin()
        if isinstance(plugin, ModuleType) and name.endswith("conftest.py")
    ]


def _installed_suites(registry: Registry) -> list[Path]:
    return [game.suite.resolve() for game in registry.games.values() if game.suite]


def _relative(path: Path, root: Path) -> str:
    root = root.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
