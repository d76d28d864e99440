"""Plans a run before any call: checks each model, fixes its rows, and finds what is recorded."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from puzzlebench.api import (
    Anchor,
    CallFailed,
    Endpoint,
    LevelsUnavailable,
    ModelFacts,
    Settings,
    SubmitsBatches,
    UserError,
)
from puzzlebench.engine.access import Access, check_access, smallest_that_fit
from puzzlebench.engine.assignment import Assignment, Result, Status
from puzzlebench.engine.concurrency import new_lane
from puzzlebench.engine.lanes import Job, Lane
from puzzlebench.store.rows import Finished
from puzzlebench.study import identity
from puzzlebench.study.cases import Case, Contestant, Player, resolve_settings
from puzzlebench.study.conditions import check_prompt
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import NO_PRICE, has_price
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.suites import Tier

_RECORDED = Assignment(verdict=Result("recorded"))


@dataclass
class Plan:
    config: Config
    redactor: Redactor
    max_cost: float | None
    stored_row: Callable[[identity.Fields], identity.Fields]  # see store.catalog.stored_row
    started: Sequence[Endpoint] = ()  # by --bench-gpus

    access: dict[str, Access] = field(default_factory=dict)  # by model
    rows: dict[str, identity.Fields] = field(default_factory=dict)
    selection: set[tuple[str, str]] = field(default_factory=set)  # row key and tier
    lanes: dict[tuple[str, int | None], Lane] = field(default_factory=dict)
    changed_levels: set[str] = field(default_factory=set)  # recorded, but with other content
    _refused: dict[str, Result] = field(default_factory=dict)  # by model
    _assignments: dict[tuple[Tier, int], Assignment] = field(default_factory=dict)

    def prepare(self, cases: Sequence[Case | None]) -> None:
        """Raises a UserError for a setting that the user wrote and a model cannot honour."""
        for case in filter(None, cases):
            if _pair(case) not in self._assignments:
                self._assignments[_pair(case)] = self._assign(case.tier, case.player)

    def jobs(self, cases: Sequence[Case | None], finished: Finished) -> list[Job]:
        """One for each case, where None stands for an ordinary test. Also checks the prompts."""
        level_key, missing_data = cache(_level_key), cache(_missing_data)
        jobs = [
            self._job(index, case, finished, level_key, missing_data)
            for index, case in enumerate(cases)
        ]
        to_play = {
            _pair(case): case for job, case in zip(jobs, cases, strict=True) if job.lane and case
        }
        for case in to_play.values():
            assert isinstance(case.player, Contestant)
            check_prompt(case.tier, case.player.condition)
        return sorted(jobs, key=lambda job: job.assignment.verdict is None)

    def row_key(self, case: Case) -> str:
        """Empty if the case's model cannot be played."""
        return self._assignments[_pair(case)].row_key

    def planned(self, cases: Sequence[Case]) -> list[identity.Fields]:
        """How many cases were selected for each row and tier. Two suites may select the same."""
        distinct = dict.fromkeys(
            (self.row_key(case), case.tier.name, case.position, case.repeat) for case in cases
        )
        counts = Counter((row, tier) for row, tier, *_ in distinct)
        return [{"row": row, "tier": tier, "cases": n} for (row, tier), n in counts.items() if row]

    def _job(
        self,
        index: int,
        case: Case | None,
        finished: Finished,
        level_key: Callable[[Tier, int], str | None],
        missing_data: Callable[[Tier], Assignment | None],
    ) -> Job:
        if case is None:
            return Job(index, Assignment())
        assignment = self._assignments[_pair(case)]
        if settled := (assignment if assignment.verdict else missing_data(case.tier)):
            return Job(index, settled)
        # A level is loaded only if it may be recorded: by its name, or anywhere in a user's file.
        done = finished.get((assignment.row_key, case.tier.name, case.repeat), ())
        if case.level_name in done or (done and case.tier.from_file):
            if level_key(case.tier, case.position) in done:
                return Job(index, _RECORDED)
            if case.level_name in done:
                self.changed_levels.add(case.level_name)
        if isinstance(case.player, Anchor):
            return Job(index, assignment)
        return Job(index, assignment, self._lane(case.player.model, assignment.settings.context))

    def _lane(self, entry: ModelConfig, context: int | None) -> Lane:
        if (entry.name, context) not in self.lanes:
            access = self.access[entry.name]
            lane = new_lane(entry, smallest_that_fit(access, context))
            self.lanes[entry.name, context] = replace(lane, facts_at=access.facts_at)
        return self.lanes[entry.name, context]

    def _assign(self, tier: Tier, player: Player) -> Assignment:
        anchors = {
            anchor.name: self._add_row(identity.anchor_row(tier, anchor))
            for anchor in tier.game.anchors()
        }
        if isinstance(player, Anchor):
            assignment = Assignment(row_key=anchors[player.name])
        else:
            assignment = self._assign_model(tier, player)
        if assignment.verdict is None:
            self.selection.add((assignment.row_key, tier.name))
        return replace(assignment, anchor_rows=tuple(anchors.values()))

    def _add_row(self, row: identity.Fields) -> str:
        row = self.stored_row(row)
        self.rows[row["key"]] = row
        return str(row["key"])

    def _assign_model(self, tier: Tier, contestant: Contestant) -> Assignment:
        entry = contestant.model
        if entry.name not in self._refused:
            try:
                return self._assign_row(tier, contestant)
            except CallFailed as failure:
                self._refuse(entry, "skipped", failure)
            except UserError:
                raise
            except Exception as bug:
                self._refuse(entry, "failed", f"a bug in provider {entry.provider.name}: {bug!r}")
        return Assignment(verdict=self._refused[entry.name])

    def _assign_row(self, tier: Tier, contestant: Contestant) -> Assignment:
        entry = contestant.model
        self._require_payable(entry)
        _check_batching(entry)
        if entry.name not in self.access:
            self.access[entry.name] = self._check_access(entry)
        facts = self.access[entry.name].facts
        if why := _cannot_play(contestant, facts):
            name = f"{entry.name}/{contestant.condition.name}"
            return Assignment(verdict=Result("skipped", self.redactor.message(f"{name}: {why}")))
        settings, notes = self._settings(contestant, facts)
        if entry.kind == "paid" and settings.max_tokens is None:
            raise CallFailed("with no output cap its cost has no bound; set output_limit")
        row = identity.model_row(tier, contestant, facts, settings, notes, self.redactor)
        return Assignment(row_key=self._add_row(row), settings=settings, facts=facts)

    def _require_payable(self, entry: ModelConfig) -> None:
        if entry.kind == "paid" and self.max_cost is None:
            raise CallFailed("it costs money; allow that with --bench-max-cost USD")
        if entry.kind == "paid" and not has_price(entry):
            raise CallFailed(NO_PRICE)

    def _check_access(self, entry: ModelConfig) -> Access:
        return check_access(entry, self.config, self.started)

    def _settings(self, contestant: Contestant, facts: ModelFacts) -> tuple[Settings, list[str]]:
        return resolve_settings(contestant, facts, self.config)

    def _refuse(self, entry: ModelConfig, status: Status, why: object) -> None:
        self._refused[entry.name] = Result(status, self.redactor.message(f"{entry.name}: {why}"))


def _cannot_play(contestant: Contestant, facts: ModelFacts) -> str | None:
    """Why the model cannot take this condition's messages. Its other conditions are played."""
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


def _check_batching(entry: ModelConfig) -> None:
    if entry.keys.batch and isinstance(entry.provider, SubmitsBatches):
        problem = entry.provider.batch_problem(entry.model)
        if problem:
            raise entry.place.at("batch").error(problem)


def _pair(case: Case) -> tuple[Tier, int]:
    return case.tier, id(case.player)


def _level_key(tier: Tier, position: int) -> str | None:
    try:
        return identity.level_key(tier, tier.level(position))
    except Exception:
        return None  # its case will report it


def _missing_data(tier: Tier) -> Assignment | None:
    """Loading one level here also makes any download happen once, not in every worker."""
    try:
        tier.level(0)
    except LevelsUnavailable as problem:
        return Assignment(verdict=Result("skipped", str(problem)))
    except Exception:
        return None  # its case will report it
    return None
