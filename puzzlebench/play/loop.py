"""The turn loop. It does no input or output: a driver reads each question and sends a response.

The engine answers with a provider's call, a replay with the stored answers, an anchor with its
script, and a training loop or a person with their own text.
"""

import json
import weakref
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import Any

from puzzlebench.api import (
    Answer,
    Call,
    Episode,
    Extras,
    Game,
    Level,
    Message,
    Options,
    Prompt,
    Reply,
    Try,
    Turn,
    TurnsLevels,
    UserError,
)
from puzzlebench.api.condition import NO_EXTRAS
from puzzlebench.play.conversation import Conversation
from puzzlebench.play.reading import read_reply, reader_name, split_try_mark

MAX_TURNS = 100_000


@dataclass(frozen=True)
class Opening:
    """A level under a tier's rules, with its state before the first turn."""

    game: Game[Any]
    tier: str
    level: Level
    options: Options
    state: Any
    extras: Extras = NO_EXTRAS  # if they turn the level, `level` is the turned one

    @classmethod
    def of(
        cls, game: Game[Any], tier: str, level: Level, options: Options, extras: Extras = NO_EXTRAS
    ) -> "Opening":
        """Start the level, which may run the game's solver."""
        if extras.turned is not None:
            if not isinstance(game, TurnsLevels):
                raise UserError(f"{game.name} cannot turn a level: it needs a `turned` method")
            # Seeded by the level alone, so that every model meets the same board.
            rng = Random(f"{extras.turned}/{json.dumps(level.data, sort_keys=True)}")
            level = game.turned(level, rng)
        return cls(game, tier, level, options, game.start(level, options), extras)

    def with_options(self, changes: Mapping[str, Any]) -> "Opening":
        """Start the level again with some options changed, if any are."""
        if not changes:
            return self
        options = self.options.model_copy(update=changes)
        return self.of(self.game, self.tier, self.level, options)

    def under(self, prompt: Prompt) -> "Opening":
        """Give this opening the prompt's extras. A level that they turn is started again."""
        extras = prompt.extras
        if extras.turned == self.extras.turned:
            return replace(self, extras=extras)
        return self.of(self.game, self.tier, self.level, self.options, extras)


@dataclass(frozen=True)
class Reading:
    """What was read from a reply, and by which version of the reader."""

    answer: Answer | None
    reader: str
    fallback: bool = False  # the turn's replies were all unreadable, and the game chose `answer`
    is_try: bool = False  # `answer` is only tried on the simulator, and the turn goes on

    @classmethod
    def of(
        cls, game: Game[Any], state: Any, reply: Reply, *, thinking: bool, tries_left: int | None
    ) -> "Reading":
        """Read a reply with today's reader. `tries_left` is None if the prompt allows none."""
        is_try, reply = (False, reply) if tries_left is None else split_try_mark(reply)
        answer = as_stored(read_reply(game, state, reply, thinking=thinking))
        is_try = is_try and answer is not None and bool(tries_left)
        return cls(answer, reader_name(game), is_try=is_try)


@dataclass(frozen=True)
class Question:
    state: Any
    turn: int  # from 1
    attempt: int  # from 1; rises after an unreadable reply or a try
    messages: Sequence[Message]  # empty if the episode has no prompt
    previous: Reading | None  # of the reply before, which led to this question
    tries_made: int = 0  # in this turn
    tries_left: int | None = None  # None if the prompt allows none
    repeated: int = 0  # how many of the messages are the previous question's and its reply


@dataclass(frozen=True)
class Response:
    calls: Sequence[Call]
    reading: Reading | None = None  # None: read the last call's reply with today's reader


class Play:
    """An episode in progress. Call `respond` for as long as there is a `question`.

    `seed` decides the game's fallback moves. `thinking` is whether the model may think.
    """

    def __init__(
        self,
        opening: Opening,
        prompt: Prompt | None = None,
        *,
        seed: str = "",
        thinking: bool = False,
    ) -> None:
        self.opening = opening = opening.under(prompt) if prompt else opening
        self.turns: list[Turn[Any]] = []
        self._seed, self._thinking = seed, thinking
        self._conversation = (
            Conversation(opening.game, prompt, opening.level, opening.options) if prompt else None
        )
        # With no cycle, an unfinished episode frees its solver's tables as soon as it is dropped.
        self._loop = Play._turn_loop(weakref.proxy(self))
        self.question: Question | None = next(self._loop, None)

    @property
    def state(self) -> Any:
        return self.turns[-1].after if self.turns else self.opening.state

    def respond(self, response: Response) -> None:
        if self._conversation and response.calls:
            self._conversation.hear(response.calls[-1].reply)
        try:
            self.question = self._loop.send(response)
        except StopIteration:
            self.question = None

    def episode(self, unfinished: str | None = None) -> Episode[Any]:
        """Return the episode so far. `unfinished` is its outcome if there is still a question."""
        opening, game = self.opening, self.opening.game
        if self.question is not None:
            outcome = unfinished
        elif self.turns and self.turns[-1].answer is None:
            outcome = game.unreadable
        else:
            outcome = game.outcome(self.state)
        if not isinstance(outcome, str):
            raise TypeError(f"{game.name}: an outcome must be a str, not {outcome!r}")
        return Episode(
            tier=opening.tier,
            level=opening.level,
            options=opening.options,
            start=opening.state,
            turns=self.turns,
            outcome=outcome,
        )

    def _turn_loop(self) -> Generator[Question, Response]:
        game, reading = self.opening.game, None
        for number in range(1, MAX_TURNS + 1):
            state = self.state
            if game.outcome(state) is not None:
                return
            calls: list[Call] = []
            tries: list[Try] = []
            for attempt in count(1):
                question = self._question(attempt, reading, len(tries))
                response = yield question
                calls += response.calls
                reading = response.reading or self._read(question, calls[-1])
                if reading.is_try:
                    tries.append(Try(attempt, reading.answer))
                elif reading.answer is not None or reading.fallback:
                    break
                elif attempt - len(tries) > game.retries:
                    answer = game.fallback(state, Random(f"{self._seed}/{number}"))
                    reading = Reading(as_stored(answer), reading.reader, fallback=True)
                    break
            assert reading is not None
            self.turns.append(self._played(reading, calls, tries))
            if reading.answer is None:
                return
        raise RuntimeError(f"{game.name} gave no outcome in {MAX_TURNS:,} turns: it needs a budget")

    def _question(self, attempt: int, previous: Reading | None, tries_made: int) -> Question:
        allowed, state = self.opening.extras.tries, self.state
        messages: Sequence[Message] = ()
        repeated, left = 0, allowed - tries_made
        if self._conversation:
            tried = previous.answer if previous and previous.is_try else None
            messages = self._conversation.ask(state, attempt, left, tried)
            repeated = self._conversation.repeated
        turn, tries_left = len(self.turns) + 1, left if allowed else None
        return Question(state, turn, attempt, messages, previous, tries_made, tries_left, repeated)

    def _read(self, question: Question, call: Call) -> Reading:
        game, left = self.opening.game, question.tries_left
        return Reading.of(game, self.state, call.reply, thinking=self._thinking, tries_left=left)

    def _played(self, reading: Reading, calls: Sequence[Call], tries: Sequence[Try]) -> Turn[Any]:
        state, has_answer = self.state, reading.answer is not None
        return Turn(
            number=len(self.turns) + 1,
            before=state,
            answer=reading.answer,
            after=self.opening.game.play(state, reading.answer) if has_answer else state,
            fallback=reading.fallback and has_answer,
            calls=calls,
            reader=reading.reader,
            tries=tries if self.opening.extras.tries else None,
        )


def as_stored(value: Any) -> Any:
    """Return the value as the database will give it back, so that play and replay agree."""
    if value is None or isinstance(value, str):
        return value
    return json.loads(json.dumps(value, allow_nan=False))
