"""Reads the config's conditions and prompts, lays them over the presets, and checks them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from os.path import expanduser
from pathlib import Path
from typing import Any

from jinja2 import meta, nodes

from puzzlebench.api import Condition, Extras, Message, Prompt, UserError, read_text
from puzzlebench.api.condition import NO_EXTRAS, TEMPLATES, template_error
from puzzlebench.play.loop import Opening, Play
from puzzlebench.play.replay import stored_extras
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.study import sandbox
from puzzlebench.study.canonical import IN_KEYS, canonical
from puzzlebench.study.config_tables import (
    ConditionKeys,
    FileKeys,
    PromptKeys,
    Scope,
    ScopeKeys,
    make_scope,
)
from puzzlebench.study.plugins import BUILT_IN, Registry
from puzzlebench.study.suites import Tier
from puzzlebench.study.validation import Place, validate

_IS_TAKEN = (
    "this is a condition of {}, whose meaning never changes; choose another name, or replace it "
    "with a condition from a plugin"
)
# A variable as str.format, string.Template or the % operator writes it, but not LaTeX's \boxed{x}.
_OTHER_PLACEHOLDER = re.compile(
    r"\\[a-z]++\{\w++\}|\$?\{ ?(\w++) ?\}|\$(\w++)(?!\$)|%\((\w++)\)[sdr]"
)
_LEVELS_COMPARED = 4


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
        """Return the condition of this name, if the game can play it."""
        if name not in self.own:
            if name in self.prompts:
                return self._with_prompt(game, name)
            return self.registry.conditions[game].get(name)
        base = self._with_prompt(game, self.own[name].prompt)
        if base is None:
            return None
        return replace(base, name=name, settings=replace(base.settings, **self.written(name)))

    def written(self, name: str) -> dict[str, Any]:
        """Return the settings that the user wrote, which must be honoured exactly."""
        return _written(self.own[name]) if name in self.own else {}

    def _with_prompt(self, game: str, prompt: str) -> Condition | None:
        if prompt in self.prompts:
            return self.prompts[prompt] if self.prompts[prompt].game == game else None
        return self.registry.preset_with_prompt(game, prompt)


def read_conditions(
    tables: FileKeys, place: Place, registry: Registry, files: Mapping[str, str]
) -> Conditions:
    """Read the conditions and prompts. `files` holds the template files read already."""
    taken = {ANCHOR: BUILT_IN} | {one.name: registry.source_of(one) for one in registry.presets()}
    worded = {one.prompt.name: registry.source_of(one) for one in registry.presets()}
    prompts = {}
    for name, table in tables.prompts.items():
        at = place.at("prompts", name)
        if holder := taken.get(name) or worded.get(name):
            raise at.error(_IS_TAKEN.format(holder))
        if not name.strip() or not name.isprintable():
            raise at.error("a prompt's name must be printable text")
        if not registry.skip_if_plugin_failed(f"prompt {name!r}", "game", table.get("game")):
            prompts[name] = prompt_condition(name, table, at, registry, files)

    known = [*worded, *prompts]
    own, scopes = {}, {}
    for name, table in tables.conditions.items():
        at = place.at("conditions", name)
        keys = validate(ConditionKeys, {"prompt": name, **table} if name in prompts else table, at)
        scopes[name] = make_scope(keys, at, registry.games, lenient=bool(registry.problems))
        if (
            name in taken.keys() - {ANCHOR}
            and table
            and table.keys() <= ScopeKeys.model_fields.keys()
        ):
            continue  # it only limits where the preset is played
        if name in taken:
            raise at.error(_IS_TAKEN.format(taken[name]))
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


@dataclass(frozen=True, kw_only=True)
class SandboxedPrompt(Prompt):
    """A prompt from a config or a database, whose templates must not be able to run code."""

    # Where each template was written, for messages. It is no part of a row's key.
    places: Mapping[str, str] = field(
        default_factory=dict, compare=False, metadata={IN_KEYS: False}
    )

    def _template_place(self, part: str) -> str:
        return self.places.get(part) or super()._template_place(part)

    def _fill_template(self, source: str, view: Mapping[str, Any]) -> str:
        return sandbox.render(source, view)


def template_files(tables: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield the prompt, the key and the name of each template file in a config not yet checked."""
    prompts = tables.get("prompts")
    for name, table in prompts.items() if isinstance(prompts, dict) else ():
        for key in (f"{part}_file" for part in TEMPLATES):
            if isinstance(table, dict) and isinstance(table.get(key), str):
                yield name, key, table[key]


def read_template(name: str, place: Place) -> str:
    """Read a template file, whose name is relative to the config's folder."""
    try:
        path = Path(place.source).parent / (name if "\0" in name else expanduser(name))
        return read_text(path, limit_mb=1)
    except UserError as problem:
        raise place.error(str(problem)) from None


def prompt_condition(
    name: str, table: Mapping[str, Any], place: Place, registry: Registry, files: Mapping[str, str]
) -> Condition:
    """Make `[prompts.NAME]` a condition of that name. `files` holds the files read already."""
    keys = validate(PromptKeys, table, place)
    if keys.game not in registry.games:
        raise place.at("game").unknown("game", keys.game, registry.games)
    base = registry.preset_with_prompt(keys.game, keys.extends or "standard")
    if base is None and keys.extends:
        known = [preset.prompt.name for preset in registry.conditions[keys.game].values()]
        raise place.at("extends").unknown("prompt", keys.extends, known)
    base = base or registry.conditions[keys.game]["standard"]
    inherited = {one.name: getattr(base.prompt, one.name) for one in fields(Prompt)}
    values: dict[str, Any] = inherited if keys.extends else {"retry": base.prompt.retry}
    values["extras"] = _extras(keys, base.prompt.extras if keys.extends else NO_EXTRAS, place)
    places = {} if keys.tried is None else {"tried": str(place.at("tried"))}
    for part in TEMPLATES:
        text, file = getattr(keys, part), getattr(keys, f"{part}_file")
        if text is not None and file is not None:
            raise place.error(f"give either {part} or {part}_file, not both")
        if file is not None:
            text = files[file] if file in files else read_template(file, place.at(f"{part}_file"))
        if text is not None:
            places[part] = file or str(place.at(part))
            _check_syntax(text, places[part])
            # Blank lines at the top stay, so that a message's line number is the file's.
            values[part] = text.rstrip()
    if not values.get("user", "").strip():
        raise place.error('give it a user template, or extends = "standard" to keep that one')
    values["name"] = name
    prompt = SandboxedPrompt(**values, places=places)
    return replace(base, name=name, prompt=prompt)


def _extras(keys: PromptKeys, inherited: Extras, place: Place) -> Extras:
    if keys.tried is not None:
        _check_syntax(keys.tried, str(place.at("tried")))
    written = keys.model_dump(include={one.name for one in fields(Extras)}, exclude_none=True)
    try:
        return replace(inherited, **written)
    except ValueError:
        raise place.error('give both tries and tried, or extends = "try-first"') from None


def _check_syntax(source: str, place: str) -> None:
    if source.lstrip().startswith("{\\rtf"):
        raise UserError(f"{place}: this is rich text (RTF); save it as plain text")
    try:
        sandbox.compiled(source)
    except Exception as error:
        raise template_error(place, error) from None


def stored_prompt(data: Mapping[str, Any], registry: Registry) -> Prompt:
    """Rebuild a stored row's prompt. A database may be a stranger's, so unless the same prompt is
    installed, it is rendered in the sandbox."""
    for presets in registry.conditions.values():
        for preset in presets.values():
            if preset.prompt.name == data["name"] and canonical(preset.prompt) == data:
                return preset.prompt
    known = {one.name for one in fields(Prompt)}
    values = {name: value for name, value in data.items() if name in known}
    return replace(SandboxedPrompt(**values), extras=stored_extras(data))


def check_prompt(tier: Tier, condition: Condition) -> None:
    """Fill in the prompt for the tier's first levels, and raise a UserError for a mistake in it."""
    openings = _first_openings(tier)
    first = next(openings, None)
    if first is None:
        return
    prompt, extras = condition.prompt, condition.prompt.extras
    view = tier.game.view(first.state)
    variables = {**view, "tries_left": extras.tries} if extras.tries else view
    if isinstance(prompt, SandboxedPrompt):
        for part, place in prompt.places.items():
            source = getattr(extras if part == "tried" else prompt, part)
            _check_variables(source, place, variables)
    prompt.messages(variables, retry=tier.game.retries > 0)
    if extras.tries:
        prompt.result_of_try(variables)

    shown, hides_the_level = _first_messages(first, prompt), False
    for other in openings:
        if not shown or _first_messages(other, prompt) != shown:
            return
        # Levels may look alike by the rules, as in a game with a hidden code.
        hides_the_level = hides_the_level or tier.game.view(other.state) != view
    if hides_the_level:
        problem = f"it is the same for different levels of {tier.name}, so it shows no puzzle"
        raise template_error(f"the prompt {prompt.name!r}", problem, variables)


def _first_openings(tier: Tier) -> Iterator[Opening]:
    with suppress(Exception):  # a level that cannot start is reported by its own case
        for position in range(tier.size(_LEVELS_COMPARED)):
            opening = Opening.of(tier.game, tier.name, tier.level(position), tier.options)
            tier.game.view(opening.state)
            yield opening


def _first_messages(opening: Opening, prompt: Prompt) -> Sequence[Message]:
    try:
        question = Play(opening, prompt).question
    except UserError:  # the game lacks what the prompt's extras need
        raise
    except Exception:  # the level's own case will report this
        return ()
    return question.messages if question else ()


def _check_variables(source: str, place: str, view: Mapping[str, Any]) -> None:
    """Refuse an unknown or stray variable, even in a branch that the first turn does not take."""
    tree = sandbox.environment().parse(source)
    guarded = {
        node.node.name
        for node in tree.find_all((nodes.Test, nodes.Filter))
        if isinstance(node, nodes.Test | nodes.Filter)
        and node.name in ("defined", "undefined", "default", "d")
        and isinstance(node.node, nodes.Name)
    }
    names = list(tree.find_all(nodes.Name))
    assigned = {node.name for node in names if node.ctx != "load"}
    with sandbox.metering():
        unknown = meta.find_undeclared_variables(tree) - guarded - assigned - view.keys()
    for node in names:
        if node.name in unknown:
            raise template_error(place, f"{node.name!r} is undefined", view, node.lineno)
    for text in tree.find_all(nodes.TemplateData):
        for found in _OTHER_PLACEHOLDER.finditer(text.data):
            name = found[found.lastindex or 0]
            name = name if name in view else name.lower()
            if name in view:
                problem = f"{found[0]} would be sent as it is; write {{{{ {name} }}}}"
                line = text.lineno + text.data.count("\n", 0, found.start())
                raise template_error(place, problem, line=line)
