"""Describes a Python function, so that another one under the same name is noticed."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

_PLAIN = str | bytes | int | float | PurePath | None
_READS_OUTER = ("LOAD_GLOBAL", "LOAD_DEREF")
_WRITES_OUTER = ("STORE_GLOBAL", "STORE_DEREF")


class Fingerprint:
    """A function's code, with the constants and the rest of its module's code that it reaches.

    What the function itself changes as it runs is its state, and is left out. So are the objects
    that it uses, such as a network, which can be compared only within one process.
    """

    def __init__(self, function: object) -> None:
        self._module = _module_of(function)
        self._state: set[str] = set()  # the outer names whose values it changes
        for _ in range(2):  # a helper that is reached last may change what was read first
            self._seen: set[int] = set()
            self._objects: list[tuple[int, str]] = []
            text = "\n".join(self._describe(function))
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
        self.code = f"{sys.implementation.cache_tag} {digest}"

    def uses_other_objects(self, earlier: "Fingerprint") -> bool:
        """Tell whether an object has been replaced by one with other plain attributes."""
        pairs = zip(self._objects, earlier._objects, strict=False)
        return any(now[0] != then[0] and now[1] != then[1] for now, then in pairs)

    def _describe(self, value: object) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, frozenset):
            yield from sorted(repr(item) for item in value if isinstance(item, _PLAIN))
        elif isinstance(value, tuple):
            for item in value:
                yield from self._describe(item)
        elif id(value) not in self._seen:
            self._seen.add(id(value))
            yield from self._describe(self._parts(value))

    def _parts(self, value: Any) -> tuple[object, ...]:
        if isinstance(value, partial):
            return value.func, value.args, tuple(value.keywords.items())
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, FunctionType):
            return self._code_of(value) if value.__module__ == self._module else ()
        if isinstance(value, type):
            members = vars(value).values() if value.__module__ == self._module else ()
            return tuple(filter(inspect.isfunction, members))
        if isinstance(value, ModuleType):
            return ()
        fields = getattr(value, "__dict__", {})
        if type(value).__module__.partition(".")[0] not in sys.stdlib_module_names:
            plain = {name: one for name, one in fields.items() if isinstance(one, _PLAIN)}
            self._objects.append((id(value), repr(plain)))
        return type(value), fields.get("__wrapped__")

    def _code_of(self, function: FunctionType) -> tuple[object, ...]:
        """List a function's defaults, its instructions, and the outer values that it only reads."""
        steps = list(_instructions(function.__code__))
        outer = dict(function.__globals__)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with suppress(ValueError):  # it has no value yet
                outer[name] = cell.cell_contents
        parts: list[object] = [function.__defaults__, *(function.__kwdefaults__ or {}).items()]
        for place, step in enumerate(steps):
            parts += [step.opname, step.argval]
            value = outer.get(step.argval) if step.opname in _READS_OUTER else None
            if isinstance(value, dict | list) and step.opname == "LOAD_GLOBAL":
                if not _only_looks_up(steps[place + 1 : place + 3]):
                    self._state.add(step.argval)
                value = tuple(value.items() if isinstance(value, dict) else value)
            if step.opname in _WRITES_OUTER:
                self._state.add(step.argval)
            elif step.opname in _READS_OUTER and step.argval not in self._state:
                parts.append(value)
        return tuple(parts)


def _module_of(function: object) -> str | None:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)


def _only_looks_up(following: Sequence[dis.Instruction]) -> bool:
    """Tell whether these instructions read a table as `**table` or `table["name"]` does."""
    first, last = following[0], following[-1]
    is_index = last.opname == "BINARY_SUBSCR" or last.argrepr == "[]"
    return first.opname == "DICT_MERGE" or (first.opname == "LOAD_CONST" and is_index)
