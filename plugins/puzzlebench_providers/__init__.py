"""The built-in providers of real models."""

from collections.abc import Iterable

from puzzlebench import api
from puzzlebench_providers.ollama import Ollama


@api.hookimpl
def puzzlebench_providers() -> Iterable[api.Provider]:
    return [Ollama()]
