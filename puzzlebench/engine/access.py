"""Whether a model can be played now, and on which endpoints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from puzzlebench.api import CallFailed, Endpoint, ModelFacts, ModelUnavailable, UsesEndpoints
from puzzlebench.study.config import ALL_GPUS, Config, ModelConfig


@dataclass(frozen=True)
class Access:
    facts: ModelFacts
    endpoints: Sequence[Endpoint] = ()
    passed_over: Mapping[str, str] = field(default_factory=dict)  # endpoint: why


def check_access(entry: ModelConfig, config: Config, started: Sequence[Endpoint] = ()) -> Access:
    """Raises a CallFailed with the remedy. `started` are the servers of `--bench-gpus`."""
    if not isinstance(entry.provider, UsesEndpoints):
        return Access(entry.provider.inspect(entry.model))

    found: dict[Endpoint, ModelFacts] = {}
    problems: dict[str, str] = {}
    for endpoint in candidate_endpoints(entry, config, started):
        try:
            found[endpoint] = entry.provider.inspect(entry.at(endpoint))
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
    facts = found[same[0]]
    return Access(facts, _smallest_that_fit(same, facts.memory), problems)


def candidate_endpoints(
    entry: ModelConfig, config: Config, started: Sequence[Endpoint] = ()
) -> Sequence[Endpoint]:
    if not isinstance(entry.provider, UsesEndpoints):
        return ()
    names = entry.keys.endpoints or ()
    named = [config.endpoints[name] for name in names if name in config.endpoints]
    if started and not entry.model.base_url:
        spans = ALL_GPUS in names or (named and all(len(one.gpus) > 1 for one in named))
        return [max(started, key=lambda one: len(one.gpus))] if spans else started
    if names and not named:
        raise ModelUnavailable(f"the endpoint {ALL_GPUS} exists only with --bench-gpus")
    if config.endpoints and not entry.model.base_url:
        return named or list(config.endpoints.values())
    url = entry.model.base_url or entry.provider.default_url()
    known = (endpoint for endpoint in config.endpoints.values() if endpoint.url == url)
    return [next(known, Endpoint(name=url.split("://")[-1].rpartition("@")[2], url=url))]


def _smallest_that_fit(endpoints: Sequence[Endpoint], memory: int | None) -> list[Endpoint]:
    """A model that fits one card never blocks two."""
    fitting = [one for one in endpoints if not (memory and one.memory and memory > one.memory)]
    fitting = fitting or [max(endpoints, key=lambda one: one.memory or 0)]
    return [
        one
        for one in fitting
        if not any(other.gpus and set(other.gpus) < set(one.gpus) for other in fitting)
    ]
