"""Reads a plan from a reply, for a game whose moves have names of its own choosing."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from puzzlebench.api.answers import last_answer
from puzzlebench.api.state_space import StateSpace

# What tells moves apart: words, numbers and signs, but not the dash that joins two of them.
_ATOM = re.compile(r"\d++|[^\W\d]++|[+*/<←]|(?<![\w)\]])-(?=\d)")
_LINKING_WORDS = ("move", "from", "to", "into", "onto")
_NUMBERING = re.compile(r"(?m)^[ \t]*+(?:\d++[.)]|[-*])[ \t]++(?=\S)")
_ROUND_BRACKETS = str.maketrans("[]", "()")
_SEPARATORS = (r"[\n;]", r"[\n;,]", r"[\n;,]|→|->", r"[\s;,]", r"(?<=[)\]])[\s;,]*+")


def read_plan(reply: str, space: StateSpace, position: Hashable) -> list[str] | None:
    """Return the names of the moves in the reply's answer, legal or not."""

    def plan_in(fields: Mapping[str, Any]) -> list[str] | None:
        ways = [*_ways_to_split(fields["moves"]), _run_together(fields["moves"], space)]
        return next(filter(None, (_resolved(parts, space, position) for parts in ways)), None)

    return last_answer(reply, "moves", plan_in)


def _resolved(parts: Sequence[str], space: StateSpace, position: Hashable) -> list[str] | None:
    """Return the moves that the parts name, or None if any part is no move of this game."""
    names, onward, plan = _Names.of(space), space.successors(position), []
    for part in parts:
        name = part if part in onward else names.meant_by(part, onward)
        if name is None:
            return None
        plan.append(name)
        onward = space.successors(onward[name]) if name in onward else {}
    return plan


def _ways_to_split(value: object) -> Iterator[list[str]]:
    """Yield the ways in which a value may be a list of moves, the likeliest first."""
    if isinstance(value, list):
        yield [str(item).strip() for item in value]
        if value:
            yield [str(value)]  # one move, such as (0, 1)
    elif isinstance(value, str | int):
        text = _NUMBERING.sub("", str(value)).strip().removesuffix(".")
        if text[:1] + text[-1:] == "[]":
            text = text[1:-1]
        for separator in _SEPARATORS:
            parts = (part.strip(" \t\r\"'") for part in re.split(separator, text))
            yield list(filter(None, parts))


def _run_together(value: object, space: StateSpace) -> list[str]:
    """Split a plan such as "UUL", in a game whose moves are all single letters."""
    are_letters = all(len(name) == 1 and name.isalpha() for name in space.move_names)
    letters = value.strip().removesuffix(".") if are_letters and isinstance(value, str) else ""
    return list(letters) if set(letters) <= space.move_names else []


@dataclass(frozen=True)
class _Names:
    """Recognises the names of a game's moves, however they are spaced or punctuated."""

    known: Collection[str]
    by_atoms: Mapping[tuple[str, ...], Sequence[str]]
    shapes: Collection[str]

    @staticmethod
    @lru_cache(maxsize=8)
    def of(space: StateSpace) -> "_Names":
        by_atoms: dict[tuple[str, ...], list[str]] = {}
        for name in space.move_names:
            by_atoms.setdefault(_atoms(name), []).append(name)
        return _Names(space.move_names, by_atoms, set(map(_shape, space.move_names)))

    def meant_by(self, written: str, legal: Collection[str]) -> str | None:
        """Return the move that is meant, or the text itself if it only has a move's shape."""
        if written in self.known:
            return written
        atoms = _atoms(written)
        alike = {*self.by_atoms.get(atoms, ()), *(name for name in legal if _atoms(name) == atoms)}
        if atoms and alike:
            return alike.pop() if len(alike) == 1 else None
        return written if _shape(written) in self.shapes else None


def _atoms(name: str) -> tuple[str, ...]:
    return tuple(atom for atom in _ATOM.findall(name.casefold()) if atom not in _LINKING_WORDS)


def _shape(name: str) -> str:
    text = re.sub(r"\d++", "0", name.casefold().translate(_ROUND_BRACKETS).replace(", ", ","))
    return re.sub(r"(?<![a-z])[a-z](?![a-z])", "a", text)
