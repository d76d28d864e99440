"""The mock provider: a scripted player whose skill, defects and failures a config sets."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from math import tanh
from random import Random
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from puzzlebench.api import (
    Defects,
    LiveCall,
    Model,
    Options,
    Oracle,
    Outage,
    Provider,
    Reply,
    Request,
    Usage,
)

Chance = Annotated[float, Field(ge=0, le=1)]

_CHARACTERS_A_TOKEN = 4
_LONGEST_LOOKAHEAD = 4  # a search grows exponentially with it
_FADING = 0.1  # the difficulty over which the odds of the best reply fall by a factor of e
_GARBAGE = "I looked at this puzzle for a while, and it is a nice one."
_THINKING = "This is mock thinking. A real model would weigh its options here before answering."


class MockOptions(Options):
    skill: Chance = 1  # that a call gives the reference reply, and not a random one
    seed: int = 0
    replies: tuple[str, ...] = ()  # an episode's first replies, word for word
    latency: NonNegativeFloat = 0
    garbage: Chance = 0
    cap_hits: Chance = 0
    outages: Chance = 0
    reach: Annotated[float, Field(ge=0, le=2)] | None = None  # where `skill` has halved
    # Planted defects, as in `Defects`:
    misreads: Chance = 0
    loses_track_after: NonNegativeInt | None = None
    blind_to_dead_ends: bool = False
    lookahead: Annotated[int, Field(ge=1, le=_LONGEST_LOOKAHEAD)] | None = None

    @property
    def defects(self) -> Defects:
        return Defects(
            misreads=self.misreads,
            loses_track_after=self.loses_track_after,
            blind_to_dead_ends=self.blind_to_dead_ends,
            lookahead=self.lookahead,
        )


class Mock(Provider):
    name = "mock"
    billing = "mock"
    options = MockOptions
    thread_safe = True
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
# No real model: it plays the best reply with this chance, and otherwise a random one.
[models.mock]
provider = "mock"
skill = 0.5
"""

    def identity(self, model: Model) -> Mapping[str, Any]:
        options = super().identity(model)
        return {key: options[key] for key in options if key not in ("latency", "outages")}

    def call(self, request: Request) -> Reply:
        options: MockOptions = request.model.options
        if options.latency:
            _wait(options.latency, request.live)
        seed = f"{options.seed}/{request.seed}"
        # Drawn apart from the reply, so that outages never change a result.
        if options.outages and Random(f"{seed}/{request.failures}").random() < options.outages:
            raise Outage("an injected outage", billable=False, retry_after=0)

        reply = _reply(request, options, Random(seed))
        prompt = sum(len(message.text) for message in request.messages)
        output = _tokens(len(reply.text) + len(reply.thinking))
        cap = request.settings.max_tokens or output
        usage = Usage(
            input_tokens=_tokens(prompt),
            output_tokens=cap if reply.stop_reason == "cap" else min(output, cap),
        )
        sent = {name: value for name, value in vars(request.settings).items() if value is not None}
        return replace(reply, usage=usage, sent=sent)


def _wait(seconds: float, live: LiveCall) -> None:
    cancelled = threading.Event()
    live.on_cancel(cancelled.set)
    if cancelled.wait(min(seconds, threading.TIMEOUT_MAX)):
        raise Outage("the call was cancelled", billable=False)


def _reply(request: Request, options: MockOptions, rng: Random) -> Reply:
    if request.answered < len(options.replies):
        return Reply(text=options.replies[request.answered])
    assert request.oracle is not None
    thinking = _THINKING if request.settings.thinking else ""
    if rng.random() < options.garbage:
        return Reply(text=_GARBAGE, thinking=thinking)
    if rng.random() < options.cap_hits:
        return Reply(text="" if thinking else _GARBAGE[:20], thinking=thinking, stop_reason="cap")
    oracle = request.oracle
    best = _best(oracle, options, rng) if rng.random() < _skill(oracle, options) else None
    # It tries its first answer of a turn, and goes on trying until it has the best one.
    is_try = oracle.tries_left and not (best and oracle.tries_made)
    mark = "try: true\n" if is_try else ""
    return Reply(text=mark + (best or oracle.random(rng)), thinking=thinking)


def _skill(oracle: Oracle, options: MockOptions) -> float:
    """Return the chance of the best reply here. With `reach`, it falls along a logistic curve."""
    if options.reach is None or oracle.difficulty is None:
        return options.skill
    return options.skill * (1 + tanh((options.reach - oracle.difficulty()) / _FADING / 2)) / 2


def _best(oracle: Oracle, options: MockOptions, rng: Random) -> str | None:
    if oracle.with_defects is None or options.defects == Defects():
        return oracle.reference()
    return oracle.with_defects(options.defects, rng)


def _tokens(characters: int) -> int:
    return -(-characters // _CHARACTERS_A_TOKEN)
