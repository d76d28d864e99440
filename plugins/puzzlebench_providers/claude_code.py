"""The `claude-code` provider: that program, on the user's subscription, with its tools off."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from puzzlebench import api
from puzzlebench_providers import catalogue, failures, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.anthropic import STOP_REASONS, usage_of
from puzzlebench_providers.catalogue import Claude
from puzzlebench_providers.program import ProgramProvider, void
from puzzlebench_providers.transcript import Event, Transcript

# Not `--bare`, which would also turn the subscription off.
_ISOLATED = (
    *("-p", "--output-format", "stream-json", "--verbose", "--max-turns", "1"),
    *("--tools", "", "--strict-mcp-config", "--setting-sources=", "--safe-mode"),
    "--no-session-persistence",
)
_STATUS_BY_KIND = {"rate_limit": 429, "invalid_request": 400, "billing_error": 402}
_LOG_IN = "run `claude` and log in with your subscription"


class ClaudeCode(ProgramProvider):
    name = "claude-code"
    program = "claude"
    key_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)
    starter = """
# [models.sonnet-subscription]
# provider = "claude-code"
# id = "claude-sonnet-5-5"
"""
    withheld = re.compile(
        r"ANTHROPIC_|MAX_THINKING_TOKENS|CLAUDE(?!_CONFIG_DIR|_CODE_OAUTH_TOKEN$|_CODE_CLIENT_)"
    )

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        # The program carries on by itself past a cap, so there is none to speak of.
        return replace(nearest(settings, _abilities(model), model.options), max_tokens=None)

    def call(self, request: api.Request) -> api.Reply:
        sent = wire.body(_flags(request), request.model.raw)
        arguments = [*_ISOLATED, "--system-prompt", wire.text_of(request, "system")]
        for name, value in sent.items():
            if value is not False:
                arguments += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        variables = {
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(_abilities(request.model).output_limit),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "API_TIMEOUT_MS": str(round(request.timeout * 1000)),
            "DISABLE_AUTOUPDATER": "1",  # the version that was recorded is the one that runs
        }
        events = self.events(request, arguments, ["result"], variables)
        return Transcript(sent).read(events, _Session().take)

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        return "anthropic", model.id


def _abilities(model: api.Model) -> Claude:
    full_id = "claude-" + model.id.removeprefix("claude-")  # it may be an alias, such as `sonnet`
    return catalogue.claude(full_id) or catalogue.NEWEST_CLAUDE


def _flags(request: api.Request) -> Mapping[str, Any]:
    settings = request.settings
    mode = {True: "adaptive", False: "disabled", None: None}[settings.thinking]
    return {
        "model": request.model.id,
        "effort": settings.effort,
        "thinking": None if settings.thinking_budget else mode,
        "max-thinking-tokens": settings.thinking_budget,
        "thinking-display": None if settings.thinking is False else "summarized",
    }


@dataclass
class _Session:
    """What earlier events said that the last one does not repeat."""

    has_no_tools: bool = False
    error_kind: str | None = None
    limit_reached: bool = False

    def take(self, transcript: Transcript, event: Event) -> None:
        match event.get("type"):
            case "system" if event.get("subtype") == "init":
                self._start(event)
            case "rate_limit_event":
                status = (event.get("rate_limit_info") or {}).get("status")
                self.limit_reached = status == "rejected"
            case "assistant" if event.get("error"):
                self.error_kind = event["error"]  # its text is the program's, not the model's
            case "assistant":
                for block in event["message"]["content"]:
                    if block["type"].endswith("tool_use"):
                        raise void(f"Claude Code used the tool {block.get('name')}")
                    transcript.add(block.get("text"), block.get("thinking"))
            case "result":
                self._finish(transcript, event)

    def _start(self, event: Event) -> None:
        if tools := event.get("tools"):
            raise void(f"Claude Code offered tools ({failures.brief(', '.join(map(str, tools)))})")
        # Money would be spent outside the spending cap.
        if "key" in str(event.get("apiKeySource")).lower():
            raise api.ModelUnavailable(f"Claude Code would bill an API key; {_LOG_IN}")
        self.has_no_tools = event.get("tools") == []

    def _finish(self, transcript: Transcript, result: Event) -> None:
        transcript.usage = usage_of(result["usage"]) if result.get("usage") else None
        capped = self.error_kind == "max_output_tokens" and result.get("is_error")
        stop_reason = "cap" if capped else STOP_REASONS.get(result.get("stop_reason", ""), "done")
        # `subtype` can say `success` beside `is_error`, which a refusal or a cap hit also sets.
        if stop_reason == "done" and (result.get("is_error") or result.get("subtype") != "success"):
            failure = self._failure(result)
            failure.usage = transcript.usage
            raise failure
        if not self.has_no_tools:
            raise void("Claude Code did not list its tools")
        if not transcript.text and not result.get("is_error"):
            transcript.add(result.get("result"))
        transcript.stop_reason = stop_reason

    def _failure(self, result: Event) -> api.CallFailed:
        said = failures.brief(result.get("result") or result.get("errors") or result.get("subtype"))
        if self.limit_reached or re.search(r"hit your .*limit|usage limit", said, re.IGNORECASE):
            return api.ModelUnavailable(
                f"the subscription's limit is reached; run again later ({said})"
            )
        status = result.get("api_error_status") or _STATUS_BY_KIND.get(self.error_kind or "")
        if self.error_kind == "authentication_failed" or status == 401:
            return api.ModelUnavailable(f"not logged in; {_LOG_IN} ({said})")
        return failures.refused(status, said) if status else failures.broke_off(said)
