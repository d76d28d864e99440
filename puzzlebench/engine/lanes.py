"""The queues from which cases are dispatched."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from puzzlebench.api import Endpoint, ModelFacts
from puzzlebench.engine.assignment import Assignment


@dataclass(eq=False)
class Lane:
    """The queue of one model's cases at one context size, which run without reloading it."""

    model: str
    endpoints: Collection[Endpoint] = ()
    concurrency: int | None = None  # of the model, over all its lanes
    alone: bool = True  # each of its cases needs a worker to itself
    resident: bool = False  # its servers keep their models loaded, as vLLM does
    facts_at: Mapping[Endpoint, ModelFacts] = field(default_factory=dict)  # where they differ
    queue: deque["Job"] = field(default_factory=deque)
    running: Counter[Endpoint | None] = field(default_factory=Counter)
    finished: int = 0
    seconds: float = 0  # of those cases, loads aside
    load_seconds: float = 0  # the longest seen


@dataclass(eq=False, slots=True)
class Job:
    """A case, or an ordinary test, on its way through the dispatcher."""

    index: int  # among the selected cases and tests
    assignment: Assignment
    lane: Lane | None = None  # None: it needs no model
    moves: int = 0  # to another endpoint
    crashes: int = 0  # of workers that held it


def side_by_side(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """The most of these endpoints that can work at once."""
    chosen: list[Endpoint] = []
    for endpoint in sorted(set(endpoints), key=lambda one: (len(one.gpus), one.name)):
        if not any(share_a_gpu(endpoint, other) for other in chosen):
            chosen.append(endpoint)
    return chosen


def capacity(endpoints: Iterable[Endpoint]) -> int:
    """How many cases these endpoints can run at once."""
    return sum(endpoint.slots for endpoint in side_by_side(endpoints))


def share_a_gpu(one: Endpoint, other: Endpoint) -> bool:
    return one != other and not set(one.gpus).isdisjoint(other.gpus)
