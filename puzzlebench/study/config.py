"""`puzzlebench.toml`, checked against the installed plugins."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from puzzlebench.api import (
    Billing,
    Condition,
    Endpoint,
    Model,
    Provider,
    SubmitsBatches,
    UsesEndpoints,
    read_text,
)
from puzzlebench.study.config_keys import (
    ConditionKeys,
    EndpointKeys,
    FileKeys,
    ModelKeys,
    PriceKeys,
    ReportKeys,
)
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.registry import ANCHOR, Registry
from puzzlebench.study.validation import Place, parse_toml, suggestion, validate, validate_shared

DEFAULT_CONFIG = Path("puzzlebench.toml")
ALL_GPUS = "all-gpus"  # the endpoint that `--bench-gpus` starts over all the cards


@dataclass(frozen=True)
class ConfigFile:
    """Its text, which can travel to a worker on another host."""

    name: str = str(DEFAULT_CONFIG)
    text: str = ""

    @classmethod
    def read(cls, path: Path | None) -> "ConfigFile":
        if path is None and not DEFAULT_CONFIG.exists():
            return cls()
        path = path or DEFAULT_CONFIG
        return cls(str(path), read_text(path, limit_mb=1))


@dataclass(frozen=True)
class ModelConfig:
    model: Model
    provider: Provider
    keys: ModelKeys
    kind: Billing
    price: PriceKeys | None
    place: Place

    @property
    def name(self) -> str:
        return self.model.name

    def at(self, endpoint: Endpoint | None) -> Model:
        return replace(self.model, base_url=endpoint.url) if endpoint else self.model


@dataclass(frozen=True)
class Config:
    place: Place
    registry: Registry
    endpoints: Mapping[str, Endpoint]
    models: Mapping[str, ModelConfig]
    conditions: Mapping[str, ConditionKeys]
    report: ReportKeys
    # Where a `UsesEndpoints` model may run if it names no endpoints: all of them, except those
    # that only models of other providers name.
    default_endpoints: Mapping[str, Endpoint]

    def condition_names(self) -> list[str]:
        presets = (name for names in self.registry.conditions.values() for name in names)
        return list(dict.fromkeys([*presets, *self.conditions]))

    def condition(self, game: str, name: str) -> Condition | None:
        """The game's preset or the user's condition of this name, if the game can play it."""
        presets = self.registry.conditions[game]
        keys = self.conditions.get(name)
        if keys is None:
            return presets.get(name)
        bases = [preset for preset in presets.values() if preset.prompt.name == keys.prompt]
        if not bases:
            return None
        base = next((preset for preset in bases if preset.name == keys.prompt), bases[0])
        return replace(base, name=name, settings=replace(base.settings, **self.written(name)))

    def written(self, condition: str) -> dict[str, Any]:
        """The settings that the user wrote, which must be honoured exactly."""
        keys = self.conditions.get(condition)
        return _written(keys) if keys else {}

    def redactor(self, *urls: str) -> Redactor:
        models = [entry.model for entry in self.models.values()]
        variables = [name for one in self.registry.providers.values() for name in one.key_variables]
        return Redactor(
            variables=[*variables, *(model.api_key_env or "" for model in models)],
            urls=[
                *urls,
                *(model.base_url or "" for model in models),
                *(endpoint.url for endpoint in self.endpoints.values()),
            ],
        )


def load_config(file: ConfigFile, registry: Registry, only: Sequence[str] = ()) -> Config:
    """`only` holds the values of `--bench-model`, which take the place of the file's models."""
    place = Place(file.name)
    tables = validate(FileKeys, parse_toml(file.text, place), place)
    config = Config(
        place=place,
        registry=registry,
        endpoints=_endpoints(tables.endpoints, place.at("endpoints")),
        default_endpoints={},
        report=validate(ReportKeys, tables.report, place.at("report")),
        models={},
        conditions={
            name: _condition(name, table, place.at("conditions", name), registry)
            for name, table in tables.conditions.items()
        },
    )
    models = {
        name: _model(name, table, place.at("models", name), config)
        for name, table in tables.models.items()
        if not registry.excuses(f"model {name!r}", "provider", table.get("provider"))
    }
    config = replace(config, default_endpoints=_default_endpoints(config, models))
    if only:
        models = _chosen(only, models, config)
    return replace(config, models=models)


def _endpoints(tables: Mapping[str, Mapping[str, Any]], place: Place) -> dict[str, Endpoint]:
    endpoints: dict[str, Endpoint] = {}
    for name, table in tables.items():
        keys = validate(EndpointKeys, table, place.at(name))
        if any(other.url == keys.url for other in endpoints.values()):
            raise place.at(name, "url").error("another endpoint has this url; give that one slots")
        endpoints[name] = Endpoint(name=name, url=keys.url, gpus=tuple(keys.gpus), slots=keys.slots)
    return endpoints


def _default_endpoints(config: Config, models: Mapping[str, ModelConfig]) -> dict[str, Endpoint]:
    shared: set[str] = set()
    pooled: set[str] = set()
    for model in models.values():
        names = shared if isinstance(model.provider, UsesEndpoints) else pooled
        names.update(model.keys.endpoints or ())
    return {name: one for name, one in config.endpoints.items() if name not in pooled - shared}


def _written(keys: ConditionKeys) -> dict[str, Any]:
    written = keys.model_dump(exclude={"prompt"}, exclude_none=True)
    if keys.thinking is None and (keys.effort or keys.thinking_budget):
        written["thinking"] = keys.effort != "none"
    return written


def _condition(
    name: str, table: Mapping[str, Any], place: Place, registry: Registry
) -> ConditionKeys:
    keys = validate(ConditionKeys, table, place)
    presets = [preset for game in registry.conditions.values() for preset in game.values()]
    if name == ANCHOR or any(preset.name == name for preset in presets):
        raise place.error("this is a preset, whose meaning never changes; choose another name")
    prompts = [preset.prompt.name for preset in presets]
    if keys.prompt not in prompts and not registry.problems:
        raise place.at("prompt").unknown("prompt", keys.prompt, prompts)
    if keys.thinking is False and (keys.thinking_budget or keys.effort not in (None, "none")):
        raise place.error("an effort or a thinking_budget needs thinking on")
    if _written(keys).get("thinking") and keys.max_tokens is None:
        raise place.error("thinking spends the output cap, so set max_tokens")
    return keys


def _model(name: str, table: Mapping[str, Any], place: Place, config: Config) -> ModelConfig:
    providers = config.registry.providers
    if "provider" not in table:
        validate(ModelKeys, table, place)
    if str(table["provider"]) not in providers:
        raise place.at("provider").unknown("provider", str(table["provider"]), providers)
    if not name.strip() or not name.isprintable():
        raise place.error("a model's name must be printable text")
    provider = providers[table["provider"]]
    for key in table:
        if key in ConditionKeys.model_fields and key not in provider.options.model_fields:
            raise place.at(key).error("this belongs in a [conditions.NAME] table")
    keys, options = validate_shared(ModelKeys, provider.options, table, place)
    _check_references(keys, provider, place, config)
    kind = _kind(keys, provider, config)
    if kind == "local" and keys.price is not None:
        raise place.at("price").error("a local model has no price; add local = false")
    model = Model(
        name=name,
        id=keys.id or name,
        base_url=keys.base_url,
        api_key_env=keys.api_key_env,
        local=kind == "local",
        raw=keys.raw,
        options=options,
    )
    price = None if keys.price is None else validate(PriceKeys, keys.price, place.at("price"))
    return ModelConfig(model, provider, keys, kind, price, place)


def _check_references(keys: ModelKeys, provider: Provider, place: Place, config: Config) -> None:
    known = config.condition_names()
    for condition in keys.conditions:
        if condition not in known and not config.registry.problems:
            raise place.at("conditions").unknown("condition", condition, known)
    if keys.batch and not isinstance(provider, SubmitsBatches):
        raise place.at("batch").error(f"{provider.name} has no batch API; leave this key out")
    if keys.endpoints and keys.base_url:
        raise place.error("give either endpoints or base_url, not both")
    if keys.endpoints and keys.batch:
        raise place.error("a batch goes to one server; give base_url in place of endpoints")
    endpoints = [*config.endpoints, *[ALL_GPUS] * isinstance(provider, UsesEndpoints)]
    for endpoint in keys.endpoints or ():
        if endpoint not in endpoints:
            raise place.at("endpoints").unknown("endpoint", endpoint, endpoints)


def _kind(keys: ModelKeys, provider: Provider, config: Config) -> Billing:
    if provider.billing in ("mock", "subscription"):
        return provider.billing
    local = keys.local
    if local is None:
        pool = () if isinstance(provider, UsesEndpoints) else keys.endpoints or ()
        urls = [config.endpoints[name].url for name in pool] or [keys.base_url or ""]
        local = provider.billing == "local" or (keys.price is None and all(map(_loopback, urls)))
    return "local" if local else "paid"


def _loopback(url: str | None) -> bool:
    try:
        host = urlsplit(url or "").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _chosen(
    values: Sequence[str], models: Mapping[str, ModelConfig], config: Config
) -> dict[str, ModelConfig]:
    chosen: dict[str, ModelConfig] = {}
    for value in values:
        place = Place(f"--bench-model {value}")
        provider, _, model_id = value.partition("/")
        # The config's entry, where there is one, so that its recorded cases are not played again.
        same = [one for one in models.values() if f"{one.provider.name}/{one.model.id}" == value]
        if value in models or same:
            entry = models.get(value) or same[0]
        elif model_id:
            entry = _model(model_id, {"provider": provider}, place, config)
        else:
            raise place.error(
                f"write PROVIDER/ID, or a name in the config: {suggestion(value, models)}"
            )
        if chosen.setdefault(entry.name, entry).provider is not entry.provider:
            raise place.error(f"two models are named {entry.name!r}; name them in the config")
    return chosen
