"""What results keep back, so that they can be published.

Every set of levels but the default one is private. Its name generates all of its levels, so the
name is never shown. Nor is a hash that could be worked out from a guessed level without the name.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from operator import attrgetter
from typing import Any

from puzzlebench.results.records import Row, StoredLevel, grouped
from puzzlebench.study.canonical import digest

_OPTION = "set"
_PRIVATE_TITLE = re.compile(r"private set|private-[0-9a-f]{6}")
_ONE_WORD = re.compile(r"[\w.+-]{0,40}")

Levels = dict[tuple[str, str], StoredLevel]  # by a row's salt and the level's stored key


@dataclass(frozen=True)
class Disclosure:
    """Whose levels, solutions, prompts and replies go with the figures."""

    public: bool = False  # nobody's
    private_levels: bool = False  # those of private sets too

    def shows(self, row: Row) -> bool:
        return not self.public and (self.private_levels or not row.salt)


EVERYTHING = Disclosure(private_levels=True)


def concealed(row: Row, disclosure: Disclosure) -> Row:
    """Return a stored row with an alias for its set, and hashes for undisclosed free text."""
    if _OPTION in row.rules:
        salt = digest("salt", row.rules[_OPTION])
        row = replace(row, rules=concealed_rules(row.rules), salt=salt)
    return row if disclosure.shows(row) else replace(row, options=_without_free_text(row.options))


def concealed_levels(played: Iterable[tuple[Row, StoredLevel]]) -> Levels:
    """Give the levels that private rows played keys that depend on the rows' salt.

    A level that two sets share is stored once, under its number and title in the first. Those would
    show that the other set has it, so it is numbered afresh there.
    """
    distinct = {(row.salt, row.game, level) for row, level in played}
    sets = Counter(level for _, _, level in distinct)
    tiers = grouped(distinct, lambda each: (each[0], each[1], each[2].tier))
    found = {}
    for (salt, _, _), own in tiers.items():
        levels = sorted((level for _, _, level in own), key=attrgetter("position", "key"))
        shared = [level for level in levels if sets[level] > 1]
        if salt:
            for position, level in enumerate(levels):
                placed = _at(level, position) if shared else level
                found[salt, level.key] = replace(placed, key=digest(salt, level.key))
        else:
            found |= {("", level.key): level for level in _made_public(levels, shared)}
    return found


def _made_public(
    levels: Collection[StoredLevel], shared: Iterable[StoredLevel]
) -> Iterator[StoredLevel]:
    """Move each level that a private set stored first to a free place in the public tier."""
    borrowed = {level for level in shared if _PRIVATE_TITLE.search(level.title)}
    taken = {level.position for level in levels if level not in borrowed}
    free = (position for position in count() if position not in taken)
    for level in sorted(borrowed, key=attrgetter("key")):
        yield replace(_at(level, next(free)), title="")


def _at(level: StoredLevel, position: int) -> StoredLevel:
    return replace(level, position=position, name=f"{level.tier}-{position:03}")


def alias(name: object) -> str:
    """Return what is shown in place of a set's name. It is the same in every database."""
    return "private-" + hashlib.sha256(ascii((_OPTION, str(name))).encode()).hexdigest()[:6]


def concealed_rules(rules: Mapping[str, Any]) -> Mapping[str, Any]:
    """Put an alias in place of the set in stored rules, which never name the default set."""
    return {name: alias(value) if name == _OPTION else value for name, value in rules.items()}


def set_names(rules: Collection[Mapping[str, Any]]) -> list[str]:
    """List the sets that these rules name, longest first, as one name may contain another."""
    names = {str(own[_OPTION]) for own in rules if own.get(_OPTION) not in (None, "")}
    return sorted(names, key=len, reverse=True)


def concealed_title(title: str, names: Collection[str]) -> str:
    """Put an alias in place of the set that a level's title names."""
    # "set NAME" is tried first, so that the set "3" leaves "puzzle 3 of set 3" its number.
    for before in (rf"(?<={_OPTION} )", r"(?<![^\W_])"):
        for name in (name for name in names if name in title):
            changed, found = re.subn(rf"{before}{re.escape(name)}(?![^\W_])", alias(name), title)
            if found:
                return changed
    return title


def _without_free_text(value: Any) -> Any:
    """Hash the parts of a provider's options that could be a prompt, a reply or an address."""
    if isinstance(value, Mapping):
        return {key: _without_free_text(item) for key, item in value.items()}
    if isinstance(value, list) or (isinstance(value, str) and not _ONE_WORD.fullmatch(value)):
        return {"hash": digest(value)}
    return value
