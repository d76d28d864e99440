"""The `[conditions.NAME]` and `[prompts.NAME]` tables of the config, laid over the presets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from puzzlebench.api import Condition
from puzzlebench.play.anchors import ANCHOR
from puzzlebench.study.config_keys import ConditionKeys, FileKeys, ScopeKeys
from puzzlebench.study.prompts import prompt_condition
from puzzlebench.study.registry import Registry
from puzzlebench.study.scope import Scope, make_scope
from puzzlebench.study.validation import Place, validate

_IS_PRESET = "this is a preset, whose meaning never changes; choose another name"


@dataclass(frozen=True)
class Conditions:
    registry: Registry
    prompts: Mapping[str, Condition]  # each `[prompts.NAME]` is also a condition of that name
    own: Mapping[str, ConditionKeys]
    scopes: Mapping[str, Scope]

    def names(self) -> list[str]:
        presets = (preset.name for preset in self.registry.presets())
        return list(dict.fromkeys([*presets, *self.prompts, *self.own]))

    def get(self, game: str, name: str) -> Condition | None:
        """The condition of this name, if the game can play it."""
        if name not in self.own:
            if name in self.prompts:
                return self._with_prompt(game, name)
            return self.registry.conditions[game].get(name)
        base = self._with_prompt(game, self.own[name].prompt)
        if base is None:
            return None
        return replace(base, name=name, settings=replace(base.settings, **self.written(name)))

    def written(self, name: str) -> dict[str, Any]:
        """The settings that the user wrote, which must be honoured exactly."""
        return _written(self.own[name]) if name in self.own else {}

    def misleading_names(self) -> Iterator[str]:
        """A warning for each own condition that has a built-in one's name, but not its prompt."""
        prompts = {one.name for one in self.registry.presets() if one.name == one.prompt.name}
        for name, keys in self.own.items():
            if name in prompts and "prompt" not in keys.model_fields_set:
                yield (
                    f"[conditions.{name}] plays the standard prompt, in place of the built-in "
                    f'{name}; add prompt = "{name}" to keep that, or prompt = "standard"'
                )

    def _with_prompt(self, game: str, prompt: str) -> Condition | None:
        if prompt in self.prompts:
            return self.prompts[prompt] if self.prompts[prompt].game == game else None
        return self.registry.preset_with_prompt(game, prompt)


def read_conditions(
    tables: FileKeys, place: Place, registry: Registry, files: Mapping[str, str]
) -> Conditions:
    """`files` holds the template files that have been read already."""
    fixed = [preset for preset in registry.presets() if not registry.gives_way(preset)]
    taken = {ANCHOR, *(preset.name for preset in fixed)}
    prompts = {}
    for name, table in tables.prompts.items():
        at = place.at("prompts", name)
        if name in taken or any(preset.prompt.name == name for preset in fixed):
            raise at.error(_IS_PRESET)
        if not name.strip() or not name.isprintable():
            raise at.error("a prompt's name must be printable text")
        if not registry.excuses(f"prompt {name!r}", "game", table.get("game")):
            prompts[name] = prompt_condition(name, table, at, registry, files)

    presets = {preset.name for preset in registry.presets()}
    known = [*(preset.prompt.name for preset in registry.presets()), *prompts]
    own, scopes = {}, {}
    for name, table in tables.conditions.items():
        at = place.at("conditions", name)
        keys = validate(ConditionKeys, {"prompt": name, **table} if name in prompts else table, at)
        scopes[name] = make_scope(keys, at, registry)
        if name in presets and table and table.keys() <= ScopeKeys.model_fields.keys():
            continue  # it only limits where the preset is played
        if name in taken:
            raise at.error(_IS_PRESET)
        if keys.prompt not in known and not registry.problems:
            raise at.at("prompt").unknown("prompt", keys.prompt, known)
        _check_thinking(keys, at)
        own[name] = keys
    return Conditions(registry, prompts, own, scopes)


def _written(keys: ConditionKeys) -> dict[str, Any]:
    written = keys.model_dump(exclude={"prompt", *ScopeKeys.model_fields}, exclude_none=True)
    if keys.thinking is None and (keys.effort or keys.thinking_budget):
        written["thinking"] = keys.effort != "none"
    return written


def _check_thinking(keys: ConditionKeys, place: Place) -> None:
    if keys.thinking is False and (keys.thinking_budget or keys.effort not in (None, "none")):
        raise place.error("an effort or a thinking_budget needs thinking on")
    if _written(keys).get("thinking") and keys.max_tokens is None:
        raise place.error("thinking spends the output cap, so set max_tokens")
