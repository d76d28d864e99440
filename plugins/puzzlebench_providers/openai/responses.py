"""The `openai` provider: the Responses API."""

from collections.abc import Mapping
from importlib.metadata import version

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.hosted import HostedOptions
from puzzlebench_providers.openai import common
from puzzlebench_providers.transcript import Event, Transcript

_INCOMPLETE: Mapping[str, api.StopReason] = {
    "max_output_tokens": "cap",
    "content_filter": "refusal",
}


class OpenAIResponses(common.OpenAIProvider):
    name = "openai"
    options = HostedOptions
    starter = """
# [models.gpt-6-luna]
# provider = "openai"
"""

    def inspect(self, model: api.Model) -> api.ModelFacts:
        common.look_up(model)
        return api.ModelFacts(versions={"openai": version("openai")})

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        return nearest(settings, common.abilities_of(model), model.options)

    def call(self, request: api.Request) -> api.Reply:
        model, settings = request.model, request.settings
        able = common.abilities_of(model)
        may_think = able.thinking != "never" and settings.thinking is not False
        fields = {
            "model": model.id,
            "max_output_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "reasoning": {
                "effort": common.effort_of(settings, able),
                "summary": "auto" if may_think else None,
            },
            "store": False,
        }
        sent = wire.body(fields, model.raw)
        body = {"input": wire.chat_messages(request), **sent}
        events = common.server_of(model).stream("/responses", body, request.timeout)
        return Transcript(sent).read(events, _take)


def _take(transcript: Transcript, event: Event) -> None:
    match event.get("type"):
        case "response.output_text.delta":
            transcript.add(text=event["delta"])
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            transcript.add(thinking=event["delta"])
        case "response.reasoning_summary_part.added" if transcript.thinking:
            transcript.add(thinking="\n\n")
        case "response.completed" | "response.incomplete" | "response.failed":
            _finish(transcript, event["response"])
        case "error":
            raise failures.broke_off(event)


def _finish(transcript: Transcript, response: Event) -> None:
    usage = transcript.usage = common.usage_of(response.get("usage"), "input", "output")
    reason = (response.get("incomplete_details") or {}).get("reason")
    if response.get("status") != "completed" and reason not in _INCOMPLETE:
        failure = failures.broke_off(response.get("error") or reason)
        failure.usage = usage
        raise failure
    messages = [item for item in response.get("output") or () if item.get("type") == "message"]
    parts = [part for message in messages for part in message.get("content") or ()]
    if parts:
        transcript.text = [part.get("text") or part.get("refusal") or "" for part in parts]
    # Ollama and llama.cpp call a reply `completed` even when the cap has cut it.
    cap = transcript.sent.get("max_output_tokens")
    capped = cap and usage and (usage.output_tokens or 0) >= cap
    if any(part.get("type") == "refusal" for part in parts):
        transcript.stop_reason = "refusal"
    else:
        transcript.stop_reason = _INCOMPLETE.get(reason or "", "cap" if capped else "done")
