"""Stand-ins for the `claude` and `codex` programs, which print the documented event streams."""

import json
import sys
from http import HTTPStatus

from tests.support.model_server import Say

_PROGRAM = """#!{python} -IS
import json, os, subprocess, sys, time

home = os.path.dirname(__file__)
with open(home + "/script.json") as file:
    script = json.load(file)
if " ".join(sys.argv[1:]) in script["answers"]:
    print(script["answers"][" ".join(sys.argv[1:])])
    sys.exit()
run = dict(
    arguments=sys.argv[1:], stdin=sys.stdin.read(), environment=dict(os.environ),
    folder=os.getcwd(), files=os.listdir(), pids=[os.getpid()],
)
for argument in sys.argv:
    if argument.startswith("model_instructions_file="):
        run["instructions"] = open(json.loads(argument.partition("=")[2])).read()
if script["seconds"]:
    run["pids"].append(subprocess.Popen(["/bin/sleep", str(script["seconds"])]).pid)
with open(home + "/runs.jsonl", "a") as file:
    print(json.dumps(run), file=file)
time.sleep(script["seconds"])
print(*script["lines"], sep="\\n")
print(script["errors"], file=sys.stderr)
sys.exit(script["status"])
"""


class StandIn:
    """An executable at `path`, in a folder of its own."""

    def __init__(self, folder, name):
        folder.mkdir()
        self.path = folder / name
        self.path.write_text(_PROGRAM.format(python=sys.executable))
        self.path.chmod(0o755)
        self.events_for = {"claude": claude_events, "codex": codex_events}[name]
        self.says(Say("ok"))

    def says(self, say):
        self.prints(self.events_for(say), seconds=say.delay, status=int(say.fault == "cut"))

    def prints(self, events, *, seconds=0, status=0, errors="", login="Logged in using ChatGPT"):
        script = {
            "answers": {"--version": "stand-in 9.8.7", "login status": login},
            "lines": [event if isinstance(event, str) else json.dumps(event) for event in events],
            "seconds": seconds,
            "status": status,
            "errors": errors,
        }
        self.path.with_name("script.json").write_text(json.dumps(script))

    @property
    def runs(self):
        log = self.path.with_name("runs.jsonl")
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def claude_events(say):
    events = [{"type": "system", "subtype": "init", "tools": [], "apiKeySource": "none"}]
    result = {"type": "result", "subtype": "success", "is_error": False, "result": say.text}
    if say.status != 200 or say.fault == "error":
        kinds = {200: "server_error", 400: "invalid_request", 401: "authentication_failed"}
        kind = {**kinds, 429: "rate_limit"}.get(say.status, "unknown")
        if say.code == "insufficient_quota":
            events.append({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}})
        message = {"content": [{"type": "text", "text": f"API Error: {say.text}"}]}
        status = None if say.fault else say.status
        failed = {**result, "is_error": True, "api_error_status": status}
        return [*events, {"type": "assistant", "message": message, "error": kind}, failed]
    for kind, text in (("thinking", say.thinking), ("text", say.text)):
        if text:
            block = {"type": kind, kind: text}
            events.append({"type": "assistant", "message": {"content": [block]}})
    result["stop_reason"] = {"done": "end_turn", "cap": "max_tokens"}.get(say.stop, say.stop)
    result["is_error"] = say.stop != "done"
    if say.reports_usage:
        result["usage"] = {
            "input_tokens": say.input_tokens - say.cached_tokens - say.cache_write_tokens,
            "cache_read_input_tokens": say.cached_tokens,
            "cache_creation_input_tokens": say.cache_write_tokens,
            "output_tokens": say.output_tokens,
        }
    return events if say.fault else [*events, result]


def codex_events(say):
    events = [{"type": "thread.started"}, {"type": "turn.started"}]
    events.append({"type": "error", "message": "Reconnecting... 1/5"})
    if say.status == 200:
        for kind, text in (("reasoning", say.thinking), ("agent_message", say.text)):
            if text:
                events.append({"type": "item.completed", "item": {"type": kind, "text": text}})
    if message := _codex_failure(say):
        return [*events, {"type": "turn.failed", "error": {"message": message}}]
    usage = {
        "input_tokens": say.input_tokens,
        "cached_input_tokens": say.cached_tokens,
        "cache_write_input_tokens": say.cache_write_tokens,
        "output_tokens": say.output_tokens,
        "reasoning_output_tokens": say.reasoning_tokens,
    }
    completed = {"type": "turn.completed", "usage": usage if say.reports_usage else None}
    return events if say.fault else [*events, completed]


def _codex_failure(say):
    broken = "stream disconnected before completion"
    if say.code == "insufficient_quota":
        return "You've hit your usage limit. Try again at 9:00 PM."
    if say.status != 200:
        return f"unexpected status {say.status} {HTTPStatus(say.status).phrase}: {say.text}"
    if say.stop != "done":
        reason = {"cap": "max_output_tokens", "refusal": "content_filter"}[say.stop]
        return f"{broken}: Incomplete response returned, reason: {reason}"
    return broken if say.fault == "error" else None
