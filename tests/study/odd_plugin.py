"""A plugin that uses the corners of the first release's API, as a conftest.py or a module."""

import enum
from dataclasses import dataclass, replace
from pathlib import Path

from puzzlebench import api
from tests.support import countdown


class Mood(enum.Enum):
    CALM = "calm"
    WILD = "wild"


class Nested(api.Options):
    tags: frozenset[str] = frozenset()


class WordRules(countdown.Rules):
    words: frozenset[str] = frozenset()
    order: tuple[str, ...] = ()
    mood: Mood = Mood.CALM
    nested: list[Nested] = []  # noqa: RUF012
    file: Path | None = None


class Words(countdown.Countdown):
    name = "words"
    options = WordRules

    def anchors(self):
        return [api.Anchor("long", "", lambda state, _: '{"step": 3}', {"turns": 50})]


class EchoOptions(api.Options):
    stops: frozenset[str] = frozenset()
    weights: dict[int, float] = {}  # noqa: RUF012
    batch_size: int = 1
    plan: str = ""


class Echo(api.Provider):
    name = "echo"
    version = 2
    billing = "local"
    options = EchoOptions

    def identity(self, model):
        """Two options were renamed, and their rows are kept."""
        earlier = {"batch_size": "batch", "plan": "tiers"}
        return {earlier.get(name, name): value for name, value in super().identity(model).items()}

    def call(self, request):
        return api.Reply(text='{"step": 3}', sent=dict(request.model.raw))


@dataclass(frozen=True, kw_only=True)
class OwnPrompt(api.Prompt):
    history: bool = False
    examples: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class OwnSettings(api.Settings):
    top_p: float | None = None


@api.hookimpl
def puzzlebench_games():
    return [Words()]


@api.hookimpl
def puzzlebench_providers():
    return [Echo()]


@api.hookimpl
def puzzlebench_conditions():
    standard = replace(countdown.puzzlebench_conditions()[0], game="words")
    prompt = OwnPrompt(name="own", user="é {{ left }}", examples=("a",))
    return [standard, replace(standard, name="own", prompt=prompt, settings=OwnSettings(top_p=0.5))]
