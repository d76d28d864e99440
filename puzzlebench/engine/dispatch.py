"""Which case runs next, and where. Knows nothing of xdist.

Loading a model can take minutes, so an endpoint stays on its model; then takes the one with most
work left for each endpoint on it; and joins a busy model only if that work outweighs a load.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean

from puzzlebench.api import Endpoint
from puzzlebench.engine.assignment import Assignment, Result

RETIRED_SECONDS = 300  # then it is tried again, since a run can last days
_MOST_MOVES = 3


@dataclass(eq=False)
class Lane:
    """The cases of one model at one context size: they need no load between them."""

    model: str
    endpoints: Collection[Endpoint] = ()
    concurrency: int | None = None
    queue: deque["Job"] = field(default_factory=deque)
    finished: int = 0
    seconds: float = 0  # of those cases, loads aside
    load_seconds: float = 0  # the longest seen


@dataclass(eq=False, slots=True)
class Job:
    index: int  # among pytest's items
    assignment: Assignment
    lane: Lane | None = None  # None: it needs no model
    moves: int = 0
    crashes: int = 0


class Dispatcher:
    def __init__(self, jobs: Iterable[Job], clock: Callable[[], float] = time.monotonic) -> None:
        self.running: list[Job] = []
        self._clock = clock
        self._lanes: dict[Lane, None] = {}
        self._quick: deque[Job] = deque()
        self._loaded: dict[Endpoint, Lane] = {}
        self._retired: dict[tuple[Endpoint, str | None], float] = {}  # for one model or all; until
        self._dead: set[Endpoint] = set()
        for job in jobs:
            (job.lane.queue if job.lane else self._quick).append(job)
            if job.lane:
                self._lanes[job.lane] = None

    @property
    def waiting(self) -> int:
        return len(self._quick) + sum(len(lane.queue) for lane in self._lanes)

    def take(self, workers: int) -> Job | None:
        """The job for a free worker, one of `workers` in all. None if it has to wait."""
        # Verdicts take no time, and the user should see them now.
        job = self._quick.popleft() if self._quick and self._quick[0].assignment.verdict else None
        job = job or self._take_local() or self._take_cloud(workers)
        job = job or (self._quick.popleft() if self._quick else None)
        if job:
            self.running.append(job)
        return job

    def finish(self, job: Job, result: Result | None) -> None:
        lane, endpoint = job.lane, job.assignment.endpoint
        if lane and endpoint and result and result.status == "moved":
            scope = None if result.stops == "endpoint" else lane.model
            self._retired[endpoint, scope] = self._clock() + RETIRED_SECONDS
            self._loaded.pop(endpoint, None)
            job.moves += 1
            self.requeue(job)
            return
        self.running.remove(job)
        if not (lane and result):
            return
        if result.status in ("won", "lost", "played"):
            lane.finished += 1
            lane.seconds += result.seconds
            lane.load_seconds = max(lane.load_seconds, result.load_seconds)
        elif result.stops == "endpoint" and endpoint:
            self._dead.add(endpoint)
            stranded = (one for one in self._lanes if one.endpoints and not self._usable(one))
            self._give_up(stranded, result)
        elif result.stops == "model":
            self._give_up((one for one in self._lanes if one.model == lane.model), result)

    def requeue(self, job: Job) -> None:
        self.running.remove(job)
        (job.lane.queue if job.lane else self._quick).appendleft(job)
        if job.lane and job.lane.endpoints and not self._usable(job.lane):
            self._give_up([job.lane], Result("aborted", f"{job.lane.model}: no endpoint is left"))

    def _give_up(self, lanes: Iterable[Lane], result: Result) -> None:
        for lane in lanes:
            verdict = Assignment(verdict=result)
            self._quick.extendleft(Job(job.index, verdict) for job in reversed(lane.queue))
            lane.queue.clear()

    def _healthy(self, lane: Lane) -> list[Endpoint]:
        now = self._clock()
        return [
            endpoint
            for endpoint in lane.endpoints
            if endpoint not in self._dead
            and all(self._retired.get((endpoint, who), 0) <= now for who in (None, lane.model))
        ]

    def _usable(self, lane: Lane) -> list[Endpoint]:
        """With no healthy endpoint left, the retired ones get a last try with full patience."""
        return self._healthy(lane) or [one for one in lane.endpoints if one not in self._dead]

    def _open_lanes(self, *, local: bool) -> list[Lane]:
        running = Counter(job.lane.model for job in self.running if job.lane)
        return [
            lane
            for lane in self._lanes
            if lane.queue
            and bool(lane.endpoints) == local
            and running[lane.model] < (lane.concurrency or math.inf)
        ]

    def _take_local(self) -> Job | None:
        busy = Counter(job.assignment.endpoint for job in self.running if job.assignment.endpoint)
        choices = [
            (self._preference(lane, endpoint, busy), lane, endpoint)
            for lane in self._open_lanes(local=True)
            for endpoint in self._usable(lane)
            if self._may_start(lane, endpoint, busy)
        ]
        if not choices:
            return None
        _, lane, endpoint = max(choices, key=lambda choice: choice[0])
        job = lane.queue.popleft()
        evicted = [other for other in self._loaded if _share_a_gpu(endpoint, other)]
        job.assignment = replace(
            job.assignment,
            endpoint=endpoint,
            can_move=job.moves < _MOST_MOVES and bool(set(self._healthy(lane)) - {endpoint}),
            unload=tuple((self._loaded.pop(other).model, other) for other in evicted),
        )
        self._loaded[endpoint] = lane
        return job

    def _may_start(self, lane: Lane, endpoint: Endpoint, busy: Counter[Endpoint]) -> bool:
        if busy[endpoint] >= endpoint.slots or any(_share_a_gpu(endpoint, one) for one in busy):
            return False
        if self._loaded.get(endpoint) is lane:
            return True
        serving = self._serving(lane)
        if busy[endpoint] or not serving:
            return not busy[endpoint]
        return self._work_left(lane) / serving > self._load_seconds(lane)

    def _preference(
        self, lane: Lane, endpoint: Endpoint, busy: Counter[Endpoint]
    ) -> tuple[float, ...]:
        return (
            not busy[endpoint],  # an idle card before a second slot
            self._loaded.get(endpoint) is lane,
            len(endpoint.gpus) or 1,  # a wide endpoint goes first, while no card has to be drained
            self._work_left(lane) / (self._serving(lane) + 1) / len(lane.endpoints),
        )

    def _serving(self, lane: Lane) -> int:
        return len({job.assignment.endpoint for job in self.running if job.lane is lane})

    def _work_left(self, lane: Lane) -> float:
        each = [one.seconds / one.finished for one in self._timed_like(lane)]
        return len(lane.queue) * fmean(each or [1])

    def _load_seconds(self, lane: Lane) -> float:
        """Until any case has finished, an idle card is taken to be the greater waste."""
        return fmean([one.load_seconds for one in self._timed_like(lane)] or [0])

    def _timed_like(self, lane: Lane) -> list[Lane]:
        if lane.finished:
            return [lane]
        return [one for one in self._lanes if one.finished and one.endpoints]

    def _take_cloud(self, workers: int) -> Job | None:
        lanes = self._open_lanes(local=False)
        if not lanes:
            return None
        running = Counter(job.lane for job in self.running if job.lane)
        local = [lane for lane in self._lanes if lane.endpoints and (lane.queue or running[lane])]
        # A cloud case can take an hour: keep enough workers for the GPUs.
        kept = min(
            capacity({endpoint for lane in local for endpoint in self._usable(lane)}),
            sum(min(len(one.queue) + running[one], one.concurrency or workers) for one in local),
        )
        if sum(count for lane, count in running.items() if not lane.endpoints) >= workers - kept:
            return None
        return min(lanes, key=running.__getitem__).queue.popleft()


def capacity(endpoints: Iterable[Endpoint]) -> int:
    """How many cases these endpoints can run at once."""
    chosen: list[Endpoint] = []
    for endpoint in sorted(endpoints, key=lambda one: (len(one.gpus), one.name)):
        if not any(_share_a_gpu(endpoint, other) for other in chosen):
            chosen.append(endpoint)
    return sum(endpoint.slots for endpoint in chosen)


def _share_a_gpu(one: Endpoint, other: Endpoint) -> bool:
    return one != other and not set(one.gpus).isdisjoint(other.gpus)
