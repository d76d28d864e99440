"""Ollama, through its native API."""

from puzzlebench_providers.ollama.provider import Ollama

__all__ = ["Ollama"]
