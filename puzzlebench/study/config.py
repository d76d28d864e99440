"""`puzzlebench.toml`, checked against the installed plugins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from puzzlebench.api import Condition, Endpoint, UsesEndpoints, read_text
from puzzlebench.study.conditions import Conditions, read_conditions, read_template, template_files
from puzzlebench.study.config_tables import (
    EndpointKeys,
    FileKeys,
    ReportKeys,
    Scope,
    overlap,
)
from puzzlebench.study.models import ModelConfig, ModelReader, with_checkpoints
from puzzlebench.study.plugins import Registry
from puzzlebench.study.redaction import Redactor, credentials_in
from puzzlebench.study.suites import Tier, make_tier
from puzzlebench.study.validation import (
    Place,
    check_size,
    parse_toml,
    suggestion,
    validate,
)

DEFAULT_CONFIG = Path("puzzlebench.toml")


@dataclass(frozen=True)
class ConfigFile:
    """A config's text and its template files, which can be sent to a worker on another host."""

    name: str = str(DEFAULT_CONFIG)
    text: str = ""
    templates: dict[str, str] = field(default_factory=dict)  # by the file name in the config

    @classmethod
    def read(cls, path: Path | None) -> "ConfigFile":
        if path is None and not DEFAULT_CONFIG.exists():
            return cls()
        path = path or DEFAULT_CONFIG
        text, place = read_text(path, limit_mb=1), Place(str(path))
        templates = {
            file: read_template(file, place.at("prompts", prompt, key))
            for prompt, key, file in template_files(parse_toml(text, place))
        }
        return cls(str(path), text, templates)


@dataclass(frozen=True)
class Config:
    place: Place
    registry: Registry
    endpoints: Mapping[str, Endpoint]
    # Where a `UsesEndpoints` model may run if it names no endpoints: all of them, except those
    # that only models of other providers name.
    default_endpoints: Mapping[str, Endpoint]
    models: Mapping[str, ModelConfig]
    conditions: Conditions
    tier_keys: Mapping[str, Mapping[str, Mapping[str, Any]]]  # `[tiers.GAME.TIER]`
    report: ReportKeys
    level_set: str | None = None  # the top key `set`
    budget: float | None = None

    def condition_names(self) -> list[str]:
        return self.conditions.names()

    def condition(self, game: str, name: str) -> Condition | None:
        """Return the preset or the user's condition of this name, if the game can play it."""
        return self.conditions.get(game, name)

    def plays(self, model: ModelConfig, condition: str, game: str, tier: str) -> bool:
        """Tell whether no `games` or `tiers` key keeps this model and condition from the tier."""
        return all(scope.includes(game, tier) for scope in _scopes(self, model, condition))

    def adjusted(self, tier: Tier) -> Tier:
        """Apply the config's `set`, and then its `[tiers.GAME.TIER]`, to a suite's tier."""
        table = self.tier_keys.get(tier.game.name, {}).get(tier.name, {})
        if self.level_set and tier.takes_a_set:
            table = {"set": self.level_set, **table}
        if not table:
            return tier
        place = self.place.at("tiers", tier.game.name, tier.name)
        return make_tier(tier.game, tier.name, {**tier.written, **table}, place)

    def kept_out(self, model: ModelConfig, conditions: Sequence[str], tiers: Iterable[Tier]) -> str:
        """Say which tiers the limits keep the model from, or return an empty text."""
        names = [
            f"{tier.game.name}/{tier.name}"
            for tier in tiers
            if not any(self.plays(model, one, tier.game.name, tier.name) for one in conditions)
        ]
        keys = f"the `games` and `tiers` keys of {self.place}"
        return f"{keys} keep {model.name} from {', '.join(names)}" if names else ""

    def missing_tiers(self, loaded: Iterable[Tier]) -> Iterator[str]:
        """Warn of each `GAME/TIER` of a limit that the loaded suites of that game lack.

        It is no error, since the tier may be in a suite that this run does not play.
        """
        known: dict[str, list[str]] = {}
        for tier in loaded:
            known.setdefault(tier.game.name, list(tier.game.tiers)).append(tier.name)
        limits = [*self.conditions.scopes.values()]
        for model in self.models.values():
            limits += [model.scope, *model.condition_scopes.values()]
        named = {
            (game, name)
            for limit in limits
            for game, names in (limit.games or {}).items()
            for name in names
            if game in known and name not in known[game]
        }
        for game, name in sorted(named):
            yield (
                f"{self.place} names the tier {f'{game}/{name}'!r}, which no suite of this run "
                f"has; {suggestion(name, known[game])}"
            )

    def redactor(self, *urls: str) -> Redactor:
        models = [configured.model for configured in self.models.values()]
        variables = [name for one in self.registry.providers.values() for name in one.key_variables]
        return Redactor(
            variables=[*variables, *(model.api_key_env or "" for model in models)],
            urls=[
                *urls,
                *(model.base_url or "" for model in models),
                *(endpoint.url for endpoint in self.endpoints.values()),
            ],
            secrets=[
                secret
                for model in models
                for table in (model.raw, vars(model.options))
                for secret in credentials_in(table)
            ],
        )


def load_config(
    file: ConfigFile,
    registry: Registry,
    only: Sequence[str] = (),
    model_keys: Mapping[str, Any] | None = None,
) -> Config:
    """Check a config's text, and apply the command line to it.

    The models that `only` names take the place of the file's, and each is given `model_keys`.
    """
    tables = parse_toml(file.text, Place(file.name))
    config = make_config(tables, registry, only, source=file.name, templates=file.templates)
    if not model_keys:
        return config
    reader = ModelReader(registry, config.endpoints, config.condition_names())
    models = {
        name: reader.read(name, {**model.written, **model_keys}, model.place)
        for name, model in config.models.items()
    }
    return replace(config, models=models)


def make_config(
    values: Mapping[str, Any],
    registry: Registry,
    only: Sequence[str] = (),
    *,
    source: str = "config",
    templates: Mapping[str, str] | None = None,
) -> Config:
    """Make a config of Python values in the file's shape. `source` starts each error message."""
    place = Place(source)
    check_size(values, place)
    tables = validate(FileKeys, values, place)
    endpoints = _endpoints(tables.endpoints, place.at("endpoints"))
    conditions = read_conditions(tables, place, registry, templates or {})
    reader = ModelReader(registry, endpoints, conditions.names())
    written = {
        name: reader.read(name, table, place.at("models", name))
        for name, table in tables.models.items()
        if not registry.skip_if_plugin_failed(f"model {name!r}", "provider", table.get("provider"))
    }
    models = with_checkpoints(written)
    config = Config(
        place=place,
        registry=registry,
        endpoints=endpoints,
        default_endpoints=_default_endpoints(endpoints, models),
        models=models,
        conditions=conditions,
        tier_keys=tables.tiers,
        level_set=tables.set,
        budget=tables.budget,
        report=validate(ReportKeys, tables.report, place.at("report")),
    )
    _check_tier_keys(config)
    _check_scopes(config)
    if only:
        return replace(config, models=with_checkpoints(reader.chosen(only, written | models)))
    return config


def _endpoints(tables: Mapping[str, Mapping[str, Any]], place: Place) -> dict[str, Endpoint]:
    endpoints: dict[str, Endpoint] = {}
    for name, table in tables.items():
        keys = validate(EndpointKeys, table, place.at(name))
        if any(other.url == keys.url for other in endpoints.values()):
            raise place.at(name, "url").error("another endpoint has this url; give that one slots")
        endpoints[name] = Endpoint(name=name, url=keys.url, gpus=tuple(keys.gpus), slots=keys.slots)
    return endpoints


def _default_endpoints(
    endpoints: Mapping[str, Endpoint], models: Mapping[str, ModelConfig]
) -> dict[str, Endpoint]:
    shared: set[str] = set()
    pooled: set[str] = set()
    for model in models.values():
        names = shared if isinstance(model.provider, UsesEndpoints) else pooled
        names.update(model.keys.endpoints or ())
    return {name: one for name, one in endpoints.items() if name not in pooled - shared}


def _check_tier_keys(config: Config) -> None:
    games = config.registry.games
    for game, tiers in config.tier_keys.items():
        place = config.place.at("tiers", game)
        if config.registry.skip_if_plugin_failed(str(place), "game", game):
            continue
        if game not in games:
            for owner in (one.name for one in games.values() if game in one.tiers):
                raise place.error(f"name its game too, as in [tiers.{owner}.{game}]")
            raise place.unknown("game", game, games)
        for name, table in tiers.items():
            if not isinstance(table, Mapping):
                raise place.at(name).error(f"this key belongs in a table [tiers.{game}.TIER]")
            if name not in games[game].tiers:
                raise place.unknown("built-in tier", name, games[game].tiers)
            make_tier(games[game], name, table, place.at(name))


def _scopes(config: Config, model: ModelConfig, condition: str) -> list[Scope]:
    limits = (model.condition_scopes.get(condition), config.conditions.scopes.get(condition))
    return [model.scope, *filter(None, limits)]


def _check_scopes(config: Config) -> None:
    """Refuse limits that leave one of a model's conditions with nothing to play."""
    for model in config.models.values() if not config.registry.problems else ():
        for name in model.keys.conditions:
            games = {
                game: frozenset[str]()
                for game in config.registry.games
                if config.condition(game, name)
            }
            scopes = _scopes(config, model, name)
            if any(scope.games is not None for scope in scopes) and not overlap(
                [Scope(games), *scopes]
            ):
                raise model.place.at("conditions").error(
                    f"no game and tier is left for {name!r}; check the `games` and `tiers` of "
                    "the model and the condition, and which games have the condition"
                )
