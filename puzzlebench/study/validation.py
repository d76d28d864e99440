"""Parses and checks TOML. A mistake becomes one line: the file, the key and the nearest choice."""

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

_DEEPEST = 40  # levels of tables and lists
_LARGEST = 10**40
_LONGEST_SHOWN = 80  # characters of a name in a message
# Found before parsing, since tomllib needs memory that grows with the square of a key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}){{{_DEEPEST * 5}}}", re.MULTILINE)
_TOO_DEEP = f"tables and lists are nested more than {_DEEPEST} deep"


@dataclass(frozen=True)
class Place:
    """A key in a file, or a command-line option."""

    source: str
    keys: tuple[str, ...] = ()

    def at(self, *keys: object) -> "Place":
        return Place(self.source, (*self.keys, *map(str, keys)))

    def __str__(self) -> str:
        keys = map(_short, self.keys)
        path = ".".join(key if re.fullmatch(r"[\w-]+", key) else json.dumps(key) for key in keys)
        return ": ".join(filter(None, (self.source, path)))

    def error(self, problem: str) -> UserError:
        return UserError(": ".join(filter(None, (str(self), problem))))

    def unknown(self, kind: str, name: str, choices: Iterable[str]) -> UserError:
        return self.error(f"unknown {kind} {_short(name)!r}; {suggestion(name, choices)}")


def suggestion(name: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    for nearest in difflib.get_close_matches(_short(name).lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest]!r}?"
    return f"choose from {', '.join(by_lower.values())}" if by_lower else "there is none to choose"


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_SHOWN else name[:_LONGEST_SHOWN] + "..."


def parse_toml(text: str, place: Place) -> dict[str, Any]:
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise place.error(f"{_TOO_DEEP} (at line {line})")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise place.error(f"not valid TOML: {error}") from None
    except RecursionError:
        raise place.error(_TOO_DEEP) from None
    except ValueError:
        raise place.error("a number in it has thousands of digits") from None
    check_size(table, place)
    return table


def check_size(value: object, place: Place, depth: int = 0) -> None:
    """Refuse nesting that would overflow the stack, and numbers that would overflow a float."""
    if depth > _DEEPEST:
        raise Place(place.source, place.keys[:3]).error(_TOO_DEEP)
    if isinstance(value, Mapping):
        for key, item in value.items():
            check_size(item, place.at(key), depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            check_size(item, place, depth + 1)
    elif isinstance(value, int) and abs(value) > _LARGEST:
        raise place.error("this number is too large")


def validate(
    shape: type[Checked], table: Mapping[str, Any], place: Place, siblings: Iterable[str] = ()
) -> Checked:
    """Check a table. `siblings` are further keys that it may hold, for suggestions."""
    for key, value in table.items():
        if key not in shape.model_fields:
            if isinstance(value, dict) and place.keys and key[:1].isdigit():
                raise place.at(key).error('a name with a dot needs quotes, as in [table."a.1"]')
            raise place.unknown("key", key, [*siblings, *shape.model_fields])
    try:
        return shape.model_validate({key: _plain_numbers(value) for key, value in table.items()})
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


def _plain_numbers(value: Any) -> object:
    """Turn NumPy's numbers and arrays into Python's, which alone a strict field takes."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain_numbers, value))
    return value.tolist() if type(value).__module__ == "numpy" else value


def validate_shared(
    core: type[Checked], plugin: type[BaseModel], table: Mapping[str, Any], place: Place
) -> tuple[Checked, Any]:
    """Check a table that holds both the core's keys and a plugin's options."""
    ours = {key: table[key] for key in table if key in core.model_fields}
    theirs = {key: table[key] for key in table if key not in ours}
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
