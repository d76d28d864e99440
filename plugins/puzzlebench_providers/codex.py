"""The `codex` provider: that program, on the user's subscription, with all the tools off that can
be turned off."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from puzzlebench import api
from puzzlebench_providers import catalogue, failures, wire
from puzzlebench_providers.abilities import THREE_EFFORTS, Abilities, nearest
from puzzlebench_providers.program import ProgramProvider, void
from puzzlebench_providers.stream import Event, Transcript

_ISOLATED = (
    *("exec", "--json", "--ephemeral", "--skip-git-repo-check"),
    *("--ignore-user-config", "--ignore-rules", "--sandbox", "read-only"),
)
_FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "apps", "plugins", "multi_agent"),
    *("multi_agent_v2", "code_mode", "goals", "hooks", "memories", "image_generation"),
    *("browser_use", "computer_use"),
)
# As config keys, since `--disable` refuses a feature that this version does not have.
_NO_TOOLS = {
    "project_doc_max_bytes": 0,
    "web_search": "disabled",
    "agents.enabled": False,
    "skills.include_instructions": False,
    "tools.update_plan.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    **{f"features.{feature}": False for feature in _FEATURES},
}
# With no instructions at all, Codex gives the model its own, which are for a coding agent.
_PLAIN_INSTRUCTIONS = "Answer the user."
_LOG_IN = "run `codex login` and sign in with your subscription"


class Codex(ProgramProvider):
    name = "codex"
    program = "codex"
    starter = """
# [models.gpt-subscription]
# provider = "codex"
# id = "gpt-6-sol"
"""
    withheld = re.compile(r"OPENAI_|CODEX_API_KEY")

    def inspect(self, model: api.Model) -> api.ModelFacts:
        facts = super().inspect(model)
        login = self.ask(model, "login", "status").stdout.lower()
        if "not logged in" in login:
            raise api.ModelUnavailable(f"not logged in; {_LOG_IN}", billable=False)
        # Money would be spent outside the spending cap.
        if "api key" in login:
            raise api.ModelUnavailable(f"Codex would bill an API key; {_LOG_IN}", billable=False)
        return facts

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        known = catalogue.openai(model.id)
        efforts = known.efforts if known else THREE_EFFORTS
        able = Abilities(thinking="always", efforts=efforts, temperature="never")
        return replace(nearest(settings, able, model.options), max_tokens=None)

    def call(self, request: api.Request) -> api.Reply:
        settings = request.settings
        fields = {
            "model_reasoning_effort": "none" if settings.thinking is False else settings.effort,
            "model_reasoning_summary": "auto",
        }
        sent = wire.body(fields, request.model.raw)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".md") as instructions:
            instructions.write(wire.text_of(request, "system") or _PLAIN_INSTRUCTIONS)
            instructions.flush()
            config = {**_NO_TOOLS, "model_instructions_file": instructions.name, **sent}
            arguments = [*_ISOLATED, "-m", request.model.id, *_overrides(config), "-"]
            events = self.events(request, arguments, ["turn.completed", "turn.failed"])
            return _Turn({"model": request.model.id, **sent}, request.live).read(events)

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        return "openai", model.id


def _overrides(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from _overrides(value, f"{prefix}{name}.")
        else:
            yield from ("-c", f"{prefix}{name}={json.dumps(value, ensure_ascii=False)}")


class _Turn(Transcript):
    def is_error(self, event: Event) -> bool:
        return False  # an `error` event may be a notice of reconnecting; only the turn's end counts

    def take(self, event: Event) -> None:
        item = event.get("item") or {}
        if item and item.get("type") not in ("agent_message", "reasoning", "error"):
            raise void(f"Codex used a tool ({item.get('type')})")
        match event.get("type"), item.get("type"):
            case "item.completed", "agent_message":
                # Only the last message is the answer. Those before it are commentary.
                if self.text:
                    self.thinking.append("\n\n" * bool(self.thinking) + self.text.pop())
                self.add(text=item["text"])
            case "item.completed", "reasoning":
                self.add(thinking="\n\n" * bool(self.thinking) + item["text"])
            case "turn.completed", _:
                self.stop_reason, self.usage = "done", _usage(event.get("usage") or {})
            case "turn.failed", _:
                _fail(self, event["error"]["message"])


def _usage(counts: Event) -> api.Usage:
    return api.Usage(
        input_tokens=counts.get("input_tokens"),
        cached_tokens=counts.get("cached_input_tokens"),
        cache_write_tokens=counts.get("cache_write_input_tokens"),
        output_tokens=counts.get("output_tokens"),
        reasoning_tokens=counts.get("reasoning_output_tokens"),
    )


def _fail(transcript: Transcript, message: str) -> None:
    """Sort a failed turn by its message, which is all that it has."""
    said = failures.brief(message)
    status = re.search(r'status"?:? ?(\d{3})\b', message)
    if incomplete := re.search("reason: (max_output_tokens|content_filter)", message):
        transcript.stop_reason = "cap" if incomplete[1] == "max_output_tokens" else "refusal"
        transcript.refusal = incomplete[1]
    elif re.search("usage.limit|quota exceeded|out of credits", message, re.IGNORECASE):
        raise api.ModelUnavailable(f"the subscription's limit is reached; run again later ({said})")
    elif re.search(r"\b401\b|(log|sign) in again", message):
        raise api.ModelUnavailable(f"not logged in; {_LOG_IN} ({said})")
    elif "model is not supported" in message:
        raise api.ModelUnavailable(f"no such model on this subscription; check its id ({said})")
    else:
        raise failures.refused(int(status[1]), said) if status else failures.broke_off(said)
