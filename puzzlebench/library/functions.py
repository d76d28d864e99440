"""Makes a Python function into a model, and notices when another function takes its name."""

import inspect
import re
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from types import FunctionType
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
from puzzlebench.library.fingerprints import Fingerprint
from puzzlebench.play.scripted import FUNCTION

# It is given chat messages, each a dict of `role` and `content`, and perhaps a `CallContext`.
ModelFunction = Callable[..., str | Reply | Awaitable[str | Reply]]

_THINK_TAG = re.compile(r"</?think(?:ing)?>")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_last_run: dict[tuple[str, str], Fingerprint] = {}  # in this process, by database and model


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
        self._fingerprint = Fingerprint(function)
        self.thread_safe = thread_safe

    def inspect(self, model: Model) -> ModelFacts:
        return ModelFacts(details={"in_process": True})

    def adapt(self, model: Model, facts: ModelFacts, settings: Settings) -> Settings:
        """Claim no settings for a function that is not told them."""
        return settings if self._takes_context else Settings()

    def identity(self, model: Model) -> dict[str, Any]:
        return {}

    def check_unchanged(self, model: Model, last_sent: dict[str, Any], database: str) -> None:
        """Refuse to stand in for the function that made the model's last stored call."""
        now = self._fingerprint
        python, _, code = now.code.partition(" ")
        earlier_python, _, earlier_code = str(last_sent.get("code", "")).partition(" ")
        # Another Python compiles the same source to other code, so it says nothing.
        is_edited = earlier_python == python and earlier_code != code
        is_swapped = last_sent and now.uses_other_objects(
            _last_run.get((database, model.name), now)
        )
        if (is_edited or is_swapped) and not model.options.same_model:
            raise UserError(
                f"the stored results of {model.name!r} are another function's, or this one's "
                "before its code, constants or objects changed. Give it a new name, as "
                f'{{"NEW": function}}; or, if it answers as before, {{"{model.name}": '
                '{"function": function, "same_model": True}}'
            )
        _last_run[database, model.name] = now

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
        sent = {**reply.sent, "code": self._fingerprint.code}
        return replace(_with_thinking_apart(reply), sent=sent)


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
    holds_values = inner.__closure__ or inner.__defaults__ or inner.__kwdefaults__
    was_made = (
        holds_values
        and "<locals>" in inner.__qualname__
        and not any(inner.__code__ in code.co_consts for code in running)
    )
    return function.__name__ if function.__name__.isidentifier() and not was_made else None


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
