"""A loopback model server that speaks Ollama's API, OpenAI's two and Anthropic's.

with ModelServer(["qwen:1b"], lambda call: Say('{"moves": "UD"}', delay=0.1)) as server:
    ...  # server.url for `ollama` and `anthropic`; server.url + "/v1" for the OpenAI providers
server.calls, server.loads, server.batches
"""

import json
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.model_server_batches import Batches
from tests.support.model_server_dialects import DIALECTS


@dataclass
class Say:
    """What the server does with one call."""

    text: str = ""
    thinking: str = ""
    stop: str = "done"  # or cap, refusal, loop
    input_tokens: int = 100  # includes both cache counts
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 10  # includes reasoning
    reasoning_tokens: int = 0
    reports_usage: bool = True
    delay: float = 0  # seconds before the first byte
    status: int = 200  # any other is sent in place of a reply, with `text` as its message
    code: str | None = None  # an error's code or type
    headers: dict = field(default_factory=dict)
    # After the text: "error" is an error event, "early" a clean close, "cut" a dropped connection,
    # and "stall" a stream that stays open.
    fault: str | None = None
    stream: str | None = None  # sent as it is, in place of the events or the error
    pieces: Iterable[str] | None = None  # like `stream`, but each is sent as it is made
    served_model: str | None = None  # by default, the one asked for
    fingerprint: str | None = None  # chat only
    category: str | None = None  # of a refusal, from Anthropic


@dataclass
class Call:
    """One request for a reply. Its times are `time.time()`, and include a load."""

    path: str
    headers: dict  # names in lower case
    body: dict
    started: float
    ended: float | None = None
    said: Say | None = None
    custom_id: str | None = None  # for a line of a batch
    query: str = ""

    def line(self, custom_id, body):
        return replace(self, custom_id=custom_id, body=body)

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def prompt(self):
        """The last user message."""
        content = self.body.get("messages", self.body.get("input"))[-1]["content"]
        return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass
class Held:
    """A model that the server holds."""

    thinks: bool = True
    architecture: str = "llama"
    context: int = 131072
    size: int = 10**9
    digest: str | None = None  # by default a hash of its name
    listing: dict = field(default_factory=dict)  # further fields of its entry in /v1/models
    shown: dict = field(default_factory=dict)  # further fields of /api/show


class ModelServer:
    """`models` is a list of names, or a dict of Held by name. `respond` is a Say, or a function
    from a Call to one, which may block. With `key`, any other key gets a 401. With `slots`, further
    calls queue. A call for another model or context size than the last costs `load_seconds`."""

    def __init__(
        self,
        models=("tiny",),
        respond=None,
        *,
        load_seconds=0,
        slots=None,
        key=None,
        port=0,
        tls=None,
    ):
        self.models = models if isinstance(models, dict) else {name: Held() for name in models}
        self.respond = respond or Say("ok")
        self.load_seconds = load_seconds
        self.reported_load_seconds = load_seconds
        self.key = key
        self.calls = []
        self.batches = Batches(self._answer_line)
        self.pages = {}  # further look-ups that it answers, by path
        self.lookups = []  # every other request, as a Call
        self.lookup_status = None  # an HTTP error that every look-up gets
        self.loads = []  # the model's name, for each load
        self.loaded = None  # (model, context size)
        self.stopped = threading.Event()
        self.slots = threading.Semaphore(slots or 10**6)
        self.connections = set()
        self._loading = threading.Lock()
        self._http = _HttpServer(("127.0.0.1", port), _Handler)
        self._http.owner = self
        self.port = self._http.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """Die as a process would: drop every connection and refuse more. Any thread may call it."""
        self.stopped.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _answer_line(self, call):
        call.said = self.respond(call) if callable(self.respond) else self.respond
        call.ended = time.time()
        self.calls.append(call)

    def held(self, name):
        return self.models.get(name) or self.models.get(name.removesuffix(":latest"))

    def load(self, call):
        """Return the seconds that it took."""
        wanted = (call.model, call.body.get("options", {}).get("num_ctx"))
        with self._loading:
            if self.loaded == wanted:
                return 0
            self.loads.append(call.model)
            self.stopped.wait(self.load_seconds)
            self.loaded = wanted
            return self.reported_load_seconds


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 2048

    def server_bind(self):
        # HTTPServer's own looks up the host's name, which can take seconds.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.owner = self.server.owner
        self.owner.connections.add(self.connection)
        with suppress(OSError):  # the client was killed, or the server stopped
            if not self.owner.stopped.is_set():
                super().handle()
        self.owner.connections.discard(self.connection)

    def answer(self):
        length = int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionError("the client hung up")
        headers = {name.lower(): value for name, value in self.headers.items()}
        _, _, path, query, _ = urlsplit(self.path)  # a whole URL, if we are asked as a proxy
        is_form = "multipart" in headers.get("content-type", "")
        call = Call(path, headers, {} if is_form else json.loads(content or "{}"), time.time())
        call.query = query
        dialect = next((d for end, d in DIALECTS.items() if call.path.endswith(end)), None)
        if dialect and any(map(call.body.get, ("messages", "input", "contents"))):
            self.owner.calls.append(call)
            self.generate(call, dialect)
        else:
            self.owner.lookups.append(call)
            may_ask = self.has_key(call) and not self.owner.lookup_status
            batch = may_ask and self.owner.batches.handle(call, dict(parse_qsl(query)), content)
            self.send_json(*(batch or self.look_up(call)))

    do_GET = do_POST = answer  # noqa: N815

    def do_CONNECT(self):
        self.send_json(self.owner.lookup_status or 501, {})

    def has_key(self, call):
        given = [call.headers.get(name, "") for name in ("authorization", "x-api-key", "api-key")]
        return self.owner.key in (None, *(value.removeprefix("Bearer ") for value in given))

    def generate(self, call, dialect):
        owner, load_seconds = self.owner, 0
        with owner.slots:
            if not self.has_key(call):
                call.said = Say(f"invalid key in {call.headers}", status=401)
            elif not owner.held(call.model):
                call.said = Say(f"model '{call.model}' not found", status=404)
            else:
                load_seconds = owner.load(call)
                call.said = owner.respond(call) if callable(owner.respond) else owner.respond
            owner.stopped.wait(call.said.delay)
            call.ended = time.time()  # before the client can start its next call
        if call.said.status != 200:
            body = call.said.stream.encode() if call.said.stream else dialect.error(call.said)
            self.send_json(call.said.status, body, call.said.headers)
        else:
            self.send_stream(dialect, call, load_seconds)

    def send_stream(self, dialect, call, load_seconds):
        headers = {"content-type": dialect.content_type, "transfer-encoding": "chunked"}
        self.send_head(200, {**headers, **call.said.headers})
        events = call.said.stream or dialect.stream(call, call.said, load_seconds)
        for piece in call.said.pieces or ["".join(events)]:
            if content := piece.encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))
        if call.said.fault == "stall":
            self.owner.stopped.wait()
        if call.said.fault in ("cut", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def send_json(self, status, value, headers=None):
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        sized = {"content-type": "application/json", "content-length": len(content)}
        self.send_head(status, {**sized, **(headers or {})})
        self.wfile.write(content)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def look_up(self, call):
        owner = self.owner
        if not self.has_key(call):
            return 401, {"error": {"message": f"invalid key in {call.headers}"}}
        if owner.lookup_status:
            return owner.lookup_status, {"error": {"message": "not now"}}
        if call.path in ("/api/chat", "/api/generate") and call.body.get("keep_alive") == 0:
            owner.loaded = None
            return 200, {"message": {"role": "assistant"}, "done": True, "done_reason": "unload"}
        if call.path == "/api/show" and (held := owner.held(call.body.get("model", ""))):
            return 200, _shown(held)
        listed = {name: {"id": name, **held.listing} for name, held in owner.models.items()}
        tags = {name: _tag(name, held) for name, held in owner.models.items()}
        loaded = [tags[name] for name in tags if owner.loaded and owner.loaded[0] == name]
        pages = {
            "/api/version": {"version": "0.0.0-loopback"},
            "/api/tags": {"models": list(tags.values())},
            "/api/ps": {"models": [{**tag, "size_vram": tag["size"] * 3 // 4} for tag in loaded]},
            "/v1/models": {"object": "list", "data": list(listed.values())},
            **{f"/v1/models/{name}": entry for name, entry in listed.items()},
            **owner.pages,
        }
        return (200, pages[call.path]) if call.path in pages else (404, {"error": "not found"})


def _tag(name, held):
    digest = held.digest or sha256(name.encode()).hexdigest()
    return {"model": name if ":" in name else f"{name}:latest", "digest": digest, "size": held.size}


def _shown(held):
    return {
        "capabilities": ["completion", *(["thinking"] if held.thinks else [])],
        "model_info": {
            "general.architecture": held.architecture,
            f"{held.architecture}.context_length": held.context,
        },
        **held.shown,
    }
