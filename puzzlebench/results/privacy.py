"""What results keep back: always the name of a level `set`, and in public any free text.

A set's name alone generates every one of its levels, the unplayed ones too.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Any

from puzzlebench.study.canonical import digest

_OPTION = "set"
_ONE_WORD = re.compile(r"[\w.+-]{0,40}")


def alias(name: object) -> str:
    """What is shown in place of a set's name. It is the same in every database."""
    return "private-" + hashlib.sha256(ascii((_OPTION, str(name))).encode()).hexdigest()[:6]


def concealed_rules(rules: Mapping[str, Any]) -> Mapping[str, Any]:
    """A row's rules with an alias for its set. Stored rules never name the default set."""
    return {name: alias(value) if name == _OPTION else value for name, value in rules.items()}


def set_names(rules: Collection[Mapping[str, Any]]) -> list[str]:
    """The sets that these stored rules name, longest first, as one name may contain another."""
    names = {str(own[_OPTION]) for own in rules if own.get(_OPTION) not in (None, "")}
    return sorted(names, key=len, reverse=True)


def concealed_title(title: str, names: Collection[str]) -> str:
    """A level's title with an alias for the set that it names."""
    # "set NAME" is tried first, so that the set "3" leaves "puzzle 3 of set 3" its number.
    for before in (rf"(?<={_OPTION} )", r"(?<![^\W_])"):
        for name in (name for name in names if name in title):
            concealed, found = re.subn(rf"{before}{re.escape(name)}(?![^\W_])", alias(name), title)
            if found:
                return concealed
    return title


def without_free_text(value: Any) -> Any:
    """Hashes the parts of a provider's options that could be a prompt, a reply or an address."""
    if isinstance(value, Mapping):
        return {key: without_free_text(item) for key, item in value.items()}
    if isinstance(value, list) or (isinstance(value, str) and not _ONE_WORD.fullmatch(value)):
        return {"hash": digest(value)}
    return value
