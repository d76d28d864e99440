"""A condition: the prompt that a model is shown, and the settings it answers under."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from puzzlebench.api.messages import Message

PRESET_TEMPERATURE = 0.2
KILO = 1024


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

    def messages(self, view: Mapping[str, Any], *, retry: bool = False) -> Sequence[Message]:
        """One fresh request. `retry` adds the note that follows an unreadable reply."""
        system, user = _render(self.system, view), _render(self.user, view)
        if retry:
            user += "\n\n" + _render(self.retry, view)
        return [*([Message("system", system)] if system else []), Message("user", user)]


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A named preset for one game. Every game needs one named `standard`."""

    game: str
    name: str
    prompt: Prompt
    settings: Settings


def thinking_conditions(game: str, prompt: Prompt) -> Sequence[Condition]:
    """The `think-*` family, whose names mean the same caps in every game."""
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


def _render(source: str, view: Mapping[str, Any]) -> str:
    return _template(source).render(view).strip() if "{" in source else source.strip()


@cache
def _template(source: str) -> jinja2.Template:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(source)
