"""Turning a mistake in a TOML file into one line: the file, the key and the nearest choice."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from puzzlebench.api import UserError

Checked = TypeVar("Checked", bound=BaseModel)


@dataclass(frozen=True)
class Place:
    """A key in a file, or a command-line option."""

    source: str
    keys: tuple[str, ...] = ()

    def at(self, *keys: object) -> "Place":
        return Place(self.source, (*self.keys, *map(str, keys)))

    def error(self, problem: str) -> UserError:
        path = ".".join(
            key if re.fullmatch(r"[\w-]+", key) else json.dumps(key) for key in self.keys
        )
        return UserError(": ".join(filter(None, (self.source, path, problem))))

    def unknown(self, kind: str, name: str, choices: Iterable[str]) -> UserError:
        return self.error(f"unknown {kind} {name!r}; {suggestion(name, choices)}")


def suggestion(name: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    for nearest in difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest]!r}?"
    return f"choose from {', '.join(by_lower.values())}" if by_lower else "there is none to choose"


def parse_toml(text: str, place: Place) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise place.error(f"not valid TOML: {error}") from None


def validate(
    shape: type[Checked], table: Mapping[str, Any], place: Place, siblings: Iterable[str] = ()
) -> Checked:
    """`siblings` are further keys that the same table may hold, for suggestions."""
    for key, value in table.items():
        if key not in shape.model_fields:
            if isinstance(value, dict) and place.keys and key[:1].isdigit():
                raise place.at(key).error('a name with a dot needs quotes, as in [table."a.1"]')
            raise place.unknown("key", key, [*siblings, *shape.model_fields])
    try:
        return shape.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda item: item["type"] == "missing")
        where = place.at(*first["loc"])
        if first["type"] == "literal_error":
            choices = re.findall(r"'([^']*)'", first.get("ctx", {})["expected"])
            raise where.unknown("value", str(first["input"]), choices) from None
        raise where.error(
            _PLAINER.get(first["type"], first["msg"].removeprefix("Value error, "))
        ) from None


def validate_shared(
    core: type[Checked], plugin: type[BaseModel], table: Mapping[str, Any], place: Place
) -> tuple[Checked, Any]:
    """Check a table that holds both the core's keys and a plugin's."""
    ours = {key: value for key, value in table.items() if key in core.model_fields}
    theirs = {key: value for key, value in table.items() if key not in ours}
    options = validate(plugin, theirs, place, siblings=core.model_fields)
    return validate(core, ours, place), options


_PLAINER = {
    "missing": "this key is required",
    "dict_type": "must be a table",
    "list_type": "must be a list, in [brackets]",
    "string_type": 'must be text, in "quotes"',
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
}
