"""One Ollama server, through the SDK, with its errors sorted."""

import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from puzzlebench import api
from puzzlebench_providers import failures, wire

if TYPE_CHECKING:
    import httpx
    import ollama

_UNLOAD_SECONDS = 60


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url = url
        self._key = key

    def version(self) -> str:
        with self._session() as sdk:
            return str(sdk._request(dict, "GET", "/api/version").get("version"))

    def pulled(self) -> dict[str, "ollama.ListResponse.Model"]:
        with self._session() as sdk:
            return {full_name(entry.model or ""): entry for entry in sdk.list().models}

    def loaded(self) -> dict[str, "ollama.ProcessResponse.Model"]:
        with self._session() as sdk:
            return {full_name(entry.model or ""): entry for entry in sdk.ps().models}

    def show(self, model_id: str) -> "ollama.ShowResponse":
        with self._session() as sdk:
            return sdk.show(model_id)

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

    def chat(self, body: Mapping[str, Any], timeout: float) -> Generator["ollama.ChatResponse"]:
        import httpx
        import ollama

        # The SDK's own `chat` cannot send `truncate`, `shift` or a raw field.
        with self._session() as sdk:
            yield from sdk._request(
                ollama.ChatResponse,
                "POST",
                "/api/chat",
                json={**body, "stream": True},
                stream=True,
                timeout=httpx.Timeout(timeout, connect=wire.QUICK_SECONDS),
            )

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


def seconds(nanoseconds: int | None) -> float | None:
    return nanoseconds / 1e9 if nanoseconds else None


@cache
def _sdk(url: str, key: str | None) -> "ollama.Client":
    import ollama

    sdk = ollama.Client(
        url,
        timeout=wire.QUICK_SECONDS,
        trust_env=wire.uses_proxy(url),
        event_hooks={"response": [_raise_for_status]},
    )
    # The SDK adds OLLAMA_API_KEY whatever the host.
    sdk._client.headers.pop("authorization", None)
    if key:
        sdk._client.headers["authorization"] = f"Bearer {key}"
    return sdk


def _raise_for_status(response: "httpx.Response") -> None:
    """Ahead of the SDK, whose error drops the Retry-After header."""
    import ollama

    if response.is_error:
        response.read()
        error = ollama.ResponseError(response.text).error
        raise failures.refused(response.status_code, error, response.headers)
