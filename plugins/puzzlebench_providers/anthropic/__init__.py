"""Anthropic's Messages API: direct, through Azure AI Foundry, or on a compatible server."""

from puzzlebench_providers.anthropic.provider import Anthropic

__all__ = ["Anthropic"]
