"""The `openai-chat` provider: vLLM, SGLang, llama.cpp, OpenRouter and the like."""

from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.hosted import HostedOptions, vendor_id
from puzzlebench_providers.openai import common
from puzzlebench_providers.openai.chat_reply import OLLAMA_FINGERPRINT, ChatTranscript
from puzzlebench_providers.stream import Event, count, table

_TEMPLATE_SERVERS = ("vllm", "llamacpp", "sglang")  # as they sign their lists of models
_FIELD_BY_HOST = {"openrouter.ai": "reasoning", "api.deepseek.com": "thinking"}
_FIELD_BY_OWNER = {
    "deepseek": "thinking",
    **dict.fromkeys(_TEMPLATE_SERVERS, "chat_template_kwargs"),
}
_SLOTS_REMEDIES = {
    "vllm": "start vLLM with --max-num-seqs {slots} or more",
    "sglang": "start SGLang with --max-running-requests {slots} or more",
    "llamacpp": "start llama.cpp with -np {slots}",
}
_DEEPSEEK_EFFORTS = {"minimal": "low", "medium": "high", "xhigh": "high"}  # what each runs as
_CUTS_HISTORY = 'Ollama\'s /v1 cuts a long conversation in silence; use provider = "ollama"'


class ChatOptions(HostedOptions):
    # The request's field that turns thinking on and off. By default, what the server is known for.
    thinking_field: (
        Literal["reasoning_effort", "reasoning", "chat_template_kwargs", "thinking", "none"] | None
    ) = None
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None


class OpenAIChat(common.OpenAIProvider):
    name = "openai-chat"
    options = ChatOptions
    request_features = ("history", "images", "top_p", "top_k")
    starter = """
# vLLM, llama.cpp and the like. A hosted one also needs api_key_env.
# [models.served]
# provider = "openai-chat"
# id = "Qwen/Qwen3-8B"
# base_url = "http://127.0.0.1:8000/v1"
"""

    def inspect(self, model: api.Model) -> api.ModelFacts:
        return _facts(model, common.look_up(model, needed=_known_field(model) is None))

    def inspect_endpoint(self, model: api.Model) -> api.ModelFacts:
        server = common.server_of(model)
        entries = common.listed_models(server, needed=True)
        if not entries and server.look_up("/v1/models"):
            remedy = f"add /v1 to the endpoint's url, {server.address.url}"
            raise api.ModelUnavailable(remedy, billable=False)
        # llama.cpp and SGLang answer to any name, with whichever model they hold.
        if entries and model.id not in entries:
            held = ", ".join(list(entries)[:5])
            remedy = f"it serves {held}, not {model.id}; mend the id, or the server's name for it"
            raise api.ModelUnavailable(remedy, billable=False)
        return _facts(model, entries.get(model.id, {}))

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        able, field = common.abilities_of(model), facts.details["thinking_field"]
        if field == "none":
            settings = replace(settings, thinking=None, effort=None)
        elif field == "chat_template_kwargs" and able is not catalogue.GPT_OSS:
            able = replace(able, efforts=())
        elif field == "thinking":
            if model.options.efforts is None and settings.effort in _DEEPSEEK_EFFORTS:
                settings = replace(settings, effort=_DEEPSEEK_EFFORTS[settings.effort])
            able = replace(able, efforts=("low", "high", "max"), temperature="without thinking")
        # It is no part of the API, and a server that does not know it may ignore it in silence.
        if not facts.details.get("takes_top_k"):
            settings = replace(settings, top_k=None)
        return nearest(settings, replace(able, budget="never"), model.options)

    def key_settings(
        self, model: api.Model, facts: api.ModelFacts, asked: api.Settings, settings: api.Settings
    ) -> api.Settings:
        if facts.details["thinking_field"] != "thinking":
            return settings
        # DeepSeek's rows were first keyed by the effort and the temperature that it was sent.
        is_renamed = settings.effort and asked.effort == "medium" and model.options.efforts is None
        effort = asked.effort if is_renamed else settings.effort
        return replace(settings, effort=effort, temperature=asked.temperature)

    def call(self, request: api.Request) -> api.Reply:
        model, settings = request.model, request.settings
        has_history = wire.has_history(request)
        if has_history and request.facts.details.get("is_ollama"):
            raise api.Rejected(_CUTS_HISTORY, billable=False)
        fields = {
            "model": model.id,
            _cap_field(model): settings.max_tokens,
            **wire.sampling(settings),
            "seed": request.seed if model.local else None,  # some hosts refuse one
            "stream_options": {"include_usage": True},
            # Else OpenRouter drops the middle of a conversation that outgrows a small context.
            "transforms": [] if has_history and _host(model) == "openrouter.ai" else None,
            **_thinking_fields(request),
        }
        sent = wire.body(fields, model.raw)
        body = {"messages": wire.chat_messages(request), **sent}
        events = common.server_of(model).stream("/chat/completions", body, request.timeout)
        reply = ChatTranscript(sent, request.live).read(events)
        if has_history and reply.fingerprint == OLLAMA_FINGERPRINT:
            raise api.Rejected(_CUTS_HISTORY, usage=reply.usage)
        return reply


def _host(model: api.Model) -> str:
    return urlsplit(model.base_url or "").hostname or ""


def _known_field(model: api.Model) -> str | None:
    field: str | None = model.options.thinking_field
    return field or _FIELD_BY_HOST.get(_host(model))


def _facts(model: api.Model, entry: Event) -> api.ModelFacts:
    """`entry` is the model's, in the server's list."""
    owner = str(entry.get("owned_by"))
    field = _known_field(model) or _FIELD_BY_OWNER.get(owner, "reasoning_effort")
    properties = _llamacpp_properties(model) if owner == "llamacpp" else {}
    vision = table(properties.get("modalities")).get("vision")
    inputs = table(entry.get("architecture")).get("input_modalities")
    if inputs and entry.get("id") == model.id:
        vision = "image" in inputs
    return api.ModelFacts(
        versions={"openai": version("openai")},
        vision=vision,
        slots=count(properties.get("total_slots")) or None,
        slots_remedy=_SLOTS_REMEDIES.get(owner),
        context=count(entry.get("max_model_len") or table(entry.get("meta")).get("n_ctx")) or None,
        details={
            "thinking_field": field,
            "takes_top_k": owner in _TEMPLATE_SERVERS
            or field in ("chat_template_kwargs", "reasoning"),
            "is_ollama": owner == "library",
        },
    )


def _llamacpp_properties(model: api.Model) -> Event:
    server = common.server_of(model)
    with suppress(api.CallFailed):
        return server.look_up(server.address.url.rstrip("/").removesuffix("/v1") + "/props")
    return {}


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
        case "thinking":
            kind = {True: "enabled", False: "disabled", None: None}[settings.thinking]
            return {"thinking": {"type": kind}, "reasoning_effort": settings.effort}
        case "chat_template_kwargs":
            # vLLM takes gpt-oss's effort at the top level, and llama.cpp through the template.
            switch = {"enable_thinking": settings.thinking, "reasoning_effort": settings.effort}
            return {"chat_template_kwargs": switch, "reasoning_effort": settings.effort}
    return {}
