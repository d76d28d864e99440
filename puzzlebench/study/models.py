"""The `[models.NAME]` tables of the config."""

import ipaddress
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from puzzlebench.api import (
    Billing,
    Endpoint,
    FindsCheckpoints,
    Model,
    Provider,
    RunsInProcess,
    SubmitsBatches,
    UsesEndpoints,
)
from puzzlebench.study.config_tables import (
    ConditionKeys,
    FileKeys,
    ModelConditionKeys,
    ModelKeys,
    PriceKeys,
    Scope,
    make_scope,
)
from puzzlebench.study.plugins import Registry
from puzzlebench.study.validation import Place, suggestion, validate, validate_shared

ALL_GPUS = "all-gpus"  # the endpoint that `--bench-gpus` starts over all the cards
_NAMED_STEP = re.compile(r".*(?:checkpoint|ckpt|step)s?[-_=]?(\d{1,18})(?!\d)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,18})[^\d/]*$")  # of the folder's own name


@dataclass(frozen=True)
class ModelConfig:
    """A model of the config: what its provider sees, and how the harness runs and prices it."""

    model: Model
    provider: Provider
    keys: ModelKeys
    kind: Billing
    price: PriceKeys | None
    place: Place
    scope: Scope = field(default_factory=Scope)
    condition_scopes: Mapping[str, Scope] = field(default_factory=dict)
    written: Mapping[str, Any] = field(default_factory=dict)  # its table

    @property
    def name(self) -> str:
        return self.model.name

    def at(self, endpoint: Endpoint | None) -> Model:
        return replace(self.model, base_url=endpoint.url) if endpoint else self.model


@dataclass(frozen=True)
class ModelReader:
    """Checks models against the plugins, and against the endpoints and conditions of the config."""

    registry: Registry
    endpoints: Mapping[str, Endpoint]
    conditions: Collection[str]

    def read(self, name: str, table: Mapping[str, Any], place: Place) -> ModelConfig:
        provider = self._provider(table, place)
        if not name.strip() or not name.isprintable():
            raise place.error("a model's name must be printable text")
        for key in table:
            accepted = key in ModelKeys.model_fields or key in provider.options.model_fields
            if key in ConditionKeys.model_fields and not accepted:
                raise place.at(key).error("this belongs in a [conditions.NAME] table")
            if key in FileKeys.model_fields and not accepted:
                raise place.at(key).error("this belongs at the top of the file, before any table")
        plain, condition_scopes = self._without_limits(table, place.at("conditions"))
        keys, options = validate_shared(ModelKeys, provider.options, plain, place)
        keys = keys.model_copy(update={"batch": True}) if provider.batch_only else keys
        self._check_references(keys, provider, place)
        model = Model(
            name=name,
            id=keys.id or name,
            base_url=keys.base_url,
            api_key_env=keys.api_key_env,
            raw=keys.raw,
            options=options,
        )
        kind = self._kind(keys, provider, model)
        if kind == "local" and keys.price is not None:
            raise place.at("price").error("a local model has no price; add local = false")
        model = replace(model, local=kind == "local")
        price = None if keys.price is None else validate(PriceKeys, keys.price, place.at("price"))
        scope = make_scope(keys, place, self.registry.games, lenient=bool(self.registry.problems))
        return ModelConfig(
            model, provider, keys, kind, price, place, scope, condition_scopes, table
        )

    def chosen(
        self, values: Sequence[str], models: Mapping[str, ModelConfig]
    ) -> dict[str, ModelConfig]:
        """Find the models that `--bench-model` names, as `PROVIDER/ID` or a name in `models`."""
        chosen: dict[str, ModelConfig] = {}
        for value in values:
            place = Place(f"--bench-model {value}")
            provider, _, model_id = value.partition("/")
            # Prefer the config's model, so that its recorded cases are not played again.
            same = [
                one for one in models.values() if f"{one.provider.name}/{one.model.id}" == value
            ]
            if value in models or same:
                configured = models.get(value) or same[0]
            elif model_id:
                configured = self.read(model_id, {"provider": provider}, place)
            else:
                raise place.error(
                    f"write PROVIDER/ID, or a name in the config: {suggestion(value, models)}"
                )
            if chosen.setdefault(configured.name, configured).provider is not configured.provider:
                raise place.error(
                    f"two models are named {configured.name!r}; name them in the config"
                )
        return chosen

    def _provider(self, table: Mapping[str, Any], place: Place) -> Provider:
        if "provider" not in table:
            validate(ModelKeys, table, place)
        name = str(table["provider"])
        if name not in self.registry.providers:
            raise place.at("provider").unknown("provider", name, self.registry.providers)
        return self.registry.providers[name]

    def _without_limits(
        self, table: Mapping[str, Any], place: Place
    ) -> tuple[Mapping[str, Any], dict[str, Scope]]:
        """Replace each `{ name = ..., tiers = ... }` in `conditions` by its name."""
        if not isinstance(table.get("conditions"), list | tuple):
            return table, {}
        names, scopes = [], {}
        for item in table["conditions"]:
            if isinstance(item, Mapping):
                keys = validate(ModelConditionKeys, item, place)
                scopes[keys.name] = make_scope(
                    keys, place, self.registry.games, lenient=bool(self.registry.problems)
                )
                item = keys.name
            names.append(item)
        for name in scopes:
            if names.count(name) > 1:
                raise place.error(f"{name!r} is listed twice; give it all its tiers at once")
        return {**table, "conditions": names}, scopes

    def _check_references(self, keys: ModelKeys, provider: Provider, place: Place) -> None:
        for condition in keys.conditions:
            if condition not in self.conditions and not self.registry.problems:
                raise place.at("conditions").unknown("condition", condition, self.conditions)
        if keys.batch and not isinstance(provider, SubmitsBatches):
            raise place.at("batch").error(f"{provider.name} has no batch API; leave this key out")
        if isinstance(provider, RunsInProcess) and (keys.endpoints or keys.base_url):
            raise place.error(f"{provider.name} uses no server; choose its GPUs with --bench-gpus")
        if keys.endpoints and keys.base_url:
            raise place.error("give either endpoints or base_url, not both")
        if keys.endpoints and keys.batch:
            raise place.error("a batch goes to one server; give base_url in place of endpoints")
        endpoints = [*self.endpoints, *[ALL_GPUS] * isinstance(provider, UsesEndpoints)]
        for endpoint in keys.endpoints or ():
            if endpoint not in endpoints:
                raise place.at("endpoints").unknown("endpoint", endpoint, endpoints)

    def _kind(self, keys: ModelKeys, provider: Provider, model: Model) -> Billing:
        if provider.billing in ("mock", "subscription"):
            return provider.billing
        local = keys.local
        if local is None:
            pool = () if isinstance(provider, UsesEndpoints) else keys.endpoints or ()
            urls = [self.endpoints[name].url for name in pool] or [provider.address(model) or ""]
            # A model that is sold costs money through a tunnel or a gateway on this machine too.
            local = provider.billing == "local" or (
                keys.price is None
                and all(map(_loopback, urls))
                and provider.price_reference(replace(model, base_url=urls[0] or None)) is None
            )
        return "local" if local else "paid"


def with_checkpoints(models: Mapping[str, ModelConfig]) -> dict[str, ModelConfig]:
    """Replace each model whose id is a pattern by those that it matches, in order of step.

    One that matches nothing stays, and is refused when it is played: training may not have begun.
    """
    found: dict[str, ModelConfig] = {}
    for configured in models.values():
        provider, pattern = configured.provider, configured.model.id
        matches = []
        if "*" in pattern and isinstance(provider, FindsCheckpoints):
            matches = [
                _checkpoint(configured, found_id) for found_id in provider.checkpoints(pattern)
            ]
        matches.sort(key=lambda one: (one.keys.series or "", one.keys.step or 0, one.name))
        for one in matches or [configured]:
            if found.setdefault(one.name, one).model.id != one.model.id:
                raise configured.place.error(f"two models are named {one.name!r}; rename one")
    return found


def _checkpoint(configured: ModelConfig, model_id: str) -> ModelConfig:
    """Name a match by the part of its path that varies, and read its step from that name."""
    pattern = PurePosixPath(configured.model.id).parts
    first = next(place for place, part in enumerate(pattern) if "*" in part)
    parts = PurePosixPath(model_id).parts[first - len(pattern) :]
    stem = pattern[:first] if configured.name == configured.model.id else [configured.name]
    name = str(PurePosixPath(*stem, *parts))
    keys: dict[str, Any] = {"id": model_id}
    if number := _NAMED_STEP.match(name) or _LAST_NUMBER.search(name):
        series = f"{name[: number.start(1)]}*{name[number.end(1) :]}"
        keys |= {"step": int(number[1]), "series": configured.keys.series or series}
    model = replace(configured.model, name=name, id=model_id)
    written = {**configured.written, **keys}
    return replace(
        configured, model=model, keys=configured.keys.model_copy(update=keys), written=written
    )


def _loopback(url: str | None) -> bool:
    try:
        host = urlsplit(url or "").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
