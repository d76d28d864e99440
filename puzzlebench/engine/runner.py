"""Plays one case, from loading its level to storing its result."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from puzzlebench.api import Anchor, CallFailed, Request, Turn, Unloads
from puzzlebench.engine.batches import Batcher
from puzzlebench.engine.call_records import Recorder
from puzzlebench.engine.caller import Caller
from puzzlebench.engine.dispatch import Assignment, Result
from puzzlebench.engine.progress import Activity
from puzzlebench.engine.services import Services
from puzzlebench.engine.stopping import on_main_thread
from puzzlebench.engine.tasks import Awaited
from puzzlebench.play.loop import Opening, Play, Question
from puzzlebench.play.replay import resumed
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import anchor_result
from puzzlebench.store.episodes import CaseRecords, ClaimLost, Journal, Unclaimed, as_call
from puzzlebench.study import identity
from puzzlebench.study.cases import Case, Contestant
from puzzlebench.study.config import Config
from puzzlebench.study.identity import stored_messages
from puzzlebench.study.pricing import has_price

Outcome = TypeVar("Outcome")

_CLAIM_RETRY_SECONDS = 0.5
_HELD = "held by another run or worker, which is playing it now"


@dataclass
class CaseRunner:
    services: Services
    config: Config
    case: Case
    assignment: Assignment
    batchers: dict[str, Batcher]  # by row; shared with the other cases
    starters: Executor  # threads that may start a level
    has_begun: bool = False  # whether the database holds anything of the model's episode

    async def run(self) -> Result:
        case, tier, assignment = self.case, self.case.tier, self.assignment
        self.services.stop.check()
        level = await self._with_solver(partial(tier.level, case.position))
        level_record = identity.level_record(tier, case.position, level)
        records = CaseRecords(self.services.worker, level_record, case.repeat)
        rows = {*assignment.anchor_rows, assignment.row_key}
        outcomes = await self.services.write(partial(records.outcomes, row_keys=rows))
        if outcome := outcomes.get(assignment.row_key):
            return self._result(outcome) if isinstance(case.player, Anchor) else Result("recorded")
        opening = await self._with_solver(
            partial(Opening.of, tier.game, tier.name, level, tier.options)
        )
        if isinstance(case.player, Contestant):
            self.has_begun = assignment.row_key in outcomes
            return await self._play_model(case.player, opening, records, outcomes)
        await self._play_anchors(opening, records, outcomes)
        if outcome := outcomes.get(assignment.row_key):
            return self._result(outcome)
        return Result("skipped", f"{case.player.name} has no answer for this level")

    @property
    def _scoring(self) -> Scoring:
        game = self.case.tier.game
        return Scoring(game, self.config.registry.scorers_for(game.name))

    async def _with_solver(self, work: Callable[[], Outcome]) -> Outcome:
        """Do what may run a solver, on another thread if that keeps other cases going."""
        if self.assignment.alone or not self.case.tier.game.starts_on_any_thread:
            return work()
        return await Awaited(self.starters.submit(copy_context().run, work))

    async def _play_anchors(
        self, opening: Opening, records: CaseRecords, outcomes: dict[str, str | None]
    ) -> None:
        """Play and store the anchors that this level lacks, and add them to `outcomes`."""
        results, scoring = {}, self._scoring
        for row, anchor in zip(self.assignment.anchor_rows, opening.game.anchors(), strict=True):
            seed = records.key(row)
            if row not in outcomes and (result := anchor_result(opening, anchor, seed, scoring)):
                outcomes[row], results[row] = result["outcome"], result
        if results:
            store = partial(records.add_finished, results=results)
            await self.services.write(store, order=records.level["key"])

    async def _play_model(
        self,
        contestant: Contestant,
        opening: Opening,
        records: CaseRecords,
        outcomes: dict[str, str | None],
    ) -> Result:
        services, key = self.services, records.key(self.assignment.row_key)
        thinking = self.assignment.settings.thinking is not False
        prompt, own_opening = contestant.condition.prompt, opening
        if prompt.extras.turned is not None:  # anchors play the level as it is
            own_opening = await self._with_solver(partial(opening.under, prompt))
        play = Play(own_opening, prompt, seed=key, thinking=thinking)
        caller = self._caller(contestant)
        # Two suites can hold the same level, and a worker cannot claim a case from itself.
        await services.tasks.until(
            lambda: services.activities.setdefault(key, caller.activity) is caller.activity
        )
        try:
            # Before anything is stored, so that a case which cannot be paid for leaves no trace.
            if play.question and not self.has_begun:
                await caller.reserve(play.question)
            await self._play_anchors(opening, records, outcomes)
            journal = await self._claim(records, caller)
            if isinstance(journal, Journal):
                self.has_begun = True
                return await self._play_to_the_end(play, journal, caller)
            return Result("skipped", _HELD) if journal is Unclaimed.HELD else Result("recorded")
        finally:
            del services.activities[key]
            with suppress(Exception):
                await caller.release()

    async def _claim(self, records: CaseRecords, caller: Caller) -> Journal | Unclaimed:
        services = self.services
        claim = partial(
            records.claim, row_key=self.assignment.row_key, batches=services.open_batches
        )
        while True:
            journal = await services.write(claim, order=records.level["key"])
            if not isinstance(journal, Journal) or journal.answered or journal.in_batch:
                await caller.release()  # another run has got further since the reservation
            if journal is not Unclaimed.HELD_FOR_NOW:
                return journal
            services.say_once("waiting for cases that another worker has yet to let go of")
            await services.tasks.sleep(_CLAIM_RETRY_SECONDS)

    async def _play_to_the_end(self, play: Play, journal: Journal, caller: Caller) -> Result:
        scoring = self._scoring
        try:
            self._unload_other_models()
            caller.recorder.entry.provider.prepare(caller.request.model)
            while question := play.question:
                position = question.turn, question.attempt
                if position not in journal.answered:
                    await caller.get_answer(question, journal)
                stored = journal.answered.pop(position)
                self._check_prompt(question, stored["messages"])
                call, game = as_call(stored), scoring.game
                play.respond(resumed(game, question, call, journal.led_to, journal.turns))
            episode = play.episode()
            metrics = scoring.metrics(episode, cost=journal.cost(), anchor=False)
            turns = scoring.turns(play.turns)
            await self._end(journal, "done", outcome=episode.outcome, metrics=metrics, turns=turns)
        except Exception as problem:
            # The first problem is the one to report, and the calls are safe whatever happens here.
            with suppress(Exception):
                message = self.services.redactor.message(problem)
                turns = _stored_turns(scoring, play.turns)
                turns += map(dict, journal.turns[len(turns) :])
                await self._end(journal, "aborted", problem=message, turns=turns)
            raise
        calls = [call for turn in play.turns for call in turn.calls]
        return replace(
            self._result(episode.outcome),
            seconds=sum(call.seconds for call in calls),
            load_seconds=sum(call.reply.load_seconds for call in calls),
        )

    def _check_prompt(self, question: Question, stored: object) -> None:
        if stored != stored_messages(question):
            raise RuntimeError(
                f"turn {question.turn} was answered for another prompt than "
                f"{self.case.tier.game.name} gives now: if its rules or view changed, raise the "
                "game's `version`"
            )

    async def _end(self, journal: Journal, status: str, **values: Any) -> None:
        if not await self.services.write(partial(journal.end, values={"status": status, **values})):
            raise ClaimLost

    def _caller(self, contestant: Contestant) -> Caller:
        services, assignment, entry = self.services, self.assignment, contestant.model
        converses = contestant.condition.prompt.extras.converses
        recorder = Recorder(entry, services.redactor, keeps_blocks=converses)
        row_key = assignment.row_key
        request = Request(
            model=entry.at(assignment.endpoint),
            facts=assignment.facts,
            messages=(),
            settings=assignment.settings,
            asked=contestant.condition.settings,
            timeout=entry.keys.timeout,
        )

        def batcher() -> Batcher:
            if row_key not in self.batchers:
                self.batchers[row_key] = Batcher(services, recorder, row_key, request)
            return self.batchers[row_key]

        # A priced mock is capped too, so that a budget can be rehearsed.
        is_capped = services.budget and entry.kind in ("paid", "mock") and has_price(entry)
        endpoint = assignment.endpoint.name if assignment.endpoint else None
        return Caller(
            services=services,
            recorder=recorder,
            game=self.case.tier.game,
            row_key=row_key,
            request=request,
            activity=Activity(
                "/".join(self.case.model_and_condition), self.case.level_name, endpoint
            ),
            budget=services.budget if is_capped else None,
            batcher=batcher,
            threaded=entry.provider.thread_safe and not (assignment.alone and on_main_thread()),
            can_move=assignment.can_move,
        )

    def _unload_other_models(self) -> None:
        for name, endpoint in self.assignment.unload:
            entry = self.config.models[name]
            if isinstance(entry.provider, Unloads):
                with suppress(CallFailed):  # a server that is down holds nothing
                    entry.provider.unload(entry.at(endpoint))

    def _result(self, outcome: str) -> Result:
        win = self.case.tier.game.win
        return Result("played" if win is None else "won" if outcome == win else "lost", outcome)


def _stored_turns(scoring: Scoring, turns: list[Turn[Any]]) -> list[Any]:
    """The turns as they are stored, without their metrics if a scorer fails."""
    try:
        return scoring.turns(turns)
    except Exception:
        return Scoring(scoring.game, ()).turns(turns)
