"""The scheduler: which case runs next, on which worker, and on which endpoint.

A case waits as a Job in the Lane of its model. The Dispatcher hands it to a worker with an
Assignment, and learns from its Result.

Loading a model can take minutes. So an endpoint stays on its model; then takes the model with the
most work left for each endpoint on it; and joins a busy model only if that work outweighs a load.
"""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import fmean
from typing import Literal, get_args

from puzzlebench.api import Endpoint, ModelFacts, Settings

# A retired endpoint is tried again, since a run can last days. One that still answers, sooner.
RETIRED_SECONDS, RESTED_SECONDS = 300, 60
MOST_LINES = 10_000  # of a vendor's batch
_MOST_MOVES = 3
_MOST_CRASHES = 3
_KNOWN_A_WORKER = 64
# Cases that take no time are handed out in bunches, so that they share their commits.
_BUNCH = 64
_INSTANT_SECONDS = 0.1

# `played` is for a game with nothing to win. A `waiting` case needs the user to get it answered.
Outcome = Literal["won", "lost", "played", "recorded", "waiting", "skipped", "aborted", "failed"]
# These are not reported, since the case goes back to its queue. A `moved` case is played on another
# endpoint, a `held` one is another run's for now, and an `unbegun` one was never started.
Return = Literal["moved", "held", "unbegun"]
Status = Outcome | Return


@dataclass(frozen=True)
class Result:
    status: Status
    message: str = ""
    stops: Literal["endpoint", "row", "model", "run"] | None = None  # what cannot go on after this
    seconds: float = 0  # that its calls took; the dispatcher uses it to predict the work left
    load_seconds: float = 0  # spent loading the model

    @property
    def is_final(self) -> bool:
        return self.status not in get_args(Return)


@dataclass
class RowSoFar:
    """What a row has measured, from which the gate tells whether that is what its label says."""

    served: set[str] = field(default_factory=set)  # the names that servers gave to its model
    replies: int = 0
    cut_off: int = 0  # of those, by the cap
    finished: int = 0  # of those, by the model itself
    if_cut_off: str = ""  # names the cap and the remedy; empty if the user chose the cap

    def add(self, served: str | None, stop_reason: str, replies: int = 1) -> None:
        self.served.update(filter(None, [served]))
        self.replies += replies
        self.cut_off += replies * (stop_reason == "cap")
        self.finished += replies * (stop_reason == "done")


@dataclass(frozen=True, kw_only=True)
class Assignment:
    row_key: str = ""
    so_far: RowSoFar = field(default_factory=RowSoFar)  # when the run began
    anchor_rows: tuple[str, ...] = ()  # the row key for each of the game's anchors
    settings: Settings = field(default_factory=Settings)
    facts: ModelFacts = field(default_factory=ModelFacts)
    alone: bool = True  # it takes the user's thread, so its worker plays no other model meanwhile
    endpoint: Endpoint | None = None
    can_move: bool = False
    was_held: bool = False  # by another run, when it was first tried
    unload: tuple[tuple[str, Endpoint], ...] = ()  # models that hold this endpoint's GPUs
    known_result: Result | None = None  # report it and play nothing


@dataclass(eq=False)
class Lane:
    """The queue of one model's cases at one context size, which run without reloading it."""

    model: str
    endpoints: Collection[Endpoint] = ()
    concurrency: int | None = None  # of the model, over all its lanes
    alone: bool = True  # each of its cases needs a worker to itself
    resident: bool = False  # its servers keep their models loaded, as vLLM does
    may_bunch: bool = False  # a worker may hold many of its cases, if they prove instant
    pinned: bool = False  # each of its endpoints, or else its model, stays with one worker
    facts_at: Mapping[Endpoint, ModelFacts] = field(default_factory=dict)  # where they differ
    queue: deque["Job"] = field(default_factory=deque)
    running: Counter[Endpoint | None] = field(default_factory=Counter)
    finished: int = 0
    seconds: float = 0  # of those cases, loads aside
    load_seconds: float = 0  # the longest seen

    @property
    def may_be_instant(self) -> bool:
        return self.may_bunch and self.seconds <= self.finished * _INSTANT_SECONDS


@dataclass(eq=False, slots=True)
class Job:
    """A case, or an ordinary test, on its way through the dispatcher."""

    index: int  # among the selected cases and tests
    assignment: Assignment
    lane: Lane | None = None  # None: it needs no model
    moves: int = 0  # to another endpoint
    crashes: int = 0  # of workers that held it

    @property
    def is_suspect(self) -> bool:
        """Tell whether it must have a worker to itself, so that one more crash convicts it."""
        return self.crashes >= _MOST_CRASHES - 1


def _is_anchor(job: Job) -> bool:
    return job.lane is None and bool(job.assignment.row_key) and not job.assignment.known_result


def side_by_side(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """Choose as many of these endpoints as can work at once."""
    chosen: list[Endpoint] = []
    for endpoint in sorted(set(endpoints), key=lambda one: (len(one.gpus), one.name)):
        if not any(share_a_gpu(endpoint, other) for other in chosen):
            chosen.append(endpoint)
    return chosen


def capacity(endpoints: Iterable[Endpoint]) -> int:
    """Count the cases that these endpoints can run at once."""
    return sum(endpoint.slots for endpoint in side_by_side(endpoints))


def share_a_gpu(one: Endpoint, other: Endpoint) -> bool:
    return one != other and not set(one.gpus).isdisjoint(other.gpus)


class Dispatcher:
    def __init__(self, jobs: Iterable[Job], clock: Callable[[], float] = time.monotonic) -> None:
        self.running: dict[Job, str] = {}  # with its worker's name
        self.dropped: Counter[str] = Counter()  # cases that will not be begun, by reason
        self._clock = clock
        self._held: defaultdict[str, dict[Job, None]] = defaultdict(dict)  # by worker
        self._lanes: dict[Lane, None] = {}
        self._quick: deque[Job] = deque()
        self._for_last: list[Job] = []  # another run held them, and may since have died
        self._loaded: dict[Endpoint, Lane] = {}
        self._retired: dict[tuple[Endpoint, str | None], float] = {}  # for one model or all; until
        self._dead: set[Endpoint] = set()
        self._has_instant_lane = False
        self._pins: dict[Endpoint | str, str] = {}  # the worker that has a device, or a model
        for job in jobs:
            (job.lane.queue if job.lane else self._quick).append(job)
            if job.lane:
                self._lanes[job.lane] = None

    @property
    def waiting(self) -> int:
        queues = (self._quick, self._for_last, *(lane.queue for lane in self._lanes))
        return sum(map(len, queues))

    def load_of(self, worker: str) -> int:
        return len(self._held[worker])

    def take(self, worker: str, workers: int) -> Job | None:
        """Give this worker, one of `workers` in all, another job. None if it has to wait."""
        held = self._held[worker]
        newest = next(reversed(held), None)
        if newest and newest.is_suspect:
            job = None
        elif newest and newest.assignment.alone and not newest.assignment.known_result:
            job = self._another_like(newest) if len(held) < _BUNCH else None
        elif self._quick and self._quick[0].assignment.known_result:
            # These take no time, and the user should see them now.
            known_held = len(held) if newest and newest.assignment.known_result else 0
            job = self._quick.popleft() if known_held < _KNOWN_A_WORKER else None
        else:
            job = self._next_job(
                worker, workers, idle=all(one.assignment.known_result for one in held)
            )
        if job:
            self.running[job], held[job] = worker, None
            if job.lane:
                job.lane.running[job.assignment.endpoint] += 1
                if job.lane.pinned:
                    self._pins[job.assignment.endpoint or job.lane.model] = worker
        return job

    def lose(self, worker: str) -> Job | None:
        """Requeue the jobs of a worker that has gone, but for one that has crashed too many."""
        self._pins = {held: name for held, name in self._pins.items() if name != worker}
        culprit = None
        for job in reversed(list(self._held[worker])):
            job.crashes += not job.assignment.known_result
            if job.crashes >= _MOST_CRASHES:
                culprit = job
            else:
                self._take_back(job)
                self._put_first(job)
        if culprit:
            for job in chain(self._quick, *(lane.queue for lane in self._lanes)):
                job.crashes = 0
            self.finish(culprit, None)
        return culprit

    def finish(self, job: Job, result: Result | None) -> None:
        lane, endpoint = job.lane, job.assignment.endpoint
        if lane and endpoint and result and result.status == "moved":
            is_down = result.stops == "endpoint"
            until = self._clock() + (RETIRED_SECONDS if is_down else RESTED_SECONDS)
            self._retired[endpoint, None if is_down else lane.model] = until
            self._loaded.pop(endpoint, None)
            job.moves += 1
        self._take_back(job)
        if result and result.status == "held":
            job.assignment = replace(job.assignment, was_held=True)
            self._for_last.append(job)
        elif result and not result.is_final:
            self._put_first(job)
        if lane and result and result.status != "moved":
            self._learn(job, lane, result)
        if not self.running and self.waiting == len(self._for_last):
            while self._for_last:
                self._put_first(self._for_last.pop())

    def _put_first(self, job: Job) -> None:
        (job.lane.queue if job.lane else self._quick).appendleft(job)
        if job.lane and job.lane.endpoints and not self._usable(job.lane):
            self._give_up([job.lane], Result("aborted", f"{job.lane.model}: no endpoint is left"))

    def _take_back(self, job: Job) -> None:
        del self._held[self.running.pop(job)][job]
        if job.lane:
            job.lane.running -= Counter([job.assignment.endpoint])

    def _learn(self, job: Job, lane: Lane, result: Result) -> None:
        if result.status in ("won", "lost", "played"):
            lane.finished += 1
            lane.seconds += result.seconds
            lane.load_seconds = max(lane.load_seconds, result.load_seconds)
            self._has_instant_lane |= lane.may_be_instant
        elif result.stops == "endpoint" and job.assignment.endpoint:
            self._dead.add(job.assignment.endpoint)
            stranded = (one for one in self._lanes if one.endpoints and not self._usable(one))
            self._give_up(stranded, result)
        elif result.stops == "model":
            self._give_up((one for one in self._lanes if one.model == lane.model), result)
        elif result.stops == "row":
            row, before = job.assignment.row_key, len(lane.queue)
            lane.queue = deque(one for one in lane.queue if one.assignment.row_key != row)
            self.dropped += Counter({result.message: before - len(lane.queue)})

    def _give_up(self, lanes: Iterable[Lane], result: Result) -> None:
        settled = Assignment(known_result=result)
        for lane in lanes:
            self._quick.extendleft(Job(job.index, settled) for job in reversed(lane.queue))
            lane.queue.clear()

    def _another_like(self, job: Job) -> Job | None:
        """Take the next job of a bunch: of anchors, or of mocks once one has proved instant."""
        queues: Iterable[deque[Job]] = ()
        if _is_anchor(job):
            queues = [self._quick] if self._quick and _is_anchor(self._quick[0]) else []
        elif self._has_instant_lane and job.lane and job.lane.may_be_instant:
            # A lane that has not been timed gives one case, since it may be a slow mock's.
            queues = (
                lane.queue
                for lane in chain([job.lane], self._lanes)
                if lane.queue and lane.may_be_instant and (lane.finished or not lane.running)
            )
        return next((one.popleft() for one in queues if one and not one[0].is_suspect), None)

    def _next_job(self, worker: str, workers: int, *, idle: bool) -> Job | None:
        running: Counter[str] = Counter()
        for lane in self._lanes:
            running[lane.model] += lane.running.total()
        lanes = [
            lane
            for lane in self._lanes
            if lane.queue
            and (idle or not lane.queue[0].is_suspect)
            and running[lane.model] < (lane.concurrency or math.inf)
            and self._pins.get(lane.model, worker) == worker
        ]
        kinds = [[lane for lane in lanes if not lane.alone]]
        if idle:
            # One worker can hold all the cases that share, so the rest are better spent on others.
            is_sharing = any(lane.running for lane in self._lanes if not lane.alone)
            kinds.insert(0 if is_sharing else 1, [lane for lane in lanes if lane.alone])
        for kind in kinds:
            if job := self._take_local(kind, worker, workers) or self._take_cloud(kind, workers):
                return job
        return self._quick.popleft() if idle and self._quick else None

    def _healthy(self, lane: Lane) -> list[Endpoint]:
        now = self._clock()
        return [
            endpoint
            for endpoint in lane.endpoints
            if endpoint not in self._dead
            and all(self._retired.get((endpoint, who), 0) <= now for who in (None, lane.model))
        ]

    def _usable(self, lane: Lane) -> list[Endpoint]:
        """Return the healthy endpoints, or else the retired ones."""
        return self._healthy(lane) or [one for one in lane.endpoints if one not in self._dead]

    def _take_local(self, lanes: Sequence[Lane], worker: str, workers: int) -> Job | None:
        busy: Counter[Endpoint] = Counter()
        for lane in self._lanes:
            busy.update({endpoint: n for endpoint, n in lane.running.items() if endpoint})
        choices = [
            (self._preference(lane, endpoint, busy), lane, endpoint)
            for lane in lanes
            for endpoint in self._usable(lane)
            if self._may_start(lane, endpoint, busy)
            and (not lane.pinned or self._may_pin(endpoint, worker, len(lane.endpoints) / workers))
        ]
        if not choices:
            return None
        _, lane, endpoint = max(choices, key=lambda choice: choice[0])
        job = lane.queue.popleft()
        evicted = [other for other in self._loaded if share_a_gpu(endpoint, other)]
        job.assignment = replace(
            job.assignment,
            alone=lane.alone,
            endpoint=endpoint,
            facts=lane.facts_at.get(endpoint, job.assignment.facts),
            can_move=job.moves < _MOST_MOVES and bool(set(self._healthy(lane)) - {endpoint}),
            unload=tuple((self._loaded.pop(other).model, other) for other in evicted),
        )
        if not lane.resident:
            self._loaded[endpoint] = lane
        return job

    def _may_pin(self, device: Endpoint, worker: str, fair_share: float) -> bool:
        if device in self._pins:
            return self._pins[device] == worker
        devices = [name for held, name in self._pins.items() if isinstance(held, Endpoint)]
        return devices.count(worker) < fair_share

    def _may_start(self, lane: Lane, endpoint: Endpoint, busy: Counter[Endpoint]) -> bool:
        if busy[endpoint] >= endpoint.slots or any(share_a_gpu(endpoint, one) for one in busy):
            return False
        if lane.resident or self._loaded.get(endpoint) is lane:
            return True
        if busy[endpoint] or not lane.running:
            return not busy[endpoint]
        return self._work_left(lane) / len(lane.running) > self._load_seconds(lane)

    def _preference(
        self, lane: Lane, endpoint: Endpoint, busy: Counter[Endpoint]
    ) -> tuple[float, ...]:
        return (
            -busy[endpoint] / endpoint.slots,  # an idle card before a second slot
            self._loaded.get(endpoint) is lane,
            len(endpoint.gpus) or 1,  # a wide endpoint goes first, while no card has to be drained
            self._work_left(lane) / (len(lane.running) + 1) / len(lane.endpoints),
        )

    def _work_left(self, lane: Lane) -> float:
        each = [one.seconds / one.finished for one in self._timed_like(lane)]
        return len(lane.queue) * fmean(each or [1])

    def _load_seconds(self, lane: Lane) -> float:
        """Return the expected load time, or 0 if it is unknown."""
        return fmean([one.load_seconds for one in self._timed_like(lane)] or [0])

    def _timed_like(self, lane: Lane) -> list[Lane]:
        if lane.finished:
            return [lane]
        return [one for one in self._lanes if one.finished and one.endpoints]

    def _take_cloud(self, lanes: Sequence[Lane], workers: int) -> Job | None:
        cloud = [lane for lane in lanes if not lane.endpoints]
        if not cloud:
            return None
        lane = min(cloud, key=lambda one: one.running.total())
        if lane.alone and not self._can_spare_a_worker(workers):
            return None
        job = lane.queue.popleft()
        if not lane.alone:
            job.assignment = replace(job.assignment, alone=False)
        return job

    def _can_spare_a_worker(self, workers: int) -> bool:
        """Tell whether a cloud case may take a worker.

        A cloud case can take an hour, so enough workers are kept for the GPUs.
        """
        alone = [lane for lane in self._lanes if lane.alone and (lane.queue or lane.running)]
        local = [lane for lane in alone if lane.endpoints]
        kept = min(
            capacity(endpoint for lane in local for endpoint in self._usable(lane)),
            sum(min(len(x.queue) + x.running.total(), x.concurrency or workers) for x in local),
        )
        newest = (next(reversed(held)).lane for held in self._held.values() if held)
        return sum(lane in alone and lane not in local for lane in newest) < workers - kept
