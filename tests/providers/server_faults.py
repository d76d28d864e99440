"""Odd responses of real servers, each with its right result, as a ModelServer can send them."""

import json
from pathlib import Path

from tests.support.model_server import Say
from tests.support.model_server_dialects import event

_LINES = (Path(__file__).parent / "data/server_faults.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, _LINES)}
STOP_REASONS = {"cut": "cap", "refusal": "refusal", "loop": "loop", "play UUL": "done"}
_CHUNK = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "served"}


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
