"""How many calls each model may have in flight, and how many processes that takes."""

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from puzzlebench.api import CallFailed, Endpoint, ModelFacts, UsesEndpoints
from puzzlebench.engine.access import Access, candidate_endpoints
from puzzlebench.engine.batches import MOST_LINES
from puzzlebench.engine.lanes import Lane, capacity, side_by_side
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.text import counted

_DEFAULTS = {"paid": 8, "subscription": 2, "local": 1, "mock": None}
_CALLS_A_WORKER = 256  # beyond this, reading the streams can fill a core
_MOST_WORKERS = 32


def new_lane(entry: ModelConfig, endpoints: Sequence[Endpoint]) -> Lane:
    limit = entry.keys.concurrency or (None if endpoints else _DEFAULTS[entry.kind])
    if entry.keys.batch:
        return Lane(entry.name, concurrency=MOST_LINES, alone=False)
    return Lane(
        entry.name,
        endpoints,
        limit,
        # A mock with no limit is all computation, which threads would only slow down.
        alone=not (entry.provider.thread_safe and (limit or endpoints)),
        resident=not isinstance(entry.provider, UsesEndpoints),
    )


def avoid_sharing_workers(lanes: Collection[Lane], workers: int) -> None:
    """If there is a worker for every call that can be in flight, let no case share one.

    Each case then runs inside its own test's call phase, as pytest's plugins expect.
    """
    if _most_in_flight(lanes) <= workers:
        for lane in lanes:
            lane.alone = True


def useful_workers(config: Config, gpus: int) -> int:
    """For `-n auto`: one for each GPU's server, and as many more as the other models can use."""
    lanes = []
    for entry in config.models.values():
        with suppress(CallFailed):
            lanes.append(new_lane(entry, candidate_endpoints(entry, config)))
    servers = side_by_side(endpoint for lane in lanes for endpoint in lane.endpoints)
    own_slots = capacity(endpoint for lane in lanes if lane.alone for endpoint in lane.endpoints)
    cloud = [lane for lane in lanes if not lane.endpoints]
    threaded = sum(
        1 if config.models[lane.model].keys.batch else lane.concurrency or 0
        for lane in cloud
        if not lane.alone
    )
    needed = (
        (gpus or max(len(servers), own_slots))
        + math.ceil(threaded / _CALLS_A_WORKER)
        + sum(lane.concurrency or 0 for lane in cloud if lane.alone)
    )
    has_mock = any(lane.concurrency is None for lane in cloud)
    return min(_MOST_WORKERS, max(needed, (os.cpu_count() or 1) if has_mock else 1))


def concurrency_advice(
    config: Config, lanes: Collection[Lane], access: Mapping[str, Access], workers: int
) -> Iterator[str]:
    """Say where fewer calls will be in flight than the user asked for, and how to get more."""
    for lane in {lane.model: lane for lane in lanes}.values():
        entry = config.models[lane.model]
        if not entry.keys.batch:
            yield from _model_advice(entry, lane, access[lane.model].facts, workers)
    if workers == 1 and any(config.models[lane.model].keys.batch for lane in lanes):
        for model in dict.fromkeys(lane.model for lane in lanes if lane.alone):
            yield (
                f"{model} needs a worker to itself, so it waits for the batches. "
                "To play it meanwhile, give -n 2"
            )
    endpoints = [endpoint for lane in lanes for endpoint in lane.endpoints]
    if capacity(endpoints) == 1 and workers > 1:
        yield (
            f"{workers} workers share one endpoint, so its cases will queue. To use two GPUs, give "
            "--bench-gpus 0,1, or list a server for each under [endpoints]"
        )


def _model_advice(entry: ModelConfig, lane: Lane, facts: ModelFacts, workers: int) -> Iterator[str]:
    asked, slots = entry.keys.concurrency, capacity(lane.endpoints)
    usable = min(asked or slots, slots or math.inf)
    if asked and slots and slots < asked:
        needed = math.ceil(asked / len(side_by_side(lane.endpoints)))
        yield (
            f"{entry.name}: concurrency is {asked}, but its endpoints have "
            f"{counted(slots, 'slot')}. To use it all, {_slots_remedy(facts, needed)}, "
            f"and give it slots = {needed} under [endpoints]"
        )
    if usable > workers and not entry.provider.thread_safe:
        yield (
            f"{entry.name}: provider {entry.provider.name} is not thread-safe, so each worker "
            f"makes one call at a time. For a concurrency of {usable}, give -n {usable}"
        )
    each = max((endpoint.slots for endpoint in lane.endpoints), default=usable)
    if facts.slots and facts.slots < each:
        yield (
            f"{entry.name}: its server works on {counted(facts.slots, 'call')} at once, so the "
            f"rest of {each} will queue there and look slow. Lower `concurrency` or `slots`, or "
            + _slots_remedy(facts, int(each))
        )


def _slots_remedy(facts: ModelFacts, slots: int) -> str:
    remedy = facts.slots_remedy or "let the server take {slots} calls at once"
    return remedy.replace("{slots}", str(slots))


def _most_in_flight(lanes: Collection[Lane]) -> int:
    local = {lane.model: lane.concurrency or math.inf for lane in lanes if lane.endpoints}
    cloud = {lane.model: lane.concurrency or 0 for lane in lanes if not lane.endpoints}
    slots = capacity(endpoint for lane in lanes for endpoint in lane.endpoints)
    return int(min(slots, sum(local.values()))) + sum(cloud.values())
