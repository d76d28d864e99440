"""Checks whether a model can be played now, and on which endpoints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from puzzlebench.api import (
    CallFailed,
    Endpoint,
    ModelFacts,
    ModelUnavailable,
    PoolsServers,
    UsesEndpoints,
)
from puzzlebench.study.config import Config
from puzzlebench.study.models import ALL_GPUS, ModelConfig


@dataclass(frozen=True)
class Access:
    facts: ModelFacts
    endpoints: Sequence[Endpoint] = ()
    passed_over: Mapping[str, str] = field(default_factory=dict)  # endpoint: why
    facts_at: Mapping[Endpoint, ModelFacts] = field(default_factory=dict)


def check_access(entry: ModelConfig, config: Config, started: Sequence[Endpoint] = ()) -> Access:
    """Raises a CallFailed with the remedy. `started` are the servers of `--bench-gpus`."""
    candidates = candidate_endpoints(entry, config, started)
    if not candidates:
        return Access(entry.provider.inspect(entry.model))

    provider = entry.provider
    inspect = provider.inspect_endpoint if isinstance(provider, PoolsServers) else provider.inspect
    found: dict[Endpoint, ModelFacts] = {}
    problems: dict[str, str] = {}
    for endpoint in candidates:
        try:
            found[endpoint] = inspect(entry.at(endpoint))
        except CallFailed as failure:
            problems[endpoint.name] = str(failure)
    if not found:
        raise ModelUnavailable("; ".join(dict.fromkeys(problems.values())))

    weights = Counter(facts.weights for facts in found.values()).most_common(1)[0][0]
    same = [endpoint for endpoint, facts in found.items() if facts.weights == weights]
    for endpoint in found.keys() - same:
        problems[endpoint.name] = (
            f"it holds other weights than {same[0].name}; pull the model again"
        )
    return Access(found[same[0]], same, problems, found)


def candidate_endpoints(
    entry: ModelConfig, config: Config, started: Sequence[Endpoint] = ()
) -> Sequence[Endpoint]:
    """Empty for a model that has no endpoints, but one address."""
    names = entry.keys.endpoints or ()
    if not isinstance(entry.provider, UsesEndpoints):
        # Such servers hold their share of a GPU from the start, so they never take turns on it.
        return [replace(config.endpoints[name], gpus=()) for name in dict.fromkeys(names)]
    named = [config.endpoints[name] for name in names if name in config.endpoints]
    if started and not entry.model.base_url:
        spans = ALL_GPUS in names or (named and all(len(one.gpus) > 1 for one in named))
        return [max(started, key=lambda one: len(one.gpus))] if spans else started
    if names and not named:
        raise ModelUnavailable(f"the endpoint {ALL_GPUS} exists only with --bench-gpus")
    if (named or config.default_endpoints) and not entry.model.base_url:
        return named or list(config.default_endpoints.values())
    url = entry.model.base_url or entry.provider.default_url()
    known = (endpoint for endpoint in config.endpoints.values() if endpoint.url == url)
    # The name is stored, so it leaves out the URL's login and query, which may hold a key.
    name = url.split("://", 1)[-1].rpartition("@")[2].partition("?")[0]
    return [next(known, Endpoint(name=name, url=url))]


def smallest_that_fit(access: Access, context: int | None) -> list[Endpoint]:
    """The endpoints to use at this context size. A model that fits one card never blocks two."""
    endpoints = access.endpoints
    if not endpoints:
        return []
    fitting = [
        one
        for one in endpoints
        if not one.memory or (access.facts.memory_at(context, one.slots) or 0) <= one.memory
    ]
    fitting = fitting or [max(endpoints, key=lambda one: one.memory or 0)]
    return [
        one
        for one in fitting
        if not any(other.gpus and set(other.gpus) < set(one.gpus) for other in fitting)
    ]
