"""One case, from its level to its stored result."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from puzzlebench import keys
from puzzlebench.api import (
    Anchor,
    CallFailed,
    Level,
    LevelsUnavailable,
    ModelFacts,
    Outage,
    Request,
    Turn,
    Unavailable,
    Unloads,
    Unreachable,
)
from puzzlebench.cases import Case, Contestant
from puzzlebench.config import Config
from puzzlebench.play.anchors import finished_episode, play_anchor
from puzzlebench.play.asking import Asker
from puzzlebench.play.assignment import Assignment, Result
from puzzlebench.play.caller import Caller
from puzzlebench.play.loop import play_turns
from puzzlebench.play.pricing import has_price
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.stopping import Stop, Stopped
from puzzlebench.redaction import Redactor
from puzzlebench.store.claims import CaseRecords, Held, claim, record_anchors, recorded
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.journal import ClaimLost, Journal
from puzzlebench.store.spending import Budget, CapReached
from puzzlebench.store.workers import Worker
from puzzlebench.suites import Tier


@dataclass(frozen=True)
class CaseRunner:
    config: Config
    worker: Worker
    stop: Stop
    redactor: Redactor
    max_cost: float | None

    def run(self, case: Case, assignment: Assignment) -> Result:
        """Anything raised is a bug in a plugin or the harness, or a level that cannot be played."""
        if assignment.verdict is not None:
            return assignment.verdict
        try:
            self.stop.check()
            return self._run(case, assignment)
        except (LevelsUnavailable, Held, ClaimLost) as problem:
            return Result("skipped", self.redactor.message(problem))
        except CallFailed as failure:
            return self._after_failure(case, assignment, failure)
        except (CapReached, Stopped) as problem:
            return Result("aborted", str(problem))
        except StoreFailed as problem:
            return Result("aborted", self.redactor.message(problem), stops="run")
        finally:
            self.worker.activity = {}

    def _run(self, case: Case, assignment: Assignment) -> Result:
        tier = case.tier
        level = tier.level(case.position)
        records = CaseRecords(self.worker, _level_record(case, level), case.repeat)
        scoring = Scoring(tier.game, self.config.registry.scorers_for(tier.game.name))
        if isinstance(case.player, Anchor):
            return self._play_anchor_case(case, case.player, level, records, scoring)

        # Anchors first, so that no recorded episode ever lacks them.
        self._play_anchors(tier, level, records, scoring, _anchor_rows(tier))
        journal = claim(records, assignment.row_key)
        if journal is None:
            return Result("recorded")
        asker = self._asker(case, case.player, assignment, journal)
        turns: list[Turn[Any]] = []
        try:
            self._make_room(assignment)
            start = tier.game.start(level, tier.options)
            turns.extend(play_turns(tier.game, start, asker, journal.key))
            episode = finished_episode(tier.game, tier.name, tier.options, level, start, turns)
            metrics = scoring.metrics(episode, cost=journal.cost(), anchor=False)
            journal.finish(episode.outcome, metrics, scoring.turns(turns))
        except Exception as problem:
            # The first problem is the one to report, and the calls are safe whatever happens here.
            with suppress(Exception):
                journal.abort(self.redactor.message(problem), _whatever_scores(scoring, turns))
            raise
        return _result(tier, episode.outcome)

    def _asker(
        self, case: Case, contestant: Contestant, assignment: Assignment, journal: Journal
    ) -> Asker:
        entry = contestant.model
        endpoint = assignment.endpoint.name if assignment.endpoint else None
        budget = None
        # A priced mock is capped too, so that a budget can be rehearsed.
        if self.max_cost is not None and entry.kind in ("paid", "mock") and has_price(entry):
            budget = Budget(self.worker, self.max_cost)
        return Asker(
            game=case.tier.game,
            prompt=contestant.condition.prompt,
            request=Request(
                model=entry.at(assignment.endpoint),
                facts=assignment.facts or ModelFacts(),
                messages=(),
                settings=assignment.settings,
                timeout=entry.keys.timeout,
            ),
            caller=Caller(
                entry=entry,
                journal=journal,
                budget=budget,
                stop=self.stop,
                redactor=self.redactor,
                endpoint=endpoint,
                can_move=assignment.can_move,
            ),
            worker=self.worker,
            activity={
                "model": "/".join(case.model_and_condition),
                "level": case.level_name,
                "endpoint": endpoint,
            },
        )

    def _make_room(self, assignment: Assignment) -> None:
        for name, endpoint in assignment.unload:
            entry = self.config.models[name]
            if isinstance(entry.provider, Unloads):
                with suppress(CallFailed):  # a server that is down holds nothing
                    entry.provider.unload(entry.at(endpoint))

    def _after_failure(self, case: Case, assignment: Assignment, failure: CallFailed) -> Result:
        where = f" on {assignment.endpoint.name}" if assignment.endpoint else ""
        message = self.redactor.message(f"{case.model_and_condition[0]}{where}: {failure}")
        if assignment.can_move and isinstance(failure, Outage | Unavailable):
            return Result("moved", message, stops="endpoint")
        if isinstance(failure, Unavailable):
            return Result("aborted", message, stops="model")
        if assignment.endpoint and isinstance(failure, Unreachable):
            return Result("aborted", message, stops="endpoint")
        return Result("aborted", message)

    def _play_anchor_case(
        self, case: Case, anchor: Anchor[Any], level: Level, records: CaseRecords, scoring: Scoring
    ) -> Result:
        rows = {key: one for key, one in _anchor_rows(case.tier).items() if one.name == anchor.name}
        for outcome in self._play_anchors(case.tier, level, records, scoring, rows):
            if outcome is None:
                return Result("skipped", f"the {anchor.name} anchor has no answer for this level")
            return _result(case.tier, outcome)
        return Result("recorded")

    def _play_anchors(
        self,
        tier: Tier,
        level: Level,
        records: CaseRecords,
        scoring: Scoring,
        rows: dict[str, Anchor[Any]],
    ) -> list[str | None]:
        """Play those not yet recorded on this level, and give their outcomes."""
        done = recorded(records, rows)
        episodes = {
            row: play_anchor(tier.game, tier.name, tier.options, level, anchor, records.key(row))
            for row, anchor in rows.items()
            if row not in done
        }
        results = {
            row: {
                "outcome": episode.outcome,
                "metrics": scoring.metrics(episode, cost=None, anchor=True),
                "turns": scoring.turns(episode.turns),
            }
            for row, episode in episodes.items()
            if episode is not None
        }
        record_anchors(records, results)
        return [episode.outcome if episode else None for episode in episodes.values()]


@lru_cache(maxsize=256)
def _anchor_rows(tier: Tier) -> dict[str, Anchor[Any]]:
    return {keys.anchor_row(tier, anchor)["key"]: anchor for anchor in tier.game.anchors()}


def _level_record(case: Case, level: Level) -> dict[str, Any]:
    return {
        "key": keys.level_key(case.tier, level),
        "game": case.tier.game.name,
        "tier": case.tier.name,
        "position": case.position,
        "name": case.level_name,
        "title": level.title.replace("\0", ""),
        "data": level.data,
    }


def _whatever_scores(scoring: Scoring, turns: list[Turn[Any]]) -> list[dict[str, Any]]:
    try:
        return scoring.turns(turns)
    except Exception:
        return Scoring(scoring.game, ()).turns(turns)


def _result(tier: Tier, outcome: str) -> Result:
    if tier.game.win is None:
        return Result("played", outcome)
    return Result("won" if outcome == tier.game.win else "lost", outcome)
