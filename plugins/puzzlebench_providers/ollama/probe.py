"""A model's speed, by the server's own clocks."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.ollama.client import Client, full_name, seconds
from puzzlebench_providers.stream import Event, count

_PLACES = ("harbour", "orchard", "library", "foundry", "glacier", "market", "chapel", "tunnel")
_THINGS = ("a lantern", "a brass key", "an old map")
# About the length of a puzzle's prompt, and asks for more than the cap allows.
_TASK = "Write a long story that tells of each of these finds in turn.\n" + "\n".join(
    f"On her way through the {place}, the traveller came upon {thing} and kept it."
    for thing in _THINGS
    for place in _PLACES
)


def measure(client: Client, body: Mapping[str, Any], timeout: float) -> api.Speed:
    unloaded = client.unload(body["model"])
    # The first tokens after a load are slow, so the rates come from a second call.
    cold = _ask(client, wire.body(body, {"options": {"num_predict": 1}}), "Hello.", timeout)
    warm = _ask(client, body, _TASK, timeout)
    loaded = client.loaded().get(full_name(body["model"]))
    return api.Speed(
        output_tokens_per_second=_rate(warm, "eval"),
        prompt_tokens_per_second=_rate(warm, "prompt_eval"),
        load_seconds=seconds(cold.get("load_duration")) if unloaded else None,
        gpu_share=(loaded.size_vram or 0) / loaded.size if loaded and loaded.size else None,
    )


def _ask(client: Client, body: Mapping[str, Any], task: str, timeout: float) -> Event:
    # A cached prompt keeps its count and loses its duration, so each starts with fresh text.
    messages = [{"role": "system", "content": uuid4().hex[:8]}, {"role": "user", "content": task}]
    parts = client.chat({**body, "messages": messages}, timeout)
    if parts and parts[-1].get("error"):
        raise failures.broke_off(parts[-1])
    if not parts or not parts[-1].get("done"):
        raise api.Outage("the stream ended before the reply did; probe again")
    return parts[-1]


def _rate(last: Event, phase: str) -> float | None:
    tokens, duration = count(last.get(f"{phase}_count")), seconds(last.get(f"{phase}_duration"))
    return tokens / duration if tokens and duration else None
