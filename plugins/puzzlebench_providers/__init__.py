"""The built-in providers of real models."""

from collections.abc import Iterable

from puzzlebench import api
from puzzlebench_providers.anthropic import Anthropic
from puzzlebench_providers.claude_code import ClaudeCode
from puzzlebench_providers.codex import Codex
from puzzlebench_providers.files import Files
from puzzlebench_providers.hf import HuggingFace
from puzzlebench_providers.litellm import LiteLLM
from puzzlebench_providers.ollama import Ollama
from puzzlebench_providers.openai import OpenAIChat, OpenAIResponses


@api.hookimpl
def puzzlebench_providers() -> Iterable[api.Provider]:
    return [
        Ollama(),
        Anthropic(),
        OpenAIResponses(),
        OpenAIChat(),
        HuggingFace(),
        Files(),
        LiteLLM(),
        ClaudeCode(),
        Codex(),
    ]
