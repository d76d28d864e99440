"""The `claude-code` provider: that program, on the user's subscription, with its tools off."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from puzzlebench import api
from puzzlebench_providers import catalogue, failures, wire
from puzzlebench_providers.abilities import nearest
from puzzlebench_providers.anthropic.messages import STOP_REASONS, refusal_of, usage_of
from puzzlebench_providers.catalogue import Claude
from puzzlebench_providers.program import ProgramProvider, void
from puzzlebench_providers.stream import Event, Transcript, table

# Not `--bare`, which would also turn the subscription off.
_ISOLATED = (
    *("-p", "--output-format", "stream-json", "--verbose", "--max-turns", "1"),
    *("--tools", "", "--strict-mcp-config", "--setting-sources=", "--safe-mode"),
    "--no-session-persistence",
)
_STATUS_BY_KIND = {"rate_limit": 429, "invalid_request": 400, "billing_error": 402}
_OTHER_MODEL = "Claude Code passed the request to another model"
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
            "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",  # else another model answers a refusal
            "API_TIMEOUT_MS": str(round(request.timeout * 1000)),
            "DISABLE_AUTOUPDATER": "1",  # the version that was recorded is the one that runs
        }
        events = self.events(request, arguments, ["result"], variables)
        return _Session(sent, request.live).read(events)

    def price_reference(self, model: api.Model) -> tuple[str, str] | None:
        return "anthropic", model.id


def _abilities(model: api.Model) -> Claude:
    full_id = "claude-" + model.id.removeprefix("claude-")  # it may be an alias, such as `sonnet`
    able = catalogue.claude(full_id) or catalogue.NEWEST_CLAUDE
    # From the 5.5 models on, the program ignores a request not to think, though the API heeds it.
    can_stop = not able.thinks_by_default or re.fullmatch(r"claude-[a-z]+-5(-\d{8})?", full_id)
    return able if can_stop else replace(able, thinking="always")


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


class _Session(Transcript):
    # What earlier events said that the last one does not repeat.
    has_no_tools = False
    error_kind: str | None = None
    limit_reached = False

    def is_error(self, event: Event) -> bool:
        return False  # the last event says whether the call failed

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "system" if event.get("subtype") == "init":
                self._start(event)
            case "system" if event.get("subtype") == "model_refusal_fallback":
                raise api.Rejected(f"void: the model refused, and {_OTHER_MODEL}")
            case "rate_limit_event":
                self._check_limit(table(event.get("rate_limit_info")))
            case "assistant" if event.get("error"):
                self.error_kind = event["error"]  # its text is the program's, not the model's
                self.refusal = refusal_of(table(event.get("message")))
            case "assistant":
                self._take_message(event["message"])
            case "result":
                self._finish(event)

    def _check_limit(self, limit: Event) -> None:
        # Money would be spent outside the spending cap.
        if limit.get("isUsingOverage"):
            raise api.ModelUnavailable(
                "Claude Code is billing extra usage, which costs money; "
                "run again once the subscription's limit resets, or use an API key"
            )
        self.limit_reached = limit.get("status") == "rejected"

    def _take_message(self, message: Event) -> None:
        self.refusal = refusal_of(message) or self.refusal
        if (served := str(message.get("model"))).startswith("claude"):
            self.served_model = served
            asked = catalogue.claude_line(self.sent["model"])
            if asked and catalogue.claude_line(served) not in (None, asked):
                raise api.Rejected(f"void: {_OTHER_MODEL} ({served})")
        for block in message["content"]:
            if block["type"].endswith("tool_use"):
                raise void(f"Claude Code used the tool {block.get('name')}")
            self.add(block.get("text"), block.get("thinking"))

    def _start(self, event: Event) -> None:
        if tools := event.get("tools"):
            raise void(f"Claude Code offered tools ({failures.brief(', '.join(map(str, tools)))})")
        # Money would be spent outside the spending cap.
        if "key" in str(event.get("apiKeySource")).lower():
            raise api.ModelUnavailable(f"Claude Code would bill an API key; {_LOG_IN}")
        self.has_no_tools = event.get("tools") == []

    def _finish(self, result: Event) -> None:
        self.usage = usage_of(result["usage"]) if result.get("usage") else None
        capped = self.error_kind == "max_output_tokens" and result.get("is_error")
        stop_reason = "cap" if capped else STOP_REASONS.get(result.get("stop_reason", ""), "done")
        # `subtype` can say `success` beside `is_error`, which a refusal or a cap hit also sets.
        if stop_reason == "done" and (result.get("is_error") or result.get("subtype") != "success"):
            raise self._failure(result)
        if not self.has_no_tools:
            raise void("Claude Code did not list its tools")
        if not self.text and not result.get("is_error"):
            self.add(result.get("result"))
        self.stop_reason = stop_reason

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
