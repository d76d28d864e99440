"""The keys of rows, levels and cases, which decide what counts as already played.

A change to any of them would make users pay for their stored calls again.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from puzzlebench.api import Anchor, Level, Message, ModelFacts, Prompt, Settings
from puzzlebench.play.loop import Question
from puzzlebench.play.scripted import ANCHOR, BY_HAND, IMPORTED, PERSON, hand_options, hand_protocol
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
    """Return a message as it is stored with its call, and compared when that is replayed."""
    if type(message) is Message:  # as nearly all are; this is many times faster
        return dict(vars(message))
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


@lru_cache(maxsize=4096)  # a case asks for its own and its anchors' several times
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
    configured = contestant.model
    options = dict(
        sorted_sets(configured.provider.identity(configured.model), configured.model.options)
    )
    if configured.model.raw:
        options["raw"] = configured.model.raw
    if configured.provider.version != 1:
        options["provider_version"] = configured.provider.version
    keyed = configured.provider.key_settings(
        configured.model, facts, contestant.condition.settings, settings
    )
    row = _row(
        tier,
        model=configured.name,
        condition=contestant.condition.name,
        kind=configured.kind,
        provider=configured.provider.name,
        model_id=configured.model.id,
        weights=facts.weights,
        settings=keyed,
        notes=notes,
        prompt=contestant.condition.prompt,
        options=redactor.data(canonical(options)),
    )
    series = configured.keys.series or ("training" if configured.keys.step is not None else None)
    return row | {"settings": canonical(settings), "step": configured.keys.step, "series": series}


def anchor_row(tier: Tier, anchor: Anchor[Any]) -> Fields:
    return _row_without_provider(tier, anchor.name, ANCHOR, ANCHOR, anchor.options)


def person_row(tier: Tier, name: str) -> Fields:
    options, notes = dict(hand_options(tier.game)), [hand_protocol(tier.game)]
    return _row_without_provider(tier, name, PERSON, BY_HAND, options, notes)


def imported_row(tier: Tier, model: str) -> Fields:
    options = dict(tier.game.one_turn_options)
    return _row_without_provider(tier, model, IMPORTED, IMPORTED, options)


def _row_without_provider(
    tier: Tier,
    name: str,
    kind: str,
    condition: str,
    options: Mapping[str, Any],
    notes: Sequence[str] = (),
) -> Fields:
    return _row(
        tier,
        model=name,
        condition=condition,
        kind=kind,
        provider=kind,
        model_id=name,
        weights=None,
        settings={},
        notes=list(notes),
        prompt={},
        options=options,
    )


def may_have_older_key(row: Fields) -> bool:
    """Tell whether format 0001 may have keyed this row by a set's order or a token in `raw`."""
    return has_set(row) or STRUCK in str(row["options"])


def is_same_row(row: Fields, stored: Fields) -> bool:
    """Tell whether a stored row is this one, whatever its key."""
    redactor = Redactor(secrets=credentials_in(stored["options"]))
    stored = stored | {"options": redactor.data(stored["options"])}
    return all(same_but_for_order(row[name], stored[name]) for name in ROW_IDENTITY)


def _row(tier: Tier, **fields: Any) -> Fields:
    fields |= {"game": tier.game.name, "game_version": tier.game.version, "rules": tier.rules}
    fields = canonical(fields)
    key = digest({name: fields[name] for name in ROW_IDENTITY})
    return {"key": key, "created": time.time(), **fields}


# A call that continues a conversation stores only what it adds, after this message, which stands
# for the rest. Otherwise an episode's size would grow with the square of its turns.
# It is stored, and compared when a case resumes, so it must never change.
SO_FAR = {"role": "history", "text": "(the messages of the previous call, and its reply)"}

StoredCall = Mapping[str, Any]


def stored_messages(question: Question) -> list[Fields]:
    new = [message_data(message) for message in question.messages[question.repeated :]]
    return [dict(SO_FAR), *new] if question.repeated else new


def with_whole_messages(calls: Iterable[StoredCall]) -> Iterator[StoredCall]:
    """Yield each call with all the messages that it sent. `calls` are one episode's, in order."""
    replied: list[tuple[StoredCall, list[Fields]]] = []
    for call in calls:
        messages = call["messages"]
        if messages[:1] == [SO_FAR] and (so_far := _so_far(call, replied)):
            messages = [*so_far, *messages[1:]]
        if call["stop_reason"]:
            replied.append((call, [*messages, {"role": "assistant", "text": call["text"]}]))
        yield {**call, "messages": messages}


def _so_far(call: StoredCall, replied: Sequence[tuple[StoredCall, list[Fields]]]) -> list[Fields]:
    """Find the conversation that a call continued. A reply set aside is marked as failed."""
    if call["failure"] is None:
        return next((said for one, said in reversed(replied) if one["failure"] is None), [])
    earlier = {
        one["started"]: said
        for one, said in replied
        if one["started"] <= call["started"]
        and (one["turn"], one["attempt"]) < (call["turn"], call["attempt"])
    }
    return earlier[max(earlier)] if earlier else []
