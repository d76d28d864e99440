"""OpenAI's two APIs: Responses, and the chat API that most other servers speak."""

from puzzlebench_providers.openai.chat import OpenAIChat
from puzzlebench_providers.openai.responses import OpenAIResponses

__all__ = ["OpenAIChat", "OpenAIResponses"]
