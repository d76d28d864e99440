"""Builds the labels of rows that share a model and a condition, such as `weights=5f0e1c2a`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import SHORT_KEY, Row


def labelled(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows with their `details`. Pass them all, so that a label is the same in every view."""
    oldest_first = sorted(rows, key=lambda row: (row.created, row.key))
    for namesakes in grouped(oldest_first, lambda row: (row.game, row.name)).values():
        details = [_details(row, namesakes) for row in namesakes]
        for row, own in zip(namesakes, details, strict=True):
            tiebreak = [f"row {row.short_key}"] if details.count(own) > 1 else []
            yield replace(row, details=(*own, *tiebreak))


def _details(row: Row, namesakes: Sequence[Row]) -> list[str]:
    details = [*row.notes, *(_setting(name, value) for name, value in sorted(row.rules.items()))]
    for describe in (_origin, _settings):
        described = [describe(other) for other in namesakes]
        details += [
            _setting(name, describe(row).get(name, "unset"))
            for name in sorted({name for fields in described for name in fields})
            if any(fields.get(name) != described[0].get(name) for fields in described)
        ]
    return details + _wording(row, namesakes)


def _origin(row: Row) -> Mapping[str, Any]:
    return {
        "provider": row.provider,
        "id": row.model_id,
        "weights": (row.weights or "unknown").rpartition(":")[2][:SHORT_KEY],
        "game version": row.game_version,
        "prompt": row.prompt.get("name"),
    }


def _settings(row: Row) -> Mapping[str, Any]:
    return {**row.options, **row.settings}


def _wording(row: Row, namesakes: Sequence[Row]) -> list[str]:
    """Numbers the wordings of one prompt, from the oldest."""
    prompts = [other.prompt for other in namesakes]
    same_name = [prompt for prompt in prompts if prompt.get("name") == row.prompt.get("name")]
    wordings = list(dict.fromkeys(map(_json, same_name)))
    return [f"wording {wordings.index(_json(row.prompt)) + 1}"] if len(wordings) > 1 else []


def _setting(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else _json(value)
    return f"{name}={text if len(text) <= 40 else text[:39] + '…'}"


def _json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
