"""Every other vendor, through litellm."""

from puzzlebench_providers.litellm.provider import LiteLLM

__all__ = ["LiteLLM"]
