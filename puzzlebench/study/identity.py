"""The keys of rows, levels and cases, which decide what counts as already played.

A change to any of them would make users pay for their stored calls again.
"""

import time
from typing import Any

from puzzlebench.api import Anchor, Level, Message, ModelFacts, Prompt, Settings
from puzzlebench.play.anchors import ANCHOR
from puzzlebench.play.later_members import key_settings
from puzzlebench.play.people import BY_HAND, PERSON, hand_options, hand_protocol
from puzzlebench.study.canonical import canonical, digest, has_set, same_but_for_order, sorted_sets
from puzzlebench.study.cases import Contestant
from puzzlebench.study.redaction import STRUCK, Redactor, credentials_in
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


def message_data(message: Message) -> Fields:
    """A message as it is stored with its call, and compared when the call is replayed."""
    return dict(canonical(message))


def prompt_data(prompt: Prompt) -> Fields:
    return dict(canonical(prompt))


def level_key(tier: Tier, level: Level) -> str:
    return digest(tier.game.name, tier.name, level.data)


def level_record(tier: Tier, position: int, level: Level) -> Fields:
    return {
        "key": level_key(tier, level),
        "game": tier.game.name,
        "tier": tier.name,
        "position": position,
        "name": tier.level_name(position),
        "title": level.title.replace("\0", ""),
        "data": level.data,
    }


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
    options = dict(sorted_sets(entry.provider.identity(entry.model), entry.model.options))
    if entry.model.raw:
        options["raw"] = entry.model.raw
    if entry.provider.version != 1:
        options["provider_version"] = entry.provider.version
    keyed = key_settings(
        entry.provider, entry.model, facts, contestant.condition.settings, settings
    )
    row = _row(
        tier,
        model=entry.name,
        condition=contestant.condition.name,
        kind=entry.kind,
        provider=entry.provider.name,
        model_id=entry.model.id,
        weights=facts.weights,
        settings=keyed,
        notes=notes,
        prompt=contestant.condition.prompt,
        options=redactor.data(canonical(options)),
    )
    return row | {"settings": canonical(settings)}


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
        options=anchor.options,
    )


def person_row(tier: Tier, name: str) -> Fields:
    return _row(
        tier,
        model=name,
        condition=BY_HAND,
        kind=PERSON,
        provider=PERSON,
        model_id=name,
        weights=None,
        settings={},
        notes=[hand_protocol(tier.game)],
        prompt={},
        options=dict(hand_options(tier.game)),
    )


def may_have_older_key(row: Fields) -> bool:
    """The first release hashed a set in any order, and a token in `raw` as it was written."""
    return has_set(row) or STRUCK in str(row["options"])


def is_same_row(row: Fields, stored: Fields) -> bool:
    """Whether a stored row is this one, whatever its key."""
    redactor = Redactor(secrets=credentials_in(stored["options"]))
    stored = stored | {"options": redactor.data(stored["options"])}
    return all(same_but_for_order(row[name], stored[name]) for name in ROW_IDENTITY)


def _row(tier: Tier, **fields: Any) -> Fields:
    fields |= {"game": tier.game.name, "game_version": tier.game.version, "rules": tier.rules}
    fields = canonical(fields)
    key = digest({name: fields[name] for name in ROW_IDENTITY})
    return {"key": key, "created": time.time(), **fields}
