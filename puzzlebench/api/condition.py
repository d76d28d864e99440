"""A condition: the messages that a model is shown, and the settings that it answers under."""

import difflib
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random
from typing import Any, Literal, Protocol, runtime_checkable

import jinja2

from puzzlebench.api.game import Answer, Level
from puzzlebench.api.user_input import UserError


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class ImageMessage(Message):
    """A user's message with pictures, each the bytes of a PNG file."""

    images: Sequence[bytes] = ()


@dataclass(frozen=True)
class AssistantMessage(Message):
    """An earlier reply in a conversation. `blocks` are that reply's `Reply.blocks`, unchanged."""

    thinking: str = ""
    blocks: Sequence[Mapping[str, Any]] = ()
    input_tokens: int | None = None  # as the server counted the messages before it; never sent


@dataclass(frozen=True)
class Example:
    """A worked example. Take it from a level that is in none of the game's tiers."""

    level: Any = field(hash=False)  # a `Level.data`; its start is shown as a turn would be
    reply: str  # as the model should have written it


@dataclass(frozen=True, kw_only=True)
class Extras:
    """Changes to how an episode is put to a model. They can be combined."""

    history: bool = False  # the whole episode is one conversation
    examples: Sequence[Example] = field(default=(), hash=False)  # come before the first question
    image: bool = False  # each position comes with a PNG of `Game.picture`
    turned: int | None = None  # the seed by which a `TurnsLevels` game turns each level
    # How many answers a turn may be tried on a `Simulates` game before one is played. A reply is a
    # try if it says `try: true`, as a JSON field or on a line, which the prompt must explain.
    # Templates get the further variable `tries_left`.
    tries: int = 0
    tried: str = ""  # the template that answers a try, over the view of the simulated state
    budget: bool = False  # each position ends with the turns and moves left; see `StatesBudget`
    cut_off: str = ""  # said after the `retry` note, if the token cap cut the last reply off

    def __post_init__(self) -> None:
        if self.tries < 0 or bool(self.tries) != bool(self.tried):
            raise ValueError("Extras needs both `tries` above 0 and a `tried` template, or neither")

    @property
    def converses(self) -> bool:
        """Whether the model's own replies are sent back to it."""
        return self.history or self.tries > 0


@runtime_checkable
class Simulates(Protocol):
    """Optional for a game: needed for `Extras.tries`."""

    def simulate(self, state: Any, answer: Answer) -> Any:
        """Return the state that the rules alone lead to. It is only ever viewed and drawn.

        Unlike `play`, it must give away nothing that a solver knows or that the rules hide.
        """


@runtime_checkable
class StatesBudget(Protocol):
    """Optional for a game: `Extras.budget` states this, and otherwise `most_turns_left`."""

    def budget_left(self, state: Any) -> Mapping[str, int]:
        """Return how many are left of each thing that the rules limit, such as "Moves"."""


@runtime_checkable
class TurnsLevels(Protocol):
    """Optional for a game: needed for `Extras.turned`."""

    def turned(self, level: Level, rng: Random) -> Level:
        """Rotate or mirror the puzzle, as `rng` decides."""


@runtime_checkable
class DrawsImages(Protocol):
    """Optional for a game: `Extras.image` sends this in place of a drawing of `Game.picture`."""

    def image(self, state: Any) -> bytes:
        """Draw a PNG file. Its width and height must be the same on every machine."""


PRESET_TEMPERATURE = 0.2
KILO = 1024
_CUT_OFF = "Your last reply was cut off at the token limit. Think more briefly, and then answer."
TEMPLATES = ("system", "user", "retry")
NO_EXTRAS = Extras()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a model generates. None leaves a setting to the provider or the model."""

    thinking: bool | None = None
    effort: str | None = None
    thinking_budget: int | None = None
    max_tokens: int | None = None  # thinking spends it too
    context: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """Jinja templates over the game's `view`. Their wording is part of a row's key."""

    name: str
    user: str
    system: str = ""
    retry: str = "Your last reply could not be read. Answer in exactly the format asked for."
    extras: Extras = NO_EXTRAS

    def messages(self, view: Mapping[str, Any], *, retry: bool = False) -> Sequence[Message]:
        """Write one fresh request. `retry` adds the note that follows an unreadable reply.

        Raises a UserError for a mistake in a template.
        """
        system, user = self._rendered_part("system", view), self._rendered_part("user", view)
        if retry:
            user += "\n\n" + self._rendered_part("retry", view)
        return [*([Message("system", system)] if system else []), Message("user", user)]

    def retry_note(self, view: Mapping[str, Any]) -> str:
        """Write what a conversation goes on with after an unreadable reply."""
        return self._rendered_part("retry", view)

    def result_of_try(self, view: Mapping[str, Any]) -> str:
        return self._rendered_part("tried", view)

    def _rendered_part(self, part: str, view: Mapping[str, Any]) -> str:
        source: str = getattr(self.extras if part == "tried" else self, part)
        try:
            return (self._fill_template(source, view) if "{" in source else source).strip()
        except Exception as error:
            raise template_error(self._template_place(part), error, view) from None

    def _fill_template(self, source: str, view: Mapping[str, Any]) -> str:
        return _template(source).render(view)

    def _template_place(self, part: str) -> str:
        return f"the {part} template of the prompt {self.name!r}"


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A named preset for one game. Every game needs one named `standard`."""

    game: str
    name: str
    prompt: Prompt
    settings: Settings


def variation(base: Condition, name: str, extras: Extras = NO_EXTRAS, **wording: str) -> Condition:
    """Copy `base` under another name, with these extras and any `system`, `user` or `retry`."""
    changes: dict[str, Any] = {"name": name, "extras": extras, **wording}
    prompt = replace(base.prompt, **changes)
    return Condition(game=base.game, name=name, prompt=prompt, settings=base.settings)


def native(base: Condition, *, budget: bool = True, **wording: str) -> Condition:
    """Make a game's `native`: the model thinks and samples as its maker set it, with room to.

    A game that gives none gets this of its `standard`. Give other wording if that prompt asks for
    reasoning inside the answer.
    """
    extras = replace(base.prompt.extras, budget=budget, cut_off=_CUT_OFF)
    condition = variation(base, "native", extras, **wording)
    cap = max(32 * KILO, base.settings.max_tokens or 0)
    return replace(condition, settings=Settings(max_tokens=cap))


def thinking_conditions(game: str, prompt: Prompt) -> Sequence[Condition]:
    """Make the `think-*` family, whose names mean the same caps in every game."""
    presets = {f"think-{cap}k": (cap, "medium") for cap in (2, 8, 24, 32, 64)}
    presets["think-high"] = (32, "high")
    return [
        Condition(
            game=game,
            name=name,
            prompt=prompt,
            settings=Settings(
                thinking=True, effort=effort, max_tokens=cap * KILO, temperature=PRESET_TEMPERATURE
            ),
        )
        for name, (cap, effort) in presets.items()
    ]


def template_error(
    place: str, problem: Exception | str, view: Mapping[str, Any] | None = None, line: int = 0
) -> UserError:
    """Make a one-line error with a mistake's place and, given the view, its variables."""
    if isinstance(problem, jinja2.TemplateSyntaxError):
        line, problem = problem.lineno, str(problem.message)
    elif isinstance(problem, Exception):
        frames = traceback.extract_tb(problem.__traceback__)
        line = next((f.lineno or 0 for f in reversed(frames) if f.filename == "<template>"), 0)
        problem = "it is nested too deeply" if isinstance(problem, RecursionError) else str(problem)
    text = " ".join(problem.split())[:200].rstrip(".")
    if view is not None:
        missing = re.fullmatch(r"'(\w+)' is undefined", text)
        near = difflib.get_close_matches(missing[1].lower(), list(view), n=1) if missing else []
        text += f"; did you mean {near[0]!r}?" if near else "."
        text += f" The variables are {', '.join(view)}"
    return UserError(f"{place}{f', line {line}' if line else ''}: {text}")


@cache
def _template(source: str) -> jinja2.Template:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(source)
    template.globals = dict(template.globals)  # copying Jinja's ChainMap is most of a short render
    return template
