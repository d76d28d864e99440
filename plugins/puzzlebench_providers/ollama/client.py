"""One Ollama server, through the SDK: its look-ups, its errors, and the events of a reply."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.stream import Event, Transcript, count, read_events, table

if TYPE_CHECKING:
    import httpx
    import ollama

_SLOW_SECONDS = 60  # for what is quick unless the server is busy
_STOP_REASONS: Mapping[str, api.StopReason] = {"stop": "done", "length": "cap"}


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url = url
        self._key = key

    def prepare(self) -> None:
        """Build the client for calls now: that is slow, and reads the environment."""
        with self._failures():
            _call_client(self.url, self._key)

    def version(self) -> str:
        with self._session() as sdk:
            return str(sdk._request(dict, "GET", "/api/version").get("version"))

    def pulled(self) -> dict[str, "ollama.ListResponse.Model"]:
        with self._session() as sdk:
            return {full_name(entry.model or ""): entry for entry in sdk.list().models}

    def loaded(self) -> dict[str, "ollama.ProcessResponse.Model"]:
        with self._session() as sdk:
            return {full_name(entry.model or ""): entry for entry in sdk.ps().models}

    def show(self, model_id: str, *, verbose: bool = False) -> Event:
        """Describe a model in plain JSON, since the SDK's class drops its thinking levels."""
        body = {"model": model_id, "verbose": verbose}
        with self._session() as sdk:
            return table(sdk._request(dict, "POST", "/api/show", json=body))

    def unload(self, model_id: str) -> bool:
        """Wait until the memory is free. False if other requests keep the model loaded."""
        with self._session() as sdk:
            sdk.chat(model_id, keep_alive=0)
        deadline = time.monotonic() + _SLOW_SECONDS
        while full_name(model_id) in self.loaded():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    # The SDK's own `chat` cannot send `truncate`, `shift` or a raw field.

    def chat(self, body: Mapping[str, Any], timeout: float) -> list[Event]:
        with self._session() as sdk:
            response = sdk._client.post("/api/chat", json={**body, "stream": True}, timeout=timeout)
        return list(read_events([response.content]))

    async def stream(self, body: Mapping[str, Any]) -> AsyncGenerator[bytes]:
        with self._failures():
            http = _call_client(self.url, self._key)._client
            async with http.stream("POST", "/api/chat", json={**body, "stream": True}) as response:
                async for chunk in response.aiter_bytes():
                    yield chunk

    async def digest(self, model_id: str) -> str | None:
        """Return the digest of the weights that the next call would get."""
        try:
            with self._failures():
                async with asyncio.timeout(_SLOW_SECONDS):
                    pulled = await _call_client(self.url, self._key).list()
        except TimeoutError:
            raise api.Outage(f"Ollama at {self.url} does not answer", billable=False) from None
        except api.CallFailed as failure:
            failure.billable = False
            raise
        name = full_name(model_id)
        return next((it.digest for it in pulled.models if full_name(it.model or "") == name), None)

    @contextmanager
    def _session(self) -> Iterator["ollama.Client"]:
        with self._failures():
            yield _blocking_client(self.url, self._key)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        import httpx

        _import_sdk()
        import ollama

        try:
            yield
        except ollama.ResponseError as error:
            raise failures.broke_off(error.error) from None
        except (httpx.HTTPError, httpx.InvalidURL, ConnectionError) as error:
            remedy = "start it with `ollama serve`, or mend its address"
            raise failures.disconnected(error, f"Ollama at {self.url}", remedy) from None
        except ValueError as error:
            message = f"{self.url} did not answer as Ollama does ({failures.brief(error)})"
            raise api.Outage(message) from None


def full_name(model_id: str) -> str:
    """Write a model's name as Ollama compares it."""
    return model_id.lower() if ":" in model_id.rpartition("/")[2] else f"{model_id.lower()}:latest"


@connection.made_once
def _import_sdk() -> None:
    """Import the SDK, which builds a client as it loads, whatever proxy the environment names."""
    try:
        import_module("ollama")
    except (ImportError, ValueError):  # a proxy of a kind that it lacks, and that we may not need
        from unittest.mock import patch

        with patch("httpx._client.get_environment_proxies", dict):
            import_module("ollama")


@connection.made_once
def _blocking_client(url: str, key: str | None) -> "ollama.Client":
    import httpx
    import ollama

    # Ahead of the SDK, whose error drops the Retry-After header.
    def raise_for_status(response: httpx.Response) -> None:
        if response.is_error:
            raise failures.refused_response(response)

    sdk = ollama.Client(
        url,
        timeout=connection.QUICK_SECONDS,
        transport=connection.blocking_transport(httpx, url if "://" in url else f"http://{url}"),
        event_hooks={"response": [raise_for_status]},
    )
    _set_key(sdk._client.headers, key)
    return sdk


@connection.made_once
def _call_client(url: str, key: str | None) -> "ollama.AsyncClient":
    import httpx
    import ollama

    sdk = ollama.AsyncClient(
        url,
        timeout=httpx.Timeout(None, connect=connection.QUICK_SECONDS),
        transport=connection.call_transport(httpx),
        event_hooks={"response": [failures.raise_for_status]},
    )
    _set_key(sdk._client.headers, key)
    return sdk


def _set_key(headers: "httpx.Headers", key: str | None) -> None:
    headers.pop("authorization", None)  # the SDK adds OLLAMA_API_KEY whatever the host
    if key:
        headers["authorization"] = f"Bearer {key}"


class OllamaTranscript(Transcript):
    def take(self, event: Event) -> None:
        message = table(event.get("message"))
        self.add(message.get("content"), message.get("thinking"))
        self.served_model = event.get("model") or self.served_model
        for call in message.get("tool_calls") or ():
            self.add_tool_call(table(call.get("function")))
        if event.get("done"):
            self.is_over, reason = True, event.get("done_reason")
            if reason and reason not in _STOP_REASONS:
                raise failures.broke_off(f"it stopped for {reason}")
            self.stop_reason = _STOP_REASONS.get(reason or "")
            self.load_seconds = seconds(event.get("load_duration")) or 0
            self.usage = api.Usage(
                input_tokens=count(event.get("prompt_eval_count")),
                cached_tokens=count(event.get("prompt_eval_cached_count")),
                output_tokens=count(event.get("eval_count")),
            )

    def unexplained_end(self) -> api.StopReason | None:
        # This is how servers before September 2026 give up on a model that repeats itself.
        return "loop" if not self.is_over and self.ends_in_repeats() else super().unexplained_end()


def seconds(nanoseconds: object) -> float | None:
    return nanoseconds / 1e9 if isinstance(nanoseconds, int | float) and nanoseconds > 0 else None
