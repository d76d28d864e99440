"""Goes through the cases that a run would play, and adds them up by model and condition."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from puzzlebench.api import CallFailed, Endpoint, ModelFacts, Settings, StartsServers, UserError
from puzzlebench.engine.dispatch import Job, Lane
from puzzlebench.engine.plan import Access, Plan, candidate_endpoints, check_access
from puzzlebench.estimate.forecast import Forecaster, Work, wall_time
from puzzlebench.estimate.past_runs import PastRuns, Sample, open_or_empty
from puzzlebench.estimate.remainder import UNKNOWN, Amounts, Remainder, Span, remainder
from puzzlebench.play.loop import Opening, Play
from puzzlebench.store.database import Database, database_location
from puzzlebench.store.rows import finished_levels, hidden_notice, stored_row
from puzzlebench.store.spending import budget_notices
from puzzlebench.study.cases import Case, Contestant
from puzzlebench.study.config import Config
from puzzlebench.study.identity import ROW_IDENTITY, Fields, case_key, level_key
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import has_price, is_capped, most_cost, most_output
from puzzlebench.study.suites import Tier

_MANY_LEVELS = 500
_FROM_THE_SERVER = ("weights", "settings")


@dataclass
class Line:
    """The estimate for one model under one condition."""

    configured: ModelConfig
    condition: str
    selected: int = 0
    left: int = 0
    half_played: int = 0
    in_batch: int = 0  # calls that are submitted, and so are not counted
    likely: Amounts = field(default_factory=Amounts)
    worst: Amounts = field(default_factory=Amounts)  # its `seconds` are not estimated
    wall_time: Span | None = None  # if it ran by itself; None for batches and untimed mocks
    smallest_cap: float | None = None  # None: it needs no cap, or no cap would start it
    episodes: int = 0  # the finished ones on which `likely` rests
    guessed: list[Tier] = field(default_factory=list)  # tiers on which it has finished none

    @property
    def is_capped(self) -> bool:
        """Whether its calls count against the spending cap."""
        return self.configured.kind == "paid" or is_capped(self.configured)


@dataclass(frozen=True)
class Estimate:
    lines: Sequence[Line]
    wall_time: Span  # of all the lines that have one, played together
    unreached: dict[str, str]  # by model: why its server could not be asked about it
    unplayable: Counter[str]  # the number of cases that are left out, by reason
    unbounded_games: list[str]  # those that do not tell their most turns
    notices: list[str]


@dataclass
class _Group:
    """The cases left of one row on one tier."""

    row_key: str
    settings: Settings
    lane: Lane
    cases: list[Remainder] = field(default_factory=list)


def estimate(
    config: Config,
    cases: Sequence[Case],
    db: str | None,
    *,
    workers: int = 1,
    gpus: Sequence[int] = (),
    say: Callable[[str], None] = lambda _: None,
) -> Estimate:
    """Estimate a run of these cases. A mistake that would stop the run raises its UserError."""
    cases = [case for case in cases if isinstance(case.player, Contestant)]
    with open_or_empty(db) as database:
        return _Gatherer(config, database, db, gpus, workers).estimate(cases, say)


class _Gatherer:
    def __init__(
        self, config: Config, database: Database, db: str | None, gpus: Sequence[int], workers: int
    ) -> None:
        self._database, self._workers = database, workers
        self._past = PastRuns(database)
        self._plan = DryPlan(
            config,
            config.redactor(database_location(db)),
            None,
            partial(stored_row, database),
            [Endpoint(name=f"gpu{gpu}", url="", gpus=(gpu,)) for gpu in gpus],
            gpus=gpus,
            known_rows=self._past.rows(),
        )
        self._lines: dict[tuple[str, str], Line] = {}
        self._groups: dict[tuple[str, str], dict[Tier, _Group]] = {}
        self._unplayable: Counter[str] = Counter()

    def estimate(self, cases: Sequence[Case], say: Callable[[str], None]) -> Estimate:
        self._plan.prepare(cases)
        jobs = self._plan.jobs(cases, finished_levels(self._database, list(self._plan.rows)))
        levels: dict[tuple[Tier, int], list[tuple[Case, Job]]] = {}
        for job in sorted(jobs, key=lambda job: job.index):
            case, known = cases[job.index], job.assignment.known_result
            if known and known.status != "recorded":
                self._unplayable[known.message] += 1
                continue
            self._line(case).selected += 1
            if job.lane:
                levels.setdefault((case.tier, case.position), []).append((case, job))
        if len(levels) > _MANY_LEVELS:
            say(f"starting {len(levels):,} levels, to learn their prompts and budgets")

        left = [found for level in levels.values() for found in self._left_on_level(level)]
        self._take(sorted(left, key=lambda found: found[1].index))
        work = [one for key, line in self._lines.items() for one in self._add_up(line, key)]
        unbounded = (case.tier.game.name for case, _, rest in left if rest.turns is None)
        rows, stored = self._plan.rows, self._plan.known_rows
        hidden = [hidden_notice(row) for row in stored if row["hidden"] and row["key"] in rows]
        return Estimate(
            list(self._lines.values()),
            wall_time(work, self._workers),
            self._plan.unreached,
            self._unplayable,
            list(dict.fromkeys(unbounded)),
            [*hidden, *budget_notices(self._database, self._plan.config.budget, rows.values())],
        )

    def _line(self, case: Case) -> Line:
        assert isinstance(case.player, Contestant)
        key = case.model_and_condition
        if key not in self._lines:
            self._lines[key] = Line(case.player.model, case.player.condition.name)
        return self._lines[key]

    def _left_on_level(
        self, cases: Sequence[tuple[Case, Job]]
    ) -> Iterator[tuple[Case, Job, Remainder]]:
        """Yield what is left of each case. The level is started once, as that may run a solver."""
        tier, position = cases[0][0].tier, cases[0][0].position
        try:
            level = tier.level(position)
            opening = Opening.of(tier.game, tier.name, level, tier.options)
        except Exception as problem:
            why = problem if isinstance(problem, UserError) else f"{tier.game.name}: {problem!r}"
            self._unplayable[self._plan.redactor.message(why)] += len(cases)
            for case, _ in cases:
                self._line(case).selected -= 1
            return

        @cache
        def left(player: Contestant, thinking: bool, key: str | None) -> Remainder | None:
            prompt = player.condition.prompt
            play = Play(opening, prompt, seed=key or "", thinking=thinking)
            return remainder(play, player.model, prompt, self._past.calls(key) if key else None)

        of_level = level_key(tier, level)
        for case, job in cases:
            key = case_key(job.assignment.row_key, of_level, case.repeat)
            thinking = job.assignment.settings.thinking is not False
            if rest := left(case.player, thinking, key if self._past.is_begun(key) else None):
                yield case, job, rest

    def _take(self, left: Sequence[tuple[Case, Job, Remainder]]) -> None:
        """Count the cases in the order in which a run would begin them."""
        rows: set[str] = set()
        begun: Counter[str] = Counter()
        for case, job, rest in left:
            line, assignment, lane = self._line(case), job.assignment, job.lane
            assert lane is not None
            group = _Group(assignment.row_key, assignment.settings, lane)
            groups = self._groups.setdefault(case.model_and_condition, {})
            groups.setdefault(case.tier, group).cases.append(rest)
            line.left += 1
            line.half_played += rest.paid > 0
            line.in_batch += rest.is_in_batch
            # A run gives a row up at the first call that does not fit under the cap, so only
            # the cases that it begins before then have a chance.
            begun[lane.model] += 1
            at_first = 1 if lane.alone or self._workers > 1 else lane.concurrency or 1
            has_chance = assignment.row_key not in rows or begun[lane.model] <= at_first
            if has_chance and line.is_capped and not rest.is_in_batch:
                rows.add(assignment.row_key)
                cost = _most_cost(line.configured, assignment.settings, rest.prompt)
                if cost < (math.inf if line.smallest_cap is None else line.smallest_cap):
                    line.smallest_cap = cost

    def _add_up(self, line: Line, key: tuple[str, str]) -> list[Work]:
        """Fill in the line's amounts, and give the work whose time is known."""
        configured, work = line.configured, []
        used: set[Sample] = set()
        for tier, group in self._groups.get(key, {}).items():
            samples = self._past.samples(group.row_key)
            own = [sample for sample in samples if sample.tier == tier.name]
            speed = self._past.tokens_a_second(configured.name)
            forecaster = Forecaster(configured, group.settings, own, samples, speed)
            worst = _worst_case(configured, group)
            likely = _within(forecaster.likely(group.cases), worst)
            if not has_price(configured):
                likely, worst = replace(likely, dollars=UNKNOWN), replace(worst, dollars=UNKNOWN)
            line.likely, line.worst = line.likely + likely, line.worst + worst
            used.update(forecaster.samples)
            line.guessed += [] if own else [tier]
            if not configured.keys.batch and (samples or configured.kind != "mock"):
                work.append(Work(group.lane, len(group.cases), likely.seconds))
        line.episodes = len(used)
        line.wall_time = wall_time(work, self._workers) if work else None
        return work


def _output(configured: ModelConfig, settings: Settings) -> float:
    return most_output(configured, settings) if settings.max_tokens else math.inf


def _most_cost(configured: ModelConfig, settings: Settings, prompt: int) -> float:
    return most_cost(
        configured, prompt, most_output(configured, settings), batch=configured.keys.batch
    )


def _worst_case(configured: ModelConfig, group: _Group) -> Amounts:
    cost = cache(partial(_most_cost, configured, group.settings))
    output = _output(configured, group.settings)
    worst = cache(lambda case: case.worst_case(output, cost))
    return sum(map(worst, group.cases), Amounts())


def _within(likely: Amounts, worst: Amounts) -> Amounts:
    return replace(
        likely,
        calls=likely.calls.at_most(worst.calls.high),
        tokens=likely.tokens.at_most(worst.tokens.high),
        dollars=likely.dollars.at_most(worst.dollars.high),
    )


@dataclass
class DryPlan(Plan):
    """A plan that needs no cap, price, API key or server. `started` are those a run would start."""

    known_rows: Sequence[Fields] = ()  # the database's, newest first
    unreached: dict[str, str] = field(default_factory=dict)  # by model: why

    def _require_payable(self, configured: ModelConfig) -> None:
        pass

    def _check_access(self, configured: ModelConfig) -> Access:
        started = self.started if isinstance(configured.provider, StartsServers) else ()
        endpoints: Sequence[Endpoint] = candidate_endpoints(configured, self.config, started)
        if started and not configured.model.base_url:
            self.unreached[configured.name] = (
                "an estimate does not start the servers of --bench-gpus"
            )
        else:
            try:
                return check_access(configured, self.config, gpus=self.gpus)
            except CallFailed as failure:
                self.unreached[configured.name] = self.redactor.message(failure)
        return Access(ModelFacts(details=defaultdict(lambda: None)), endpoints)

    def _settings(self, contestant: Contestant, facts: ModelFacts) -> tuple[Settings, list[str]]:
        if contestant.model.name not in self.unreached:
            return super()._settings(contestant, facts)
        asked = contestant.condition.settings
        with suppress(Exception):  # the provider may need what only its server can tell
            settings, notes = super()._settings(contestant, facts)
            return replace(settings, thinking=asked.thinking or settings.thinking), notes
        caps = filter(None, (asked.max_tokens, contestant.model.keys.output_limit))
        return replace(asked, max_tokens=min(caps, default=None)), []

    def _add_row(self, row: Fields) -> str:
        if row["model"] in self.unreached and row["prompt"]:
            row = next((old for old in self.known_rows if self._may_be(row, old)), row)
        return super()._add_row(row)

    def _may_be(self, row: Fields, stored: Fields) -> bool:
        """Tell whether a stored row is this one, as far as can be told without the server."""
        fixed = self.config.conditions.written(row["condition"])
        fixed["max_tokens"] = row["settings"].get("max_tokens")
        return all(stored["settings"].get(name) == value for name, value in fixed.items()) and all(
            row[name] == stored[name] for name in ROW_IDENTITY if name not in _FROM_THE_SERVER
        )
