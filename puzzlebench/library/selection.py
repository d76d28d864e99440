"""Turns the arguments of `puzzlebench.run` into a config and its cases."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from puzzlebench.api import UserError
from puzzlebench.library.functions import FunctionProvider, ModelFunction, own_name, provider_for
from puzzlebench.store.database import Database, database_location
from puzzlebench.store.rows import last_request
from puzzlebench.study.cases import (
    Breadth,
    Case,
    Contestant,
    named_tiers,
    suite_cases,
    within_limit,
)
from puzzlebench.study.config import Config, ConfigFile, make_config
from puzzlebench.study.config_tables import FileKeys
from puzzlebench.study.plugins import Registry
from puzzlebench.study.suites import Tier, installed_tiers, load_suite, make_suite
from puzzlebench.study.validation import Place, parse_toml, validate

# A file, or the same tables as Python values.
Source = str | os.PathLike[str] | Mapping[str, Any]
NamedModels = Mapping[str, ModelFunction | Mapping[str, Any]]
Models = str | ModelFunction | NamedModels | Iterable[str | ModelFunction | NamedModels]


def chosen_config(source: Source | None, models: Models | None, registry: Registry) -> Config:
    """Read the config, with `models` in place of its own if they are given."""
    file = ConfigFile("config")
    if not isinstance(source, Mapping):
        file = ConfigFile.read(None if source is None else Path(source))
        source = parse_toml(file.text, Place(file.name))
    names, defined = _names_and_tables(models)
    functions = {
        name: table.pop("function") for name, table in defined.items() if "function" in table
    }
    for name, function in functions.items():
        if not callable(function):
            raise UserError(f"model {name!r}: its function is {function!r}, which cannot be called")
        # A provider for each function, under a name that no plugin's can have.
        key = f"{FunctionProvider.name} {name}"
        thread_safe = defined[name].get("concurrency", 1) != 1
        registry.providers[key] = provider_for(function, thread_safe=thread_safe)
        defined[name]["provider"] = key
    own = validate(FileKeys, source, Place(file.name)).models
    tables = {**source, "models": own | defined}
    config = make_config(tables, registry, names, source=file.name, templates=file.templates)
    if not config.models:
        raise UserError('no model is given: pass a function, a "PROVIDER/ID", or a config with one')
    return config


def check_functions(config: Config, db: str | os.PathLike[str] | None) -> None:
    """Refuse a function under a name that holds another function's results."""
    for model in config.models.values():
        if isinstance(model.provider, FunctionProvider):
            sent = {}
            # There may be no database yet. The run itself reports any other trouble with it.
            with suppress(UserError), closing(Database(db)) as database:
                sent = last_request(database, model.provider.name, model.name)
            model.provider.check_unchanged(model.model, sent, database_location(db))


def _names_and_tables(models: Models | None) -> tuple[list[str], dict[str, dict[str, Any]]]:
    names: list[str] = []
    tables: dict[str, dict[str, Any]] = {}
    is_one = isinstance(models, str | Mapping) or not isinstance(models, Iterable)
    given: Any = () if models is None else [models] if is_one or callable(models) else models
    for model in given:
        if isinstance(model, str):
            names.append(model)
            continue
        for name, value in (model if isinstance(model, Mapping) else _named(model)).items():
            if name in tables:
                raise UserError(f"two models are named {name!r}; give them as {{name: function}}")
            tables[name] = dict(value) if isinstance(value, Mapping) else {"function": value}
            names.append(name)
    return names, tables


def _named(function: ModelFunction) -> NamedModels:
    if not callable(function):
        raise UserError(f"models: {function!r} is not a name, a function or a dict of them")
    name = own_name(function)
    if name is None:
        raise UserError(
            "results are kept by the model's name, and a lambda, a method or a function that "
            'another has made has none of its own; give it as {"NAME": function}'
        )
    return {name: function}


def chosen_cases(
    config: Config,
    suite: Source | None,
    games: Sequence[str],
    tiers: Sequence[str],
    breadth: Breadth,
) -> list[Case]:
    """List the models' cases. Anchors need none, as they play each level with a model."""
    for name in breadth.conditions:
        if name not in config.condition_names():
            raise Place("condition").unknown("condition", name, config.condition_names())
    suites = _suites(config.registry, suite, tiers)
    wanted = named_tiers([one for found in suites for one in found], games, tiers)
    for warning in config.missing_tiers(one for found in suites for one in found):
        warnings.warn(warning, stacklevel=3)
    every = (
        case
        for found in suites
        for case in suite_cases([one for one in found if one in wanted], config, breadth)
        if isinstance(case.player, Contestant)
    )
    cases = within_limit(every)
    if not cases:
        raise UserError("there is no case to play: these games have none of the models' conditions")
    return cases


def _suites(registry: Registry, suite: Source | None, wanted: Sequence[str]) -> list[list[Tier]]:
    if isinstance(suite, Mapping):
        return [make_suite(suite, registry, Place("suite"))]
    if suite is not None:
        return [load_suite(Path(suite), registry)]
    return [installed_tiers(game, registry, wanted) for game in registry.games.values()]
