"""Plans a run before any call.

It checks that each model can be played and on which endpoints, fixes its rows, finds what is
recorded, and decides how many of its calls may be in flight.
"""

import inspect
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from puzzlebench.api import (
    Anchor,
    CallFailed,
    Endpoint,
    LevelsUnavailable,
    ModelFacts,
    ModelUnavailable,
    PoolsServers,
    RunsInProcess,
    Settings,
    SubmitsBatches,
    UserError,
    UsesEndpoints,
)
from puzzlebench.engine.dispatch import (
    MOST_LINES,
    Assignment,
    Job,
    Lane,
    Result,
    RowSoFar,
    Status,
    capacity,
    side_by_side,
)
from puzzlebench.store.rows import Finished
from puzzlebench.study import identity
from puzzlebench.study.cases import Case, Contestant, Player, resolve_settings
from puzzlebench.study.conditions import check_prompt
from puzzlebench.study.config import Config
from puzzlebench.study.models import ALL_GPUS, ModelConfig
from puzzlebench.study.pricing import NO_PRICE, has_price
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.suites import Tier
from puzzlebench.study.text import counted

Place = tuple[str, str]  # a row's key and a tier's name

_RECORDED = Assignment(known_result=Result("recorded"))
_DEFAULTS = {"paid": 8, "subscription": 2, "local": 1, "mock": None}  # calls at once
_CALLS_A_WORKER = 256  # beyond this, reading the streams can fill a core
_MOST_WORKERS = 32


@dataclass(frozen=True)
class Access:
    """What a provider learnt of a model, and the endpoints that can serve it."""

    facts: ModelFacts
    endpoints: Sequence[Endpoint] = ()
    passed_over: Mapping[str, str] = field(default_factory=dict)  # endpoint: why
    facts_at: Mapping[Endpoint, ModelFacts] = field(default_factory=dict)


def check_access(
    configured: ModelConfig,
    config: Config,
    started: Sequence[Endpoint] = (),
    gpus: Sequence[int] = (),
) -> Access:
    """Inspect the model, or raise a CallFailed. `started` are the servers of `--gpus`."""
    candidates = candidate_endpoints(configured, config, started, gpus)
    if not candidates:
        return Access(configured.provider.inspect(configured.model))

    provider = configured.provider
    examine = provider.inspect_endpoint if isinstance(provider, PoolsServers) else provider.inspect
    found: dict[Endpoint, ModelFacts] = {}
    problems: dict[str, str] = {}
    for endpoint in candidates:
        try:
            found[endpoint] = examine(configured.at(endpoint))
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
    configured: ModelConfig,
    config: Config,
    started: Sequence[Endpoint] = (),
    gpus: Sequence[int] = (),
) -> Sequence[Endpoint]:
    """List the endpoints that might serve the model: none, if it has just one address."""
    if isinstance(configured.provider, RunsInProcess):
        return _with_slots(configured.provider.devices(gpus), configured, config)
    names = configured.keys.endpoints or ()
    if not isinstance(configured.provider, UsesEndpoints):
        # Such servers hold their share of a GPU from the start, so they never take turns on it.
        return [replace(config.endpoints[name], gpus=()) for name in dict.fromkeys(names)]
    named = [config.endpoints[name] for name in names if name in config.endpoints]
    if started and not configured.model.base_url:
        spans = ALL_GPUS in names or (named and all(len(one.gpus) > 1 for one in named))
        return [max(started, key=lambda one: len(one.gpus))] if spans else started
    if names and not named:
        raise ModelUnavailable(f"the endpoint {ALL_GPUS} exists only with --bench-gpus")
    if (named or config.default_endpoints) and not configured.model.base_url:
        return named or list(config.default_endpoints.values())
    url = configured.model.base_url or configured.provider.default_url()
    known = (endpoint for endpoint in config.endpoints.values() if endpoint.url == url)
    # The name is stored, so it leaves out the URL's login and query, which may hold a key.
    name = url.split("://", 1)[-1].rpartition("@")[2].partition("?")[0]
    return [next(known, Endpoint(name=name, url=url))]


def _with_slots(
    devices: Sequence[Endpoint], configured: ModelConfig, config: Config
) -> list[Endpoint]:
    """Give a provider's devices enough slots for any of the models that take turns on them."""
    models = [
        one for one in (configured, *config.models.values()) if one.provider is configured.provider
    ]
    each = math.ceil(max(one.keys.concurrency or 0 for one in models) / len(devices))
    return [replace(device, slots=max(device.slots, each)) for device in devices]


def smallest_that_fit(access: Access, context: int | None) -> list[Endpoint]:
    """Choose the endpoints for this context size. A model that fits one card never blocks two."""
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


class _Findings:
    """Keeps what is slow to find out."""

    def __init__(self) -> None:
        self.access: dict[str, Access | CallFailed] = {}  # by model
        self.level_key, self.missing_data = cache(_level_key), cache(_missing_data)


@dataclass
class Plan:
    """Call `prepare` with the selected cases, and then `jobs`."""

    config: Config
    redactor: Redactor
    max_cost: float | None
    stored_row: Callable[[identity.Fields], identity.Fields]  # see store.rows.stored_row
    started: Sequence[Endpoint] = ()  # by --bench-gpus
    gpus: Sequence[int] = field(default=(), kw_only=True)

    access: dict[str, Access] = field(default_factory=dict)  # by model
    rows: dict[str, identity.Fields] = field(default_factory=dict)
    so_far: dict[str, RowSoFar] = field(default_factory=dict)  # by row
    selection: set[Place] = field(default_factory=set)
    lanes: dict[tuple[str, int | None], Lane] = field(default_factory=dict)
    changed_levels: set[str] = field(default_factory=set)  # recorded, but with other content
    _refused: dict[str, Result] = field(default_factory=dict)  # by model
    _assignments: dict[tuple[Tier, int], Assignment] = field(default_factory=dict)
    _found: _Findings = field(default_factory=_Findings)

    def blank(self) -> "Plan":
        """Make a plan for other cases, which asks no server and loads no level a second time."""
        return Plan(self.config, self.redactor, self.max_cost, self.stored_row, _found=self._found)

    def prepare(self, cases: Sequence[Case | None]) -> None:
        """Fix the cases' rows. Raises a UserError for a setting that a model cannot honour."""
        for case in filter(None, cases):
            if _pair(case) not in self._assignments:
                self._assignments[_pair(case)] = self._assign(case.tier, case.player)

    def jobs(self, cases: Sequence[Case | None], finished: Finished) -> list[Job]:
        """Make a job of each case, and check its prompt. None stands for an ordinary test."""
        jobs = [self._job(index, case, finished) for index, case in enumerate(cases)]
        to_play = {
            _pair(case): case for job, case in zip(jobs, cases, strict=True) if job.lane and case
        }
        for case in to_play.values():
            assert isinstance(case.player, Contestant)
            check_prompt(case.tier, case.player.condition)
        return sorted(jobs, key=lambda job: job.assignment.known_result is None)

    def is_settled(self, cases: Sequence[Case], finished: Finished) -> bool:
        """Tell whether every case's result is known without playing it."""
        return all(self._job(0, case, finished).assignment.known_result for case in cases)

    def places(self, cases: Sequence[Case | None]) -> list[Place | None]:
        """Give each case's place. Its row's key is empty if its model cannot be played."""
        places = {pair: (one.row_key, pair[0].name) for pair, one in self._assignments.items()}
        return [places[_pair(case)] if case else None for case in cases]

    def planned(self, cases: Sequence[Case]) -> list[identity.Fields]:
        """Count the cases selected for each row and tier. Two suites may select the same."""
        placed = zip(self.places(cases), cases, strict=True)
        distinct = dict.fromkeys((place, case.position, case.repeat) for place, case in placed)
        counts = Counter(place for place, _, _ in distinct if place)
        return [{"row": row, "tier": tier, "cases": n} for (row, tier), n in counts.items() if row]

    def _job(self, index: int, case: Case | None, finished: Finished) -> Job:
        if case is None:
            return Job(index, Assignment())
        assignment = self._assignments[_pair(case)]
        if settled := (
            assignment if assignment.known_result else self._found.missing_data(case.tier)
        ):
            return Job(index, settled)
        # A level is loaded only if it may be recorded: by its name, or anywhere in a user's file.
        done = finished.get((assignment.row_key, case.tier.name, case.repeat), ())
        if case.level_name in done or (done and case.tier.from_file):
            if self._found.level_key(case.tier, case.position) in done:
                return Job(index, _RECORDED)
            if case.level_name in done:
                self.changed_levels.add(case.level_name)
        if isinstance(case.player, Anchor):
            return Job(index, assignment)
        return Job(index, assignment, self._lane(case.player.model, assignment.settings.context))

    def _lane(self, configured: ModelConfig, context: int | None) -> Lane:
        if (configured.name, context) not in self.lanes:
            access = self.access[configured.name]
            lane = new_lane(
                configured, smallest_that_fit(access, context), access.facts.concurrency
            )
            self.lanes[configured.name, context] = replace(lane, facts_at=access.facts_at)
        return self.lanes[configured.name, context]

    def _assign(self, tier: Tier, player: Player) -> Assignment:
        anchors = {
            anchor.name: self._add_row(identity.anchor_row(tier, anchor))
            for anchor in tier.game.anchors()
        }
        if isinstance(player, Anchor):
            assignment = Assignment(row_key=anchors[player.name])
        else:
            assignment = self._assign_model(tier, player)
        if assignment.known_result is None:
            self.selection.add((assignment.row_key, tier.name))
        return replace(assignment, anchor_rows=tuple(anchors.values()))

    def _add_row(self, row: identity.Fields) -> str:
        row = self.stored_row(row)
        self.rows[row["key"]] = row
        return str(row["key"])

    def _assign_model(self, tier: Tier, contestant: Contestant) -> Assignment:
        configured = contestant.model
        if configured.name not in self._refused:
            try:
                return self._assign_row(tier, contestant)
            except CallFailed as failure:
                self._refuse(configured, "skipped", failure)
            except UserError:
                raise
            except Exception as bug:
                self._refuse(
                    configured, "failed", f"a bug in provider {configured.provider.name}: {bug!r}"
                )
        return Assignment(known_result=self._refused[configured.name])

    def _assign_row(self, tier: Tier, contestant: Contestant) -> Assignment:
        configured = contestant.model
        self._require_payable(configured)
        _check_batching(configured)
        if configured.name not in self.access:
            self.access[configured.name] = self._check_access(configured)
        facts = self.access[configured.name].facts
        if why := _cannot_play(contestant, facts):
            name = f"{configured.name}/{contestant.condition.name}"
            return Assignment(
                known_result=Result("skipped", self.redactor.message(f"{name}: {why}"))
            )
        settings, notes = self._settings(contestant, facts)
        if configured.kind == "paid" and settings.max_tokens is None:
            raise CallFailed("with no output cap its cost has no bound; set output_limit")
        row = identity.model_row(tier, contestant, facts, settings, notes, self.redactor)
        key = self._add_row(row)
        remedy = self._larger_cap(tier, contestant, settings)
        so_far = self.so_far.setdefault(key, RowSoFar(if_cut_off=remedy))
        return Assignment(row_key=key, so_far=so_far, settings=settings, facts=facts)

    def _larger_cap(self, tier: Tier, contestant: Contestant, settings: Settings) -> str:
        """Say how to give the model more tokens, unless the user chose how many it has."""
        name, cap = contestant.condition.name, settings.max_tokens
        is_written = "max_tokens" in self.config.conditions.written(name)
        if contestant.is_chosen or is_written or cap in (None, contestant.model.keys.output_limit):
            return ""
        native = self.config.condition(tier.game.name, "native")
        room = (native and native.settings.max_tokens) or 0
        better = "a condition with a higher max_tokens"
        if cap and room > cap:
            better = f"the condition native, which allows {room:,}"
        return (
            f"the cap of {cap:,} tokens. Give the model {better}; or, to play on under this cap, "
            f"name the condition {name} yourself"
        )

    def _require_payable(self, configured: ModelConfig) -> None:
        if configured.kind == "paid" and self.max_cost is None and self.config.budget is None:
            remedy = "allow that with --bench-max-cost USD, or a `budget`"
            if (
                configured.keys.local is None
                and configured.price is None
                and configured.model.base_url
            ):
                remedy += "; or say local = true if its server is free"
            raise CallFailed(f"it costs money; {remedy}")
        if configured.kind == "paid" and not has_price(configured):
            raise CallFailed(NO_PRICE)

    def _check_access(self, configured: ModelConfig) -> Access:
        known = self._found.access
        if configured.name not in known:
            try:
                known[configured.name] = check_access(
                    configured, self.config, self.started, self.gpus
                )
            except CallFailed as failure:
                known[configured.name] = failure
        access = known[configured.name]
        if isinstance(access, CallFailed):
            raise access
        return access

    def _settings(self, contestant: Contestant, facts: ModelFacts) -> tuple[Settings, list[str]]:
        return resolve_settings(contestant, facts, self.config)

    def _refuse(self, configured: ModelConfig, status: Status, why: object) -> None:
        self._refused[configured.name] = Result(
            status, self.redactor.message(f"{configured.name}: {why}")
        )


def _cannot_play(contestant: Contestant, facts: ModelFacts) -> str | None:
    """Say why the model cannot take this condition's messages. Its other conditions are played."""
    provider, extras = contestant.model.provider, contestant.condition.prompt.extras
    needs = [
        ("history", "a conversation", extras.converses or extras.examples),
        ("images", "images", extras.image),
    ]
    for feature, what, is_needed in needs:
        if is_needed and feature not in provider.request_features:
            return (
                f"the provider {provider.name} cannot send {what} (its request_features lack "
                f'"{feature}"); use another provider, or leave this condition out'
            )
    if extras.image and facts.vision is False:
        return "the model cannot see images; leave this condition out"
    return None


def _check_batching(configured: ModelConfig) -> None:
    if configured.keys.batch and isinstance(configured.provider, SubmitsBatches):
        problem = configured.provider.batch_problem(configured.model)
        if problem:
            raise configured.place.at("batch").error(problem)


def _pair(case: Case) -> tuple[Tier, int]:
    return case.tier, id(case.player)


def _level_key(tier: Tier, position: int) -> str | None:
    try:
        return identity.level_key(tier, tier.level(position))
    except Exception:
        return None  # its case will report it


def _missing_data(tier: Tier) -> Assignment | None:
    """Skip a tier that has no data. This also makes a download happen once, not in each worker."""
    try:
        tier.level(0)
    except LevelsUnavailable as problem:
        return Assignment(known_result=Result("skipped", str(problem)))
    except Exception:
        return None  # its case will report it
    return None


def new_lane(
    configured: ModelConfig, endpoints: Sequence[Endpoint], suggested: int | None = None
) -> Lane:
    """Make the model's lane. `suggested` is the concurrency that suits its server."""
    limit = configured.keys.concurrency or (
        None if endpoints else suggested or _DEFAULTS[configured.kind]
    )
    if configured.keys.batch:
        return Lane(configured.name, concurrency=MOST_LINES, alone=False, pinned=True)
    # A mock with no limit is all computation, which a thread for each call would only slow down.
    is_computation = not (limit or endpoints)
    # In a bunch, the wait for the calls ahead would count against it.
    has_own_timeout = "timeout" in configured.keys.model_fields_set
    return Lane(
        configured.name,
        endpoints,
        limit,
        alone=is_computation or not _calls_overlap(configured),
        resident=not isinstance(configured.provider, UsesEndpoints | RunsInProcess),
        pinned=isinstance(configured.provider, RunsInProcess),
        may_bunch=is_computation and not has_price(configured) and not has_own_timeout,
    )


def _calls_overlap(configured: ModelConfig) -> bool:
    return configured.provider.thread_safe or inspect.iscoroutinefunction(configured.provider.call)


def useful_workers(config: Config, gpus: int) -> int:
    """Count the workers for `-n auto`: one a GPU's server, and what the other models can use."""
    lanes = []
    for configured in config.models.values():
        with suppress(CallFailed):
            lanes.append(new_lane(configured, candidate_endpoints(configured, config)))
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
        configured = config.models[lane.model]
        if not configured.keys.batch:
            yield from _model_advice(configured, lane, access[lane.model].facts, workers)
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


def _model_advice(
    configured: ModelConfig, lane: Lane, facts: ModelFacts, workers: int
) -> Iterator[str]:
    asked, slots = configured.keys.concurrency, capacity(lane.endpoints)
    usable = min(asked or slots, slots or math.inf)
    if asked and slots and slots < asked:
        needed = math.ceil(asked / len(side_by_side(lane.endpoints)))
        yield (
            f"{configured.name}: concurrency is {asked}, but its endpoints have "
            f"{counted(slots, 'slot')}. To use it all, {_slots_remedy(facts, needed)}, "
            f"and give it slots = {needed} under [endpoints]"
        )
    if usable > workers and not _calls_overlap(configured):
        yield (
            f"{configured.name}: provider {configured.provider.name} is not thread-safe, so "
            f"each worker makes one call at a time. For a concurrency of {usable}, give -n {usable}"
        )
    each = max((endpoint.slots for endpoint in lane.endpoints), default=usable)
    if facts.slots and facts.slots < each:
        yield (
            f"{configured.name}: its server works on {counted(facts.slots, 'call')} at once, so "
            f"the rest of {each} will queue there and look slow. Lower `concurrency` or `slots`, "
            f"or {_slots_remedy(facts, int(each))}"
        )


def _slots_remedy(facts: ModelFacts, slots: int) -> str:
    remedy = facts.slots_remedy or "let the server take {slots} calls at once"
    return remedy.replace("{slots}", str(slots))
