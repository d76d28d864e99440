"""Makes a Python function into a model, and notices when another function takes its name."""

import dis
import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from puzzlebench.api import (
    Model,
    ModelFacts,
    Options,
    Provider,
    Reply,
    Request,
    Settings,
    UserError,
    without_thinking,
)
from puzzlebench.play.scripted import FUNCTION

# It is given chat messages, each a dict of `role` and `content`, and perhaps a `CallContext`.
ModelFunction = Callable[..., str | Reply | Awaitable[str | Reply]]

_THINK_TAG = re.compile(r"</?think(?:ing)?>")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class CallContext:
    """The second argument of a function that takes two."""

    settings: Settings  # the condition's, which the function must honour
    seed: int  # differs by case, turn and attempt
    case: str  # such as "micro-000[mine/standard]"


class FunctionOptions(Options):
    same_model: bool = False  # an edit has changed nothing about its answers


class FunctionProvider(Provider):
    name = FUNCTION
    billing = "local"
    options = FunctionOptions
    request_features = ("history", "top_p", "top_k")

    def __init__(self, function: ModelFunction, *, thread_safe: bool) -> None:
        self._function = function
        self._takes_context = _needs_two_arguments(function)
        self._code = code_fingerprint(function)
        self.thread_safe = thread_safe

    def inspect(self, model: Model) -> ModelFacts:
        return ModelFacts(details={"in_process": True})

    def adapt(self, model: Model, facts: ModelFacts, settings: Settings) -> Settings:
        """Claim no settings for a function that is not told them."""
        return settings if self._takes_context else Settings()

    def identity(self, model: Model) -> dict[str, Any]:
        return {}

    def check_unchanged(self, model: Model, last_sent: dict[str, Any]) -> None:
        """Refuse to stand in for the function that made the model's last stored call."""
        python, _, code = self._code.partition(" ")
        earlier_python, _, earlier = str(last_sent.get("code", "")).partition(" ")
        # Another Python compiles the same source to other code, so it says nothing.
        if earlier_python == python and earlier != code and not model.options.same_model:
            raise UserError(
                f"the stored results of {model.name!r} are another function's, or this one's "
                'before its code or constants changed. Give it a new name, as {"NEW": function}; '
                f'or, if it answers as before, {{"{model.name}": '
                '{"function": function, "same_model": True}}'
            )

    def call(self, request: Request) -> Reply | Awaitable[Reply]:
        return self._reply(request, self._function(*self._arguments(request)))

    def _arguments(self, request: Request) -> list[Any]:
        messages = [{"role": one.role, "content": one.text} for one in request.messages]
        context = CallContext(request.settings, request.seed, request.case)
        return [messages, context] if self._takes_context else [messages]

    def _reply(self, request: Request, given: object) -> Reply:
        reply = Reply(text=given) if isinstance(given, str) else given
        if not isinstance(reply, Reply):
            kind = type(given).__name__
            raise TypeError(f"{request.model.name} returned {kind}, not a str or an api.Reply")
        return replace(_with_thinking_apart(reply), sent={**reply.sent, "code": self._code})


class AsyncFunctionProvider(FunctionProvider):
    async def call(self, request: Request) -> Reply:
        answer = self._function(*self._arguments(request))
        return self._reply(request, await answer if inspect.isawaitable(answer) else answer)


def provider_for(function: ModelFunction, *, thread_safe: bool) -> FunctionProvider:
    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    kind = AsyncFunctionProvider if is_async else FunctionProvider
    return kind(function, thread_safe=thread_safe)


def own_name(function: ModelFunction) -> str | None:
    """Return the function's name, or None if other models would have that name too.

    They would if it is a method, or was made by a function that has since returned.
    """
    inner = inspect.unwrap(function)
    if inspect.ismethod(function) or not isinstance(inner, FunctionType):
        return None
    running = (frame.f_code for frame, _ in traceback.walk_stack(None))
    was_made = inner.__closure__ and not any(inner.__code__ in code.co_consts for code in running)
    return function.__name__ if function.__name__.isidentifier() and not was_made else None


def code_fingerprint(function: ModelFunction) -> str:
    """Hash a function's code, with the constants and the module's other functions that it names."""
    parts = "\n".join(_described(function, getattr(function, "__module__", None), set()))
    digest = hashlib.sha256(parts.encode(errors="replace")).hexdigest()[:24]
    return f"{sys.implementation.cache_tag} {digest}"


def _described(value: object, module: str | None, seen: set[int]) -> Iterator[str]:
    """Describe all in a value that cannot change while a program runs. The rest is its state."""
    if value is None or isinstance(value, str | bytes | int | float | PurePath):
        yield repr(value)
    elif isinstance(value, frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, tuple):
        for item in value:
            yield from _described(item, module, seen)
    elif isinstance(value, partial):
        parts = (value.func, value.args, tuple(value.keywords.items()))
        yield from _described(parts, value.func.__module__, seen)
    elif inspect.ismethod(value):
        yield from _described(value.__func__, module, seen)
    elif isinstance(value, FunctionType) and value.__module__ == module and id(value) not in seen:
        seen.add(id(value))
        yield from _described(_parts_of(value), module, seen)
    elif not seen and not isinstance(value, FunctionType) and callable(value):
        seen.add(id(value))
        yield from _described(type(value).__call__, module, seen)


def _parts_of(function: FunctionType) -> tuple[object, ...]:
    """List a function's instructions, defaults, and the outer names that it only reads."""
    steps = list(_instructions(function.__code__))
    outer = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            outer[name] = cell.cell_contents
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    parts: list[object] = [function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
    for step in steps:
        is_outer = step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval not in written
        parts += [step.opname, step.argval, outer.get(step.argval) if is_outer else None]
    return tuple(parts)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)


def _needs_two_arguments(function: ModelFunction) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it is written in C
        return False
    return sum(one.kind in _POSITIONAL and one.default is one.empty for one in parameters) >= 2


def _with_thinking_apart(reply: Reply) -> Reply:
    text = without_thinking(reply.text)
    if reply.thinking or text == reply.text:
        return reply
    before, _, after = reply.text.rpartition(text) if text else (reply.text, "", "")
    thinking = _THINK_TAG.sub("", before + after).strip()
    return replace(reply, text=text.strip(), thinking=thinking)
