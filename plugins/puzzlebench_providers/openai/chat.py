"""The `openai-chat` provider: vLLM, SGLang, llama.cpp, OpenRouter and the like."""

from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal
from urllib.parse import urlsplit

from puzzlebench import api
from puzzlebench_providers import catalogue, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.hosted import HostedOptions, sees_images, split_query, vendor_id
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
# vLLM and SGLang batch what is in flight, and queue what their memory has no room for.
_BATCHED_CALLS = 64
_HOSTS_CONTEXT_FIELDS = ("context_length", "context_window", "max_context_length")
_DEEPSEEK_EFFORTS = {"minimal": "low", "medium": "high", "xhigh": "high"}  # what each runs as
_CUTS_HISTORY = 'Ollama\'s /v1 cuts a long conversation in silence; use provider = "ollama"'


class ChatOptions(HostedOptions):
    # The request's field that turns thinking on and off. By default, what the server is known for.
    thinking_field: (
        Literal["reasoning_effort", "reasoning", "chat_template_kwargs", "thinking", "none"] | None
    ) = None
    # The variable by which the model's chat template turns thinking on and off.
    template_switch: str = "enable_thinking"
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

    def __init__(self) -> None:
        self._spare = wire.SpareFields("seed", "cache_control")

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

    async def call(self, request: api.Request) -> api.Reply:
        has_history = wire.has_history(request)
        if has_history and request.facts.details.get("is_ollama"):
            raise api.RowUnavailable(_CUTS_HISTORY, billable=False)
        try:
            reply = await self._spare.call(request, self._call_body, _send)
        except api.CallFailed as failure:
            raise _refused_switch(request, failure) or failure from None
        if has_history and reply.fingerprint == OLLAMA_FINGERPRINT:
            raise api.RowUnavailable(_CUTS_HISTORY, usage=reply.usage, partial=reply)
        return reply

    def _call_body(self, request: api.Request) -> dict[str, Any]:
        model = request.model
        is_claude = catalogue.claude(vendor_id(model)) is not None
        return chat_body(
            request,
            seed=self._spare.takes(model, "seed"),
            cache=is_claude and self._spare.takes(model, "cache_control"),
        )


def chat_body(request: api.Request, *, seed: bool = True, cache: bool = False) -> dict[str, Any]:
    """Write the body of a request, all but the field `stream`."""
    model, settings = request.model, request.settings
    fields = {
        "messages": wire.chat_messages(request, cache=cache),
        "model": model.id,
        _cap_field(model): settings.max_tokens,
        **wire.sampling(settings),
        # It also keeps a gateway's cache from answering a repeat with the same reply.
        "seed": request.seed if seed else None,
        "stream_options": {"include_usage": True},
        # Else OpenRouter drops the middle of a conversation that outgrows a small context.
        "transforms": [] if wire.has_history(request) and _host(model) == "openrouter.ai" else None,
        **_thinking_fields(request),
    }
    return wire.body(fields, model.raw)


def without_messages(body: dict[str, Any]) -> dict[str, Any]:
    return {name: body[name] for name in body if name != "messages"}


async def _send(request: api.Request, body: dict[str, Any]) -> api.Reply:
    transcript, context = (
        ChatTranscript(without_messages(body), request.live),
        request.facts.context,
    )
    if context and transcript.cap and transcript.cap >= context:
        raise api.RowUnavailable(
            f"the server's context is smaller than the prompt and the cap: it holds {context:,} "
            f"tokens, and the cap is {transcript.cap:,}; raise it, or set the model's output_limit",
            billable=False,
        )
    chunks = common.server_of(request.model).stream("/chat/completions", body)
    return await transcript.listen(request, chunks)


def _refused_switch(request: api.Request, failure: api.CallFailed) -> api.CallFailed | None:
    """Give the remedy for an HTTP error that names a field by which we set the thinking."""
    # vLLM names only the chat template, for a model whose tokenizer has none.
    names = [name.removesuffix("_kwargs") for name in wire.body(_thinking_fields(request), {})]
    is_named = any(name in failure.http_error for name in names)
    if not is_named or not (isinstance(failure, api.Rejected) or "support" in failure.http_error):
        return None
    return api.RowUnavailable(
        "the server refuses the field that sets thinking; give the model another thinking_field, "
        f'or thinking_field = "none" ({failure.http_error})',
        billable=False,
    )


def _host(model: api.Model) -> str:
    return urlsplit(common.OPENAI.url_for(model)).hostname or ""


def _known_field(model: api.Model) -> str | None:
    field: str | None = model.options.thinking_field
    return field or _FIELD_BY_HOST.get(_host(model))


def _facts(model: api.Model, entry: Event) -> api.ModelFacts:
    """Tell what the server is like from the model's `entry` in its list."""
    owner = str(entry.get("owned_by"))
    field = _known_field(model) or _FIELD_BY_OWNER.get(owner, "reasoning_effort")
    properties = _llamacpp_properties(model) if owner == "llamacpp" else {}
    vision = table(properties.get("modalities")).get("vision")
    inputs = table(entry.get("architecture")).get("input_modalities")
    context = entry.get("max_model_len") or table(entry.get("meta")).get("n_ctx")
    if entry.get("id") == model.id:  # a host's other models say nothing of this one
        vision = "image" in inputs if inputs else vision
        context = context or next(filter(None, map(entry.get, _HOSTS_CONTEXT_FIELDS)), None)
    return api.ModelFacts(
        versions={"openai": version("openai")},
        vision=sees_images(model, vision),
        slots=count(properties.get("total_slots")) or None,
        slots_remedy=_SLOTS_REMEDIES.get(owner),
        context=count(context) or None,
        concurrency=_BATCHED_CALLS if owner in ("vllm", "sglang") else None,
        details={
            "thinking_field": field,
            "takes_top_k": owner in _TEMPLATE_SERVERS
            or field in ("chat_template_kwargs", "reasoning"),
            "is_ollama": owner == "library",
        },
    )


def _llamacpp_properties(model: api.Model) -> Event:
    server = common.server_of(model)
    root, _ = split_query(server.address.url)
    with suppress(api.CallFailed):
        return server.look_up(root.rstrip("/").removesuffix("/v1") + "/props")
    return {}


def _cap_field(model: api.Model) -> str:
    """Name the cap's field: OpenAI's reasoning models refuse the old, Ollama ignores the new."""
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
            switch = {
                request.model.options.template_switch: settings.thinking,
                "reasoning_effort": settings.effort,
            }
            return {"chat_template_kwargs": switch, "reasoning_effort": settings.effort}
    return {}
