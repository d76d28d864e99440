"""One Ollama server, through the SDK, with its errors raised as the API's failures."""

import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.stream import Event, Transcript, count, read_events, table

if TYPE_CHECKING:
    import httpx
    import ollama

_UNLOAD_SECONDS = 60
_STOP_REASONS: Mapping[str, api.StopReason] = {"stop": "done", "length": "cap"}


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url = url
        self._key = key

    def prepare(self) -> None:
        """Build the client now: that reads the whole environment, which is not thread-safe."""
        with self._session():
            pass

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
        """As plain JSON, since the SDK's class drops the model's thinking levels."""
        body = {"model": model_id, "verbose": verbose}
        with self._session() as sdk:
            return table(sdk._request(dict, "POST", "/api/show", json=body))

    def unload(self, model_id: str) -> bool:
        """Wait until the memory is free. False if other requests keep the model loaded."""
        with self._session() as sdk:
            sdk.chat(model_id, keep_alive=0)
        deadline = time.monotonic() + _UNLOAD_SECONDS
        while full_name(model_id) in self.loaded():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def chat(self, body: Mapping[str, Any], timeout: float) -> Generator[Event]:
        import httpx

        # The SDK's own `chat` cannot send `truncate`, `shift` or a raw field.
        body = {**body, "stream": True}
        patience = httpx.Timeout(timeout, connect=connection.QUICK_SECONDS)
        with (
            self._session() as sdk,
            sdk._client.stream("POST", "/api/chat", json=body, timeout=patience) as response,
        ):
            yield from read_events(response.iter_bytes())

    @contextmanager
    def _session(self) -> Iterator["ollama.Client"]:
        import httpx
        import ollama

        try:
            yield _sdk(self.url, self._key)
        except ollama.ResponseError as error:
            raise failures.broke_off(error.error) from None
        except (httpx.HTTPError, httpx.InvalidURL, ConnectionError) as error:
            remedy = "start it with `ollama serve`, or mend its address"
            raise failures.disconnected(error, f"Ollama at {self.url}", remedy) from None
        except ValueError as error:
            message = f"{self.url} did not answer as Ollama does ({failures.brief(error)})"
            raise api.Outage(message) from None


def full_name(model_id: str) -> str:
    """A model's name as Ollama compares it."""
    return model_id.lower() if ":" in model_id.rpartition("/")[2] else f"{model_id.lower()}:latest"


@connection.made_once
def _sdk(url: str, key: str | None) -> "ollama.Client":
    import httpx
    import ollama

    options = connection.client_options(httpx, url)
    options["event_hooks"]["response"] = [_raise_for_status]
    sdk = ollama.Client(url, timeout=connection.QUICK_SECONDS, **options)
    # The SDK adds OLLAMA_API_KEY whatever the host.
    sdk._client.headers.pop("authorization", None)
    if key:
        sdk._client.headers["authorization"] = f"Bearer {key}"
    return sdk


def _raise_for_status(response: "httpx.Response") -> None:
    """Ahead of the SDK, whose error drops the Retry-After header."""
    if response.is_error:
        raise failures.refused_response(response)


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
