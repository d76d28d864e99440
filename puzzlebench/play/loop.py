"""The turn loop. It does no input or output: a driver reads each question and sends a response.

The engine answers with a provider's call, a replay with the stored answers, an anchor with its
script, and a training loop or a person with their own text.
"""

import json
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from puzzlebench.api import Answer, Call, Episode, Game, Level, Message, Options, Prompt, Turn
from puzzlebench.play.reading import read_reply, reader_name

MAX_TURNS = 100_000


@dataclass(frozen=True)
class Opening:
    """A level under a tier's rules, with its state before the first turn."""

    game: Game[Any]
    tier: str
    level: Level
    options: Options
    state: Any

    @classmethod
    def of(cls, game: Game[Any], tier: str, level: Level, options: Options) -> "Opening":
        """Start the level, which may run the game's solver."""
        return cls(game, tier, level, options, game.start(level, options))


@dataclass(frozen=True)
class Reading:
    """What was read from a reply, and by which version of the reader."""

    answer: Answer | None
    reader: str
    fallback: bool = False  # the turn's replies were all unreadable, and the game chose `answer`


@dataclass(frozen=True)
class Question:
    state: Any
    turn: int  # from 1
    attempt: int  # from 1; rises after an unreadable reply
    messages: Sequence[Message]  # empty if the episode has no prompt
    previous: Reading | None  # of the reply before, which led to this question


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
        self.opening = opening
        self.turns: list[Turn[Any]] = []
        self._prompt, self._seed, self._thinking = prompt, seed, thinking
        self._loop = self._turn_loop()
        self.question: Question | None = next(self._loop, None)

    @property
    def state(self) -> Any:
        return self.turns[-1].after if self.turns else self.opening.state

    def respond(self, response: Response) -> None:
        try:
            self.question = self._loop.send(response)
        except StopIteration:
            self.question = None

    def episode(self, unfinished: str | None = None) -> Episode[Any]:
        """The episode so far. `unfinished` is its outcome if there is still a question."""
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
            for attempt in range(1, game.retries + 2):
                messages = self._messages(state, attempt)
                response = yield Question(state, number, attempt, messages, reading)
                calls += response.calls
                reading = response.reading or self._read(state, calls[-1])
                if reading.answer is not None or reading.fallback:
                    break
            else:
                answer = game.fallback(state, Random(f"{self._seed}/{number}"))
                assert reading is not None
                reading = Reading(as_stored(answer), reading.reader, fallback=True)
            self.turns.append(_played(game, state, number, reading, calls))
            if reading.answer is None:
                return
        raise RuntimeError(f"{game.name} gave no outcome in {MAX_TURNS:,} turns: it needs a budget")

    def _messages(self, state: Any, attempt: int) -> Sequence[Message]:
        if self._prompt is None:
            return ()
        return self._prompt.messages(self.opening.game.view(state), retry=attempt > 1)

    def _read(self, state: Any, call: Call) -> Reading:
        game = self.opening.game
        answer = read_reply(game, state, call.reply, thinking=self._thinking)
        return Reading(as_stored(answer), reader_name(game))


def _played(
    game: Game[Any], state: Any, number: int, reading: Reading, calls: Sequence[Call]
) -> Turn[Any]:
    has_answer = reading.answer is not None
    return Turn(
        number=number,
        before=state,
        answer=reading.answer,
        after=game.play(state, reading.answer) if has_answer else state,
        fallback=reading.fallback and has_answer,
        calls=calls,
        reader=reading.reader,
    )


def as_stored(value: Any) -> Any:
    """The value as the database will give it back, so that play and replay cannot differ."""
    if value is None or isinstance(value, str):
        return value
    return json.loads(json.dumps(value, allow_nan=False))
