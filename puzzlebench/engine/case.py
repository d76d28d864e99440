"""Plays one case, from loading its level to storing its result. Every front end awaits `play`.

This runs on the loop. All that touches the game is in plain functions, which the games' threads run
for it, as much at a time as possible: each passing between threads costs as much as a simple turn.
"""

import asyncio
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from puzzlebench.api import (
    Anchor,
    CallFailed,
    Level,
    LevelsUnavailable,
    ModelUnavailable,
    Outage,
    Request,
    RowUnavailable,
    Turn,
    Unloads,
    Unreachable,
    UserError,
    Waiting,
)
from puzzlebench.api.long_work import watcher
from puzzlebench.engine.batches import Batcher
from puzzlebench.engine.budget import CapReached
from puzzlebench.engine.calls import Caller, Recorder
from puzzlebench.engine.dispatch import Assignment, Result
from puzzlebench.engine.limits import Route
from puzzlebench.engine.progress import Activity
from puzzlebench.engine.stopping import Stopped
from puzzlebench.engine.threads import Interrupted, on_thread
from puzzlebench.engine.worker import Worker
from puzzlebench.play.loop import Opening, Play, Question
from puzzlebench.play.replay import resumed
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import anchor_result
from puzzlebench.results.records import credited
from puzzlebench.store.database import StoreFailed
from puzzlebench.store.episodes import (
    CaseRecords,
    Claim,
    ClaimLost,
    Journal,
    Unclaimed,
    as_call,
    claim_cases,
    find_outcomes,
)
from puzzlebench.study import identity
from puzzlebench.study.cases import Case, Contestant

Outcome = TypeVar("Outcome")
Outcomes = Mapping[str, str | None]  # by row; None for an unfinished episode
Episodes = dict[str, dict[str, Any]]  # finished ones as they are stored, by row

_CLAIM_RETRY_SECONDS = 0.5  # only the database tells when another process has let go
_HELD = "held by another run or worker, which is playing it now"


def start(
    worker: Worker, case: Case, assignment: Assignment, then: Callable[[Result], None]
) -> None:
    """Begin to play a case, from the user's thread. `Worker.serve` gives its result to `then`."""
    worker.start(play(worker, case, assignment), then, in_order=assignment.alone)


async def play(worker: Worker, case: Case, assignment: Assignment) -> Result:
    """Play the case, or as much of it as can be played now."""
    try:
        if not worker.is_open:
            worker.stop.check()
            await worker.user.run(worker.open)
    except Stopped as problem:
        return Result("unbegun", str(problem), stops="run")
    except StoreFailed as problem:
        worker.stop.request(message := worker.redactor.message(problem))
        return Result("aborted", message, stops="run")
    watcher.set(_SearchWatcher(worker, case))  # in this task's own context
    player = _Player(worker, case, assignment)
    try:
        return await player.run()
    except Exception as problem:
        if isinstance(problem, Interrupted):
            worker.interrupt()
        result = player.early_end(problem)
    if result.stops == "row":
        # One error says why the row stopped. Its other new cases are not begun.
        if assignment.row_key in worker.stopped_rows and not player.has_begun:
            result = replace(result, status="unbegun")
        worker.stopped_rows.add(assignment.row_key)
    result = replace(result, message=worker.redactor.message(result.message))
    if result.stops == "run":
        worker.stop.request(result.message)
    return result


@dataclass
class _Player:
    worker: Worker
    case: Case
    assignment: Assignment
    has_begun: bool = False  # whether the database holds anything of the model's episode
    # The oldest case is served first, so that no call waits while later cases' levels are made.
    rank: float = field(default_factory=time.monotonic)

    async def run(self) -> Result:
        worker, row_key, player = self.worker, self.assignment.row_key, self.case.player
        worker.stop.check()
        worker.starting += 1
        try:
            level, records = await self._with_solver(self._load)
            keys = {row: records.key(row) for row in (*self.assignment.anchor_rows, row_key)}
            outcomes = await worker.writer.write_together(find_outcomes, keys)
            if outcome := outcomes.get(row_key):
                return self._result(outcome) if isinstance(player, Anchor) else Result("recorded")
            self.has_begun = isinstance(player, Contestant) and row_key in outcomes
            openings = await self._with_solver(partial(self._open, level))
            play, anchors = await self._with_game(partial(self._begin, openings, records, outcomes))
        finally:
            worker.starting -= 1
        if isinstance(player, Contestant) and play:
            return await self._play_model(player, play, records, anchors)
        if anchors:
            await self._store(records, anchors, None)
        if row_key in anchors:
            return self._result(anchors[row_key]["outcome"])
        return Result("skipped", f"{self.case.model_and_condition[0]} has no answer for this level")

    async def _with_game(self, work: Callable[[], Outcome]) -> Outcome:
        return await self.worker.games.run(work, self.rank)

    async def _with_solver(self, work: Callable[[], Outcome]) -> Outcome:
        games = self.worker.games
        run = games.run_beside if self.case.tier.game.starts_on_any_thread else games.run
        return await run(work, self.rank)

    async def _play_model(
        self, contestant: Contestant, play: Play, records: CaseRecords, anchors: Episodes
    ) -> Result:
        caller = self._caller(contestant)
        async with self._holding(records.key(self.assignment.row_key), caller):
            # Before anything is stored, so that a case which cannot be paid for leaves no trace.
            if play.question and not self.has_begun:
                await caller.reserve(play.question, records.key(self.assignment.row_key))
            journal = await self._claim(records, anchors, caller)
            if isinstance(journal, Journal):
                self.has_begun = True
                return await self._play_to_the_end(play, journal, caller)
            if journal is not Unclaimed.HELD:
                return Result("recorded")
            return Result("skipped" if self.assignment.was_held else "held", _HELD)

    @asynccontextmanager
    async def _holding(self, key: str, caller: Caller) -> AsyncIterator[None]:
        worker = self.worker
        # Two suites can hold the same level, and a worker cannot claim a case from itself.
        while key in worker.in_play:
            await worker.in_play[key].wait()
        worker.in_play[key] = asyncio.Event()
        worker.activities.add(caller.activity)
        try:
            yield
        finally:
            worker.activities.remove(caller.activity)
            worker.in_play.pop(key).set()
            with suppress(Exception):
                await caller.release()

    async def _claim(
        self, records: CaseRecords, anchors: Episodes, caller: Caller
    ) -> Journal | Unclaimed:
        worker = self.worker
        while True:
            journal = await self._store(records, anchors, self.assignment.row_key)
            if not isinstance(journal, Journal) or journal.answered or journal.in_batch:
                await caller.release()  # another run has got further since the reservation
            if journal is not Unclaimed.HELD_FOR_NOW:
                return journal
            worker.say_once("waiting for cases that another worker has yet to let go of")
            await worker.stop.sleep(_CLAIM_RETRY_SECONDS)

    async def _store(
        self, records: CaseRecords, anchors: Episodes, row_key: str | None
    ) -> Journal | Unclaimed:
        claim = Claim(records, anchors, row_key, self.worker.open_batches)
        return await self.worker.writer.write_together(
            claim_cases, claim, order=records.level["key"]
        )

    async def _play_to_the_end(self, play: Play, journal: Journal, caller: Caller) -> Result:
        advance = partial(self._advance, play, journal, caller.activity)
        try:
            await self._prepare(caller)
            ending = await self._with_game(advance)
            while ending is None:
                assert play.question is not None
                await caller.get_answer(play.question, journal)
                ending = await self._with_game(advance)
            await self._end(journal, "done", **ending)
        except Exception as problem:
            # The first problem is the one to report, and the calls are safe whatever happens here.
            with suppress(Exception):
                message = self.worker.redactor.message(problem)
                turns = await self._with_game(partial(self._stored_turns, play.turns))
                turns += map(dict, journal.turns[len(turns) :])
                if isinstance(problem, Waiting):
                    await self._end(journal, "running", turns=turns)
                else:
                    await self._end(journal, "aborted", problem=message, turns=turns)
            raise
        calls = [call for turn in play.turns for call in turn.calls]
        outcome, _ = credited(ending["outcome"], ending["metrics"], columns=())
        return replace(
            self._result(str(outcome)),
            seconds=sum(call.seconds for call in calls),
            load_seconds=sum(call.reply.load_seconds for call in calls),
        )

    async def _prepare(self, caller: Caller) -> None:
        worker = self.worker
        async with worker.stop.calling():
            for name, endpoint in self.assignment.unload:
                other = worker.config.models[name]
                if isinstance(other.provider, Unloads):
                    with suppress(CallFailed):  # a server that is down holds nothing
                        await on_thread(partial(other.provider.unload, other.at(endpoint)))
            provider = caller.recorder.configured.provider
            await worker.user.call(partial(provider.prepare, caller.request.model))

    async def _end(self, journal: Journal, status: str, **values: Any) -> None:
        end = partial(journal.end, values={"status": status, **values})
        if not await self.worker.writer.write(end):
            raise ClaimLost

    def _caller(self, contestant: Contestant) -> Caller:
        worker, assignment, configured = self.worker, self.assignment, contestant.model
        converses = contestant.condition.prompt.extras.converses
        row_key = assignment.row_key
        watch = worker.gate.watch(row_key, assignment.so_far)
        recorder = Recorder(configured, worker.redactor, keeps_blocks=converses, watch=watch)
        request = Request(
            model=configured.at(assignment.endpoint),
            facts=assignment.facts,
            messages=(),
            case=self.case.name,
            settings=assignment.settings,
            asked=contestant.condition.settings,
            timeout=configured.keys.timeout,
        )
        endpoint = assignment.endpoint.name if assignment.endpoint else None
        route = Route(configured.name, row_key, endpoint)

        def batches() -> Batcher:
            if row_key not in worker.batchers:
                worker.batchers[row_key] = Batcher(worker, recorder, route)
            batcher: Batcher = worker.batchers[row_key]
            return batcher

        return Caller(
            worker=worker,
            recorder=recorder,
            game=self.case.tier.game,
            route=route,
            request=request,
            activity=_activity(self.case, endpoint),
            batches=batches,
            on_users_thread=assignment.alone,
            can_move=assignment.can_move,
        )

    # These run on the games' threads.

    @cached_property
    def _scoring(self) -> Scoring:
        game = self.case.tier.game
        return Scoring(game, self.worker.config.registry.scorers_for(game.name))

    def _load(self) -> tuple[Level, CaseRecords]:
        case = self.case
        level = case.tier.level(case.position)
        record = identity.level_record(case.tier, case.position, level)
        return level, CaseRecords(self.worker.lease, record, case.repeat)

    def _open(self, level: Level) -> tuple[Opening, Opening]:
        """Start the level as it is, for the anchors, and as the player's prompt turns it."""
        tier, player = self.case.tier, self.case.player
        self.worker.stop.check()
        opening = Opening.of(tier.game, tier.name, level, tier.options)
        if isinstance(player, Contestant):
            return opening, opening.under(player.condition.prompt)
        return opening, opening

    def _begin(
        self, openings: tuple[Opening, Opening], records: CaseRecords, outcomes: Outcomes
    ) -> tuple[Play | None, Episodes]:
        """Ask a model's first question, and play the anchors that this level lacks."""
        (opening, own_opening), assignment, player = openings, self.assignment, self.case.player
        play, anchors = None, {}
        if isinstance(player, Contestant):
            seed, thinking = records.key(assignment.row_key), assignment.settings.thinking
            play = Play(
                own_opening, player.condition.prompt, seed=seed, thinking=thinking is not False
            )
        for row, anchor in zip(assignment.anchor_rows, opening.game.anchors(), strict=True):
            if row not in outcomes:
                result = anchor_result(opening, anchor, records.key(row), self._scoring)
                if result:
                    anchors[row] = result
        return play, anchors

    def _advance(self, play: Play, journal: Journal, activity: Activity) -> dict[str, Any] | None:
        """Play each answer that the journal has. Return the scored episode, if it has ended."""
        scoring, game = self._scoring, self.case.tier.game
        while question := play.question:
            stored = journal.answered.pop((question.turn, question.attempt), None)
            if stored is None:
                activity.turn, activity.progress = question.turn, game.progress(question.state)
                return None
            self._check_prompt(question, stored["messages"])
            play.respond(resumed(game, question, as_call(stored), journal.led_to, journal.turns))
        episode = play.episode()
        return {
            "outcome": episode.outcome,
            "metrics": scoring.metrics(episode, cost=journal.cost(), anchor=False),
            "turns": scoring.turns(play.turns),
        }

    def _check_prompt(self, question: Question, stored: object) -> None:
        if stored != identity.stored_messages(question):
            raise RuntimeError(
                f"turn {question.turn} was answered for another prompt than "
                f"{self.case.tier.game.name} gives now: if its rules or view changed, raise the "
                "game's `version`"
            )

    def _stored_turns(self, turns: list[Turn[Any]]) -> list[Any]:
        """Return the turns as they are stored, without their metrics if a scorer fails."""
        try:
            return self._scoring.turns(turns)
        except Exception:
            return Scoring(self.case.tier.game, ()).turns(turns)

    # How it ended.

    def _result(self, outcome: str) -> Result:
        win = self.case.tier.game.win
        return Result("played" if win is None else "won" if outcome == win else "lost", outcome)

    def early_end(self, problem: Exception) -> Result:
        """Return the result of a case that raised `problem`, with what else must stop."""
        if isinstance(problem, LevelsUnavailable | ClaimLost):
            return Result("skipped", str(problem))
        if isinstance(problem, Waiting):
            return Result("waiting", f"{self.case.model_and_condition[0]} has requests to answer")
        if isinstance(problem, CallFailed):
            return self._after_failure(problem)
        if isinstance(problem, CapReached):
            return Result("aborted", str(problem), stops="row")
        if isinstance(problem, Stopped) and not self.has_begun:
            return Result("unbegun", str(problem), stops="run")
        if isinstance(problem, Stopped | Interrupted | StoreFailed):
            return Result("aborted", str(problem), stops="run")
        if isinstance(problem, UserError):
            return Result("failed", str(problem))
        # Python's own format: pytest's shows arguments and locals, which can hold an API key.
        return Result("failed", "".join(traceback.format_exception(problem)))

    def _after_failure(self, failure: CallFailed) -> Result:
        assignment, player = self.assignment, self.case.player
        model, condition = self.case.model_and_condition
        if isinstance(failure, RowUnavailable):
            return Result("aborted", f"{model}/{condition}: {failure}", stops="row")
        where = f" on {assignment.endpoint.name}" if assignment.endpoint else ""
        message = f"{model}{where}: {failure}"
        endpoint_down = assignment.endpoint is not None and isinstance(failure, Unreachable)
        may_move = assignment.can_move and not self.worker.gate.is_stopped(model)
        if may_move and isinstance(failure, Outage | ModelUnavailable):
            return Result("moved", message, stops="endpoint" if endpoint_down else None)
        # A cloud that is out of reach may be back for the next case; a local server will not be.
        local = isinstance(player, Contestant) and player.model.kind == "local"
        server_down = local and not endpoint_down and isinstance(failure, Unreachable)
        if server_down or isinstance(failure, ModelUnavailable):
            return Result("aborted", message, stops="model")
        return Result("aborted", message, stops="endpoint" if endpoint_down else None)


@dataclass
class _SearchWatcher:
    """Shows a case's `api.long_work`, lets other cases play meanwhile, and ends it at a stop."""

    worker: Worker
    case: Case

    def say(self, line: str) -> None:
        self.worker.say(f"{self.case.level_name}: {line}")

    @contextmanager
    def watching(self, end_search: Callable[[], None], overlaps: bool) -> Iterator[None]:
        worker, search = self.worker, _activity(self.case, None)
        search.waits_for("solver")
        worker.activities.add(search)
        worker.stop.listeners.add(end_search)
        try:
            with worker.games.standing_aside(overlaps):
                worker.stop.check()
                yield
            worker.stop.check()  # a search that was ended has no answer
        finally:
            worker.stop.listeners.discard(end_search)
            worker.activities.remove(search)


def _activity(case: Case, endpoint: str | None) -> Activity:
    return Activity("/".join(case.model_and_condition), case.level_name, endpoint)
