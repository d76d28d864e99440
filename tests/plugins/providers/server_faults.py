"""Odd responses of real servers, each with its right result, as a ModelServer can send them."""

import json
from pathlib import Path

from tests.support.model_server import Say
from tests.support.model_server_dialects import event

_LINES = (Path(__file__).parent / "data/server_faults.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, _LINES)}
STOP_REASONS = {"cut": "cap", "refusal": "refusal", "loop": "loop", "play UUL": "done"}
_CHUNK = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "served"}
# The words that the user must be told, by the start of a case's id.
_TOLD = {
    "empty-no": "empty reply",
    "empty-zero": "empty reply",
    "empty-length": "generated no token",
    "native-error-empty": "network_error",
    "native-error-midway": "stopped for error",
    "finish-error": "stopped for error",
    "finish-network": "network_error",
    "answer-in-reasoning": "reasoning parser",
    "error-in-200": "no upstream could take the request",
    "error-text": "nothing is served at POST",
    "error-field": "longer than the slot",
    "error-event": "longer than the context of 256",
    "web-page": "web page.*Please sign in to the proxy",
    "context-as-500": "raise the context.*does not fit the context size",
    "context-below": "smaller than the prompt and the cap.*output_limit",
    "daily-quota": "day's quota.*(free-models-per-day|Quota used up)",
    "outage-after": "ended before the reply did",
}


def told(case):
    (words,) = (words for start, words in _TOLD.items() if case["id"].startswith(start))
    return words


def model_keys(case, name, url):
    """The provider, the model's id and its base_url."""
    prefix = f"{case['litellm_route']}/" if case["route"] == "litellm" else ""
    return (
        case["route"],
        prefix + name,
        url + "/v1" * (case["route"] not in ("ollama", "anthropic")),
    )


def say(case):
    response = case["response"]
    body = response.get("body", "")
    body = body if isinstance(body, str) else json.dumps(body)
    body += "".join(_written(one, case["route"]) for one in response.get("events", ()))
    headers = {"content-type": response["content_type"]}
    return Say(status=response["status"], stream=body, headers=headers)


def _written(item, route):
    if isinstance(item, str):
        return item
    if route == "ollama":
        return json.dumps(item) + "\n"
    return event({**_CHUNK, **item} if "choices" in item else item, item.get("type"))
