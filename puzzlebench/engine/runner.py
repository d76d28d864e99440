"""One case, from its level to its stored result."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from puzzlebench.api import (
    Anchor,
    CallFailed,
    Level,
    LevelsUnavailable,
    ModelUnavailable,
    Outage,
    Request,
    Turn,
    Unloads,
    Unreachable,
)
from puzzlebench.engine.anchors import anchor_outcomes
from puzzlebench.engine.asking import Asker
from puzzlebench.engine.assignment import Assignment, Result
from puzzlebench.engine.caller import Caller
from puzzlebench.engine.stopping import Stop, Stopped
from puzzlebench.play.loop import finished_episode, play_turns
from puzzlebench.play.scoring import Scoring
from puzzlebench.store.claims import CaseRecords, Held, claim
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.journal import ClaimLost, Journal
from puzzlebench.store.spending import Budget, CapReached
from puzzlebench.store.workers import Worker
from puzzlebench.study import identity
from puzzlebench.study.cases import Case, Contestant
from puzzlebench.study.config import Config
from puzzlebench.study.pricing import has_price
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.suites import Tier


@dataclass(frozen=True)
class CaseRunner:
    config: Config
    worker: Worker
    stop: Stop
    redactor: Redactor
    max_cost: float | None

    def run(self, case: Case, assignment: Assignment) -> Result:
        """Anything raised is a bug in a plugin or the harness, or a level that cannot be played."""
        try:
            self.stop.check()
            return self._run(case, assignment)
        except (LevelsUnavailable, Held, ClaimLost) as problem:
            return Result("skipped", self.redactor.message(problem))
        except CallFailed as failure:
            return self._after_failure(case, assignment, failure)
        except CapReached as problem:
            return Result("aborted", str(problem))
        except (Stopped, StoreFailed) as problem:
            return Result("aborted", self.redactor.message(problem), stops="run")
        finally:
            self.worker.activity = {}

    def _run(self, case: Case, assignment: Assignment) -> Result:
        tier = case.tier
        level = tier.level(case.position)
        records = CaseRecords(self.worker, _level_record(case, level), case.repeat)
        scoring = Scoring(tier.game, self.config.registry.scorers_for(tier.game.name))
        # Whatever the case, and first, so that no recorded episode ever lacks its anchors.
        anchors = anchor_outcomes(tier, level, records, scoring)
        if isinstance(case.player, Anchor):
            if assignment.row_key not in anchors:
                return Result("skipped", f"{case.player.name} has no answer for this level")
            return _result(tier, anchors[assignment.row_key])

        journal = claim(records, assignment.row_key)
        if journal is None:
            return Result("recorded")
        asker = self._asker(case, case.player, assignment, journal)
        turns: list[Turn[Any]] = []
        try:
            self._make_room(assignment)
            case.player.model.provider.prepare(asker.request.model)
            start = tier.game.start(level, tier.options)
            turns.extend(
                play_turns(
                    tier.game,
                    start,
                    asker,
                    journal.key,
                    thinking=bool(assignment.settings.thinking),
                )
            )
            episode = finished_episode(tier.game, tier.name, tier.options, level, start, turns)
            metrics = scoring.metrics(episode, cost=journal.cost(), anchor=False)
            journal.finish(episode.outcome, metrics, scoring.turns(turns))
        except Exception as problem:
            # The first problem is the one to report, and the calls are safe whatever happens here.
            with suppress(Exception):
                journal.abort(self.redactor.message(problem), _whatever_scores(scoring, turns))
            raise
        calls = [call for turn in turns for call in turn.calls]
        return replace(
            _result(tier, episode.outcome),
            seconds=sum(call.seconds for call in calls),
            load_seconds=sum(call.reply.load_seconds for call in calls),
        )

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
                facts=assignment.facts,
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
        endpoint_down = assignment.endpoint is not None and isinstance(failure, Unreachable)
        if assignment.can_move and isinstance(failure, Outage | ModelUnavailable):
            return Result("moved", message, stops="endpoint" if endpoint_down else None)
        # A cloud that is out of reach may be back for the next case; a local server will not be.
        local = isinstance(case.player, Contestant) and case.player.model.kind == "local"
        server_down = local and not endpoint_down and isinstance(failure, Unreachable)
        if server_down or isinstance(failure, ModelUnavailable):
            return Result("aborted", message, stops="model")
        return Result("aborted", message, stops="endpoint" if endpoint_down else None)


def _level_record(case: Case, level: Level) -> dict[str, Any]:
    return {
        "key": identity.level_key(case.tier, level),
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
