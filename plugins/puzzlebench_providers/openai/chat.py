"""The `openai-chat` provider: vLLM, llama.cpp, OpenRouter and the like."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, Literal
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import catalogue, failures, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.hosted import HostedOptions, vendor_id
from puzzlebench_providers.openai import common
from puzzlebench_providers.transcript import Event, Transcript

_TEMPLATE_SERVERS = ("vllm", "llamacpp", "sglang")  # as they sign their lists of models
_STOP_REASONS: Mapping[str, api.StopReason] = {
    "stop": "done",
    "eos": "done",
    "length": "cap",
    "model_length": "cap",
    "content_filter": "refusal",
}


class ChatOptions(HostedOptions):
    # The request's field that turns thinking on and off. By default, what the server is known for.
    thinking_field: (
        Literal["reasoning_effort", "reasoning", "chat_template_kwargs", "none"] | None
    ) = None
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None


class OpenAIChat(common.OpenAIProvider):
    name = "openai-chat"
    options = ChatOptions
    starter = """
# vLLM, llama.cpp and the like. A hosted one also needs api_key_env.
# [models.served]
# provider = "openai-chat"
# id = "Qwen/Qwen3-8B"
# base_url = "http://127.0.0.1:8000/v1"
"""

    def inspect(self, model: api.Model) -> api.ModelFacts:
        field = model.options.thinking_field
        if field is None and urlsplit(model.base_url or "").hostname == "openrouter.ai":
            field = "reasoning"
        entry = common.look_up(model, needed=field is None)
        by_template = entry.get("owned_by") in _TEMPLATE_SERVERS
        field = field or ("chat_template_kwargs" if by_template else "reasoning_effort")
        return api.ModelFacts(
            versions={"openai": version("openai")}, details={"thinking_field": field}
        )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        able, field = common.abilities_of(model), facts.details["thinking_field"]
        if field == "none":
            settings = replace(settings, thinking=None, effort=None)
        elif field == "chat_template_kwargs" and able is not catalogue.GPT_OSS:
            able = replace(able, efforts=())
        return nearest(settings, replace(able, budget="never"), model.options)

    def call(self, request: api.Request) -> api.Reply:
        model, settings = request.model, request.settings
        fields = {
            "model": model.id,
            _cap_field(model): settings.max_tokens,
            "temperature": settings.temperature,
            "seed": request.seed if model.local else None,  # some hosts refuse one
            "stream_options": {"include_usage": True},
            **_thinking_fields(request),
        }
        sent = wire.body(fields, model.raw)
        body = {"messages": wire.chat_messages(request), **sent}
        events = common.server_of(model).stream("/chat/completions", body, request.timeout)
        return Transcript(sent).read(events, partial(take_chunk, refusal=[]))


def take_chunk(transcript: Transcript, chunk: Event, refusal: list[str]) -> None:
    choice = (chunk.get("choices") or [{}])[0]
    delta = choice.get("delta") or {}
    if delta.get("refusal"):
        refusal.append(delta["refusal"])
    thinking = delta.get("reasoning") or delta.get("reasoning_content")
    transcript.add(delta.get("content") or delta.get("refusal"), thinking)
    if usage := common.usage_of(chunk.get("usage"), "prompt", "completion"):
        transcript.usage = usage
    if reason := choice.get("finish_reason"):
        if reason not in _STOP_REASONS:
            raise failures.broke_off(choice.get("error") or f"it stopped for {reason}")
        transcript.stop_reason = "refusal" if refusal else _STOP_REASONS[reason]


def _cap_field(model: api.Model) -> str:
    """OpenAI's reasoning models refuse the old name, and Ollama ignores the new one."""
    is_openai = "/" not in vendor_id(model) and catalogue.openai(vendor_id(model))
    return model.options.cap_field or ("max_completion_tokens" if is_openai else "max_tokens")


def _thinking_fields(request: api.Request) -> dict[str, Any]:
    settings = request.settings
    effort = common.effort_of(settings, common.abilities_of(request.model))
    match request.facts.details["thinking_field"]:
        case "reasoning_effort":
            return {"reasoning_effort": effort}
        case "reasoning":
            return {"reasoning": {"effort": effort}}
        case "chat_template_kwargs":
            # vLLM takes gpt-oss's effort at the top level, and llama.cpp through the template.
            switch = {"enable_thinking": settings.thinking, "reasoning_effort": settings.effort}
            return {"chat_template_kwargs": switch, "reasoning_effort": settings.effort}
    return {}
