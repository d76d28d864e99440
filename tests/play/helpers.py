import json
import runpy
from pathlib import Path
from types import SimpleNamespace

from tests.engine.helpers import PRICE
from tests.support.model_server import Say

WALK_FILE = Path(__file__).parents[2] / "examples/variation/conftest.py"
WALK = SimpleNamespace(**runpy.run_path(str(WALK_FILE)))
ROUTES = {"anthropic": "", "openai": "/v1", "openai-chat": "/v1", "ollama": ""}

# History and tries at once, with thinking, whose blocks a vendor wants back.
EVERYTHING = {
    "prompts": {"all": {"game": "walk", "extends": "try-first", "history": True, "turned": 1}},
    "conditions": {"all": {"thinking": True, "max_tokens": 2048}},
}
# Turn 1 has a try, an unreadable reply, a second try, and a third that is one too many.
SCRIPT = (
    '{"try": true, "step": -1}',
    "no idea",
    'try: true\n{"step": 3}',
    '{"try": true, "step": -2}',
    '{"try": true, "step": -2}',
    '{"try": false, "step": -3}',
)


def model(server, route="openai-chat", **keys):
    table = {"provider": route, "base_url": server.url + ROUTES[route], "api_key_env": "DUMMY_KEY"}
    return {"tiny": table | ({} if route == "ollama" else {"price": PRICE}) | keys}


def sent(call):
    return call.body.get("messages") or call.body["input"]


def replies_in(call):
    return sum(message.get("role") == "assistant" for message in sent(call))


def scripted(call):
    """The reply of `SCRIPT` that comes next in this conversation."""
    number = replies_in(call)
    return Say(SCRIPT[number], thinking=f"thought {number}")


def answered(server):
    """The messages of each request that was answered."""
    return [json.dumps(sent(call)) for call in server.calls if call.said.status == 200]
