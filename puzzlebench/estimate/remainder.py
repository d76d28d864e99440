"""Works out what is left of one case, and the most that it can take, as ranges."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from puzzlebench.api import BoundsTurns, Message, Prompt
from puzzlebench.play.loop import Play
from puzzlebench.play.replay import resumed
from puzzlebench.store.episodes import StoredCalls, as_call
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import most_input


@dataclass(frozen=True)
class Span:
    """A range. `high` is infinite if nothing is known to bound it."""

    low: float = 0
    high: float = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Span") -> "Span":
        return Span(self.low * other.low, other.high and self.high and self.high * other.high)

    def at_most(self, limit: float) -> "Span":
        return Span(min(self.low, limit), min(self.high, limit))


UNKNOWN = Span(0, math.inf)


def exactly(value: float) -> Span:
    return Span(value, value)


@dataclass(frozen=True)
class Amounts:
    """What some calls take."""

    calls: Span = field(default_factory=Span)
    tokens: Span = field(default_factory=Span)  # input and output
    dollars: Span = field(default_factory=Span)
    seconds: Span = field(default_factory=Span)  # of all the calls, one after another

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.calls + other.calls,
            self.tokens + other.tokens,
            self.dollars + other.dollars,
            self.seconds + other.seconds,
        )


@dataclass(frozen=True)
class Remainder:
    """The calls that a case has yet to pay for. Sizes are in tokens, at a token a byte."""

    paid: int  # calls that are answered, or waiting in a batch
    is_in_batch: bool
    turns: int | None  # at most, the present one included; None if the game does not say
    paid_in_turn: int
    tries: int  # in each turn
    retries: int
    history: bool
    prompt: int  # of the next call
    exchange: int  # what each call adds to a conversation, apart from the text of its reply
    retry_note: int

    @property
    def most_calls(self) -> float:
        if self.turns is None:
            return math.inf
        return self.turns * (1 + self.tries + self.retries) - self.paid_in_turn

    def prompts(self, calls_a_turn: int, reply: float) -> Iterator[float]:
        """Yield each prompt's size, if every turn is played and each reply has `reply` tokens."""
        growth = self.exchange + reply
        for call in range((self.turns or 1) * calls_a_turn - self.paid_in_turn):
            attempt = (self.paid_in_turn + call) % calls_a_turn
            earlier = call if self.history else min(call, attempt) if self.tries else 0
            has_note = call and attempt and not earlier
            yield self.prompt + earlier * growth + (self.retry_note if has_note else 0)

    def worst_case(self, output: float, most_cost: Callable[[int], float]) -> Amounts:
        """Add up every turn, try and retry, each with a reply of `output` tokens."""
        if self.turns is None:
            return Amounts(UNKNOWN, UNKNOWN, UNKNOWN)
        if output == math.inf:
            return Amounts(exactly(self.most_calls), UNKNOWN, UNKNOWN)
        prompts = list(self.prompts(1 + self.tries + self.retries, output))
        return Amounts(
            exactly(len(prompts)),
            exactly(sum(prompts) + len(prompts) * output),
            exactly(sum(most_cost(_rounded_up(prompt)) for prompt in prompts)),
        )


def remainder(
    play: Play, configured: ModelConfig, prompt: Prompt, stored: StoredCalls | None
) -> Remainder | None:
    """Take a new `play` through the stored calls. Return None if it needs no further call."""
    game, extras, paid = play.opening.game, play.opening.extras, 0
    while stored and (asked := play.question) and (asked.turn, asked.attempt) in stored.answered:
        call = as_call(stored.answered[asked.turn, asked.attempt])
        play.respond(resumed(game, asked, call, stored.led_to, stored.turns))
        paid += 1
    if (question := play.question) is None:
        return None
    is_in_batch = stored is not None and (question.turn, question.attempt) in stored.in_batch
    asks = [message for message in question.messages if message.role == "user"]
    asks += [Message("user", template) for template in (prompt.retry, extras.tried)]
    return Remainder(
        paid=paid + is_in_batch,
        is_in_batch=is_in_batch,
        turns=game.most_turns_left(question.state) if isinstance(game, BoundsTurns) else None,
        paid_in_turn=question.attempt - 1 + is_in_batch,
        tries=extras.tries,
        retries=game.retries,
        history=extras.history,
        prompt=most_input(configured, question.messages),
        exchange=max(most_input(configured, [Message("assistant", ""), one]) for one in asks),
        retry_note=len(prompt.retry.encode()) + len("\n\n"),
    )


def _rounded_up(tokens: float) -> int:
    """Round up to three digits, so that few different prices have to be looked up."""
    step: int = 10 ** max(0, len(str(math.ceil(tokens))) - 3)
    return math.ceil(tokens / step) * step
