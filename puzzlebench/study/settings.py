"""Works out the settings that a model will run under, from those that its condition asks for."""

from dataclasses import asdict, replace

from puzzlebench.api import ModelFacts, Settings
from puzzlebench.api.condition import extras_of
from puzzlebench.play.later_members import request_features
from puzzlebench.study import raw
from puzzlebench.study.canonical import is_our_field
from puzzlebench.study.cases import Contestant
from puzzlebench.study.config import Config

_OPT_IN = ("top_p", "top_k")
_CONVERSATION_ROOM = 24 * 1024  # tokens: some sixty turns of a small board and a short reply


def resolve_settings(
    contestant: Contestant, facts: ModelFacts, config: Config
) -> tuple[Settings, list[str]]:
    """The settings that will run, and notes on how they differ from the condition's."""
    entry, condition = contestant.model, contestant.condition
    problem = raw.cost_problem(entry.model.raw, entry.model.id, own_price=entry.price is not None)
    if problem and entry.kind == "paid":
        raise entry.place.at("raw").error(problem)
    wanted = asked = condition.settings
    if limit := entry.keys.output_limit:
        asked = replace(wanted, max_tokens=min(limit, wanted.max_tokens or limit))
    # A provider that does not list one of these would ignore it, and the row would claim it.
    unknown = [name for name in _OPT_IN if name not in request_features(entry.provider)]
    asked = replace(asked, **{name: None for name in unknown if is_our_field(asked, name)})
    settings = entry.provider.adapt(entry.model, facts, asked)
    if extras_of(condition.prompt).converses and settings.context and not asked.context:
        # The provider chose that context for a single question.
        asked = replace(asked, context=settings.context + _CONVERSATION_ROOM)
        settings = entry.provider.adapt(entry.model, facts, asked)

    for key, value in config.conditions.written(condition.name).items():
        nearest = asdict(settings)[key]
        if nearest != value:
            remedy = "leave it out" if nearest is None else f"the nearest is {_toml(nearest)}"
            raise config.place.at("conditions", condition.name, key).error(
                f"model {entry.name!r} ({entry.provider.name}) cannot honour {_toml(value)}; "
                f"{remedy}"
            )
    return settings, _notes(wanted, settings) + ["raw override"] * bool(entry.model.raw)


def _notes(wanted: Settings, got: Settings) -> list[str]:
    notes = []
    if wanted.thinking is not None and got.thinking != wanted.thinking:
        state = {None: "model default", False: "off", True: got.effort or "on"}[got.thinking]
        notes.append(f"thinking {state}")
    elif wanted.effort and got.effort not in (None, wanted.effort):
        notes.append(f"effort {got.effort}")
    elif wanted.effort not in (None, "medium") and not got.effort:
        notes.append("no effort levels")  # medium only ever applies where a model has efforts
    if got.thinking_budget and got.thinking_budget != wanted.thinking_budget:
        notes.append(f"thinking budget {got.thinking_budget:,}")
    if wanted.max_tokens and got.max_tokens != wanted.max_tokens:
        notes.append(f"cap {got.max_tokens:,}" if got.max_tokens else "uncapped")
    if wanted.context and got.context != wanted.context:
        notes.append(f"context {got.context:,}" if got.context else "default context")
    if wanted.temperature is not None and got.temperature != wanted.temperature:
        fixed = got.temperature is not None
        notes.append(f"temperature {got.temperature}" if fixed else "default temperature")
    for name in _OPT_IN:
        if getattr(wanted, name) not in (None, value := getattr(got, name)):
            notes.append(f"default {name}" if value is None else f"{name} {value}")
    return notes


def _toml(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else repr(value)
