"""Makes a plain Python function into a model."""

import inspect
from collections.abc import Awaitable, Callable

from puzzlebench.api import Model, ModelFacts, Provider, Reply, Request, Settings

# It is given chat messages, each a dict of `role` and `content`, and returns the reply's text.
ModelFunction = Callable[[list[dict[str, str]]], str | Awaitable[str]]


class FunctionProvider(Provider):
    name = "python function"
    billing = "local"
    request_features = ("history",)

    def __init__(self, function: ModelFunction, *, thread_safe: bool) -> None:
        self._function = function
        self.thread_safe = thread_safe

    def inspect(self, model: Model) -> ModelFacts:
        return ModelFacts(details={"in_process": True})

    def adapt(self, model: Model, facts: ModelFacts, settings: Settings) -> Settings:
        """The function is told no settings, so its row must not claim any."""
        return Settings()

    def call(self, request: Request) -> Reply | Awaitable[Reply]:
        text = self._function([{"role": one.role, "content": one.text} for one in request.messages])
        if inspect.isawaitable(text):
            return _awaited_reply(request, text)
        return _reply(request, text)


async def _awaited_reply(request: Request, text: Awaitable[object]) -> Reply:
    return _reply(request, await text)


def _reply(request: Request, text: object) -> Reply:
    if not isinstance(text, str):
        raise TypeError(f"{request.model.name} returned {type(text).__name__}, not a str")
    return Reply(text=text)
