"""Turns a value into the plain data that is hashed into a key and stored beside it.

A key decides whether a paid call is made again. So this data must not depend on the hash seed, on
a memory address, or on a field that a later release adds to one of our classes.
"""

import datetime
import hashlib
import json
import struct
from collections.abc import Collection, Mapping, Set
from dataclasses import MISSING, Field, fields, is_dataclass
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from puzzlebench.api import (
    AssistantMessage,
    Example,
    Extras,
    ImageMessage,
    Message,
    Prompt,
    Settings,
)

IN_KEYS = "puzzlebench_in_keys"  # False in a field's metadata leaves the field out
_OUR_FIELDS = frozenset(
    field
    for kind in (Prompt, Extras, Example, Settings, ImageMessage, AssistantMessage)
    for field in fields(kind)
)
# These are always written. Any other field of ours is written only when it is not at its default.
_ALWAYS = {Prompt: ("name", "user", "system", "retry"), Message: ("role", "text")}
_WRITTEN_AS_TEXT = (PurePath, datetime.date, datetime.time, Decimal, UUID)


class SortedSet(list[Any]):
    """The members of a set, in order. The first release stored them in any order."""


def canonical(value: Any) -> Any:
    """Convert a value to JSON data. Raises a TypeError for one that has no stable form."""
    if isinstance(value, Enum) and not isinstance(value, str | int | float):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, Set | SortedSet):
        return SortedSet(sorted(map(canonical, value), key=as_json))
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return canonical(_fields_in_use(value))
    if isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    raise TypeError(
        f"a {type(value).__name__} has no stable form, so it cannot be part of a key; "
        "use text, numbers, lists, sets and tables"
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(as_json(canonical(parts)).encode()).hexdigest()[:24]


def as_json(data: Any) -> str:
    return json.dumps(data, sort_keys=True)


def is_our_field(value: Any, name: str) -> bool:
    """Tell our field from one of that name in a plugin's subclass, which stored keys hold."""
    return value.__dataclass_fields__.get(name) in _OUR_FIELDS


def sorted_sets(dumped: Any, source: Any) -> Any:
    """Sort the lists in `dumped` that pydantic made from sets in `source`."""
    if isinstance(source, BaseModel) or (is_dataclass(source) and hasattr(source, "__dict__")):
        source = vars(source)
    if isinstance(dumped, Mapping) and isinstance(source, Mapping):
        by_name = {str(getattr(name, "value", name)): item for name, item in source.items()}
        return {name: sorted_sets(item, by_name.get(name)) for name, item in dumped.items()}
    if not (isinstance(dumped, list) and isinstance(source, Collection)):
        return dumped
    if len(dumped) == len(source):
        dumped = [sorted_sets(item, part) for item, part in zip(dumped, source, strict=True)]
    return canonical(SortedSet(dumped)) if isinstance(source, Set) else dumped


def same_but_for_order(data: Any, stored: Any) -> bool:
    """Tell whether `stored` is `data`, with the members of each set in any order."""
    if isinstance(data, dict) and isinstance(stored, dict):
        return data.keys() == stored.keys() and all(
            same_but_for_order(item, stored[name]) for name, item in data.items()
        )
    if not (isinstance(data, list) and isinstance(stored, list) and len(data) == len(stored)):
        return as_json(data) == as_json(stored)
    if not isinstance(data, SortedSet) or not has_set(list(data)):
        ordered = sorted(stored, key=as_json) if isinstance(data, SortedSet) else stored
        return all(map(same_but_for_order, data, ordered))
    return all(any(same_but_for_order(item, other) for other in stored) for item in data)


def has_set(data: Any) -> bool:
    if isinstance(data, dict):
        return any(map(has_set, data.values()))
    return isinstance(data, SortedSet) or (isinstance(data, list) and any(map(has_set, data)))


def _fields_in_use(value: Any) -> dict[str, Any]:
    always = [name for kind, names in _ALWAYS.items() if isinstance(value, kind) for name in names]
    used = {
        field.name: getattr(value, field.name)
        for field in fields(value)
        if field.metadata.get(IN_KEYS, True)
        and (field.name in always or field not in _OUR_FIELDS or _is_used(value, field))
    }
    if isinstance(value, Settings):
        return {name: item for name, item in used.items() if item is not None}
    if isinstance(value, AssistantMessage):
        # The earlier call holds the rest already, and it is read back from it.
        return {name: item for name, item in used.items() if name in _ALWAYS[Message]}
    if isinstance(value, ImageMessage) and value.images:
        # Not the bytes: they differ between versions of zlib, and a case could then not resume.
        used["images"] = [png_size(png) for png in value.images]
    return used


def _is_used(owner: Any, field: Field[Any]) -> bool:
    value = getattr(owner, field.name)
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return bool(value != default) and not (value == [] and default == ())


def png_size(png: bytes) -> tuple[int, int] | None:
    """Return the width and height in pixels, or None if this is not a PNG file."""
    if png[12:16] != b"IHDR" or len(png) < 24:
        return None
    width, height = struct.unpack(">II", png[16:24])
    return width, height
