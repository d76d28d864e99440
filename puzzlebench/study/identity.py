"""Keys, which decide what counts as already played. Changing one orphans stored results."""

import hashlib
import json
import time
from dataclasses import asdict
from typing import Any

from puzzlebench.api import Anchor, Level, Message, ModelFacts, Prompt, Settings
from puzzlebench.study.cases import Contestant
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.registry import ANCHOR
from puzzlebench.study.suites import Tier

Fields = dict[str, Any]

# The fields of a row that go into its key, with what to call a change in each.
ROW_IDENTITY = {
    "game": "game",
    "game_version": "game version",
    "rules": "rules",
    "model": "name",
    "condition": "condition",
    "provider": "provider",
    "model_id": "model id",
    "weights": "weights",
    "settings": "settings",
    "prompt": "prompt",
    "options": "options",
}


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def message_data(message: Message) -> Fields:
    """A message as it is stored with its call, and compared when the call is replayed."""
    return {"role": message.role, "text": message.text}


def prompt_data(prompt: Prompt) -> Fields:
    return asdict(prompt)


def level_key(tier: Tier, level: Level) -> str:
    return digest(tier.game.name, tier.name, level.data)


def case_key(row: str, level: str, repeat: int) -> str:
    return digest(row, level, repeat)


def model_row(
    tier: Tier,
    contestant: Contestant,
    facts: ModelFacts,
    settings: Settings,
    notes: list[str],
    redactor: Redactor,
) -> Fields:
    entry = contestant.model
    options = dict(entry.provider.identity(entry.model))
    if entry.model.raw:
        options["raw"] = entry.model.raw
    if entry.provider.version != 1:
        options["provider_version"] = entry.provider.version
    return _row(
        tier,
        model=entry.name,
        condition=contestant.condition.name,
        kind=entry.kind,
        provider=entry.provider.name,
        model_id=entry.model.id,
        weights=facts.weights,
        settings={name: value for name, value in asdict(settings).items() if value is not None},
        notes=notes,
        prompt=asdict(contestant.condition.prompt),
        options=redactor.data(options),
    )


def anchor_row(tier: Tier, anchor: Anchor[Any]) -> Fields:
    return _row(
        tier,
        model=anchor.name,
        condition=ANCHOR,
        kind=ANCHOR,
        provider=ANCHOR,
        model_id=anchor.name,
        weights=None,
        settings={},
        notes=[],
        prompt={},
        options=dict(anchor.options),
    )


def _row(tier: Tier, **fields: Any) -> Fields:
    fields |= {"game": tier.game.name, "game_version": tier.game.version, "rules": tier.rules}
    key = digest({name: fields[name] for name in ROW_IDENTITY})
    return {"key": key, "created": time.time(), **fields}
