"""A server that is reached through the Anthropic or OpenAI SDK, which are built alike, and the
rule for which API key goes to which host."""

import os
import re
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from importlib import import_module
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.abilities import ThinkingOptions
from puzzlebench_providers.connection import QUICK_SECONDS
from puzzlebench_providers.stream import Event, read_events, table

# For an SDK that insists on a key, and would take one from the environment if it got none.
NO_KEY = "no-key"
TRANSFER_SECONDS = 600  # of silence while a batch is sent or fetched


@dataclass(frozen=True)
class Address:
    url: str
    key: str | None = field(repr=False)
    at_home: bool = False  # the host that the vendor's environment variables are meant for


@dataclass(frozen=True, kw_only=True)
class Vendor:
    url: str
    url_variable: str
    key_variable: str

    def url_for(self, model: api.Model) -> str:
        return model.base_url or os.environ.get(self.url_variable) or self.url

    def is_direct(self, model: api.Model) -> bool:
        """Tell whether calls go to the vendor itself, with no gateway between."""
        return same_origin(self.url_for(model), self.url)

    def address(self, model: api.Model) -> Address:
        url = self.url_for(model)
        at_home = self.is_direct(model) or same_origin(url, os.environ.get(self.url_variable, ""))
        # A server on this machine may well need no key.
        has_key = os.environ.get(self.key_variable) or not connection.is_this_machine(url)
        key = named_key(model) or (read_key(self.key_variable) if at_home and has_key else None)
        return Address(url, key, at_home)


def same_origin(url: str, other: str) -> bool:
    return urlsplit(url.lower())[:2] == urlsplit(other.lower())[:2]


def named_key(model: api.Model) -> str | None:
    """Read the key that the user gave this very model, which may go wherever the model is."""
    return read_key(model.api_key_env) if model.api_key_env else None


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise api.ModelUnavailable(f"no key: set {variable}", billable=False)
    # An HTTP library would quote such a key in its complaint, escaped past recognition.
    if not (key.isascii() and key.isprintable()):
        raise api.ModelUnavailable(
            f"{variable} holds more than a key; set it again", billable=False
        )
    return key


class HostedOptions(ThinkingOptions):
    base_model: str | None = None  # the vendor's id, where `id` is a deployment's own name
    # Whether the model sees images, where its server does not say. It changes no answer.
    vision: bool | None = Field(default=None, exclude=True)


def sees_images(model: api.Model, said: bool | None) -> bool | None:
    """Put the user's word before what the server `said`."""
    vision: bool | None = model.options.vision
    return said if vision is None else vision


def split_query(url: str) -> tuple[str, dict[str, str]]:
    """Split a base URL from its query. It may be a whole endpoint's, as Azure shows one."""
    root, _, query = url.partition("?")
    root = re.sub(r"/(chat/completions|responses|v1/messages)/?$", "", root)
    return root, dict(parse_qsl(query, keep_blank_values=True))


def vendor_id(model: api.Model) -> str:
    """Return the id by which a model's abilities and price are known."""
    return str(model.options.base_model or model.id)


@dataclass(frozen=True)
class Server:
    """Bodies and events are plain JSON, so that what is stored is exactly what was sent."""

    sdk: Literal["anthropic", "openai"]
    client_class: str
    address: Address

    def prepare(self) -> None:
        """Build the client for calls now: that is slow, and reads the whole environment."""
        with self._failures():
            _client(self, for_calls=True)

    async def stream(self, path: str, body: Mapping[str, Any]) -> AsyncGenerator[bytes]:
        """Ask for a streamed reply, and yield its body as it comes."""
        with self._failures():
            stream = await _client(self, for_calls=True).post(
                path,
                body={**body, "stream": True},
                cast_to=object,
                stream=True,
                stream_cls=import_module(self.sdk).AsyncStream[object],
            )
            async with aclosing(stream.response), aclosing(stream.response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    yield chunk

    def events(
        self, method: str, path: str, timeout: float = TRANSFER_SECONDS, **arguments: Any
    ) -> Generator[Event]:
        """Make one request, and yield each JSON object of the response."""
        sdk = import_module(self.sdk)
        options = {"timeout": sdk.Timeout(timeout, connect=QUICK_SECONDS)}
        with self.session() as client:
            response = getattr(client, method)(
                path,
                cast_to=object,
                stream=True,
                stream_cls=sdk.Stream[object],
                options=options,
                **arguments,
            ).response
            with closing(response):
                yield from read_events(response.iter_bytes())

    def look_up(self, path: str, *, needed: bool = False, official: bool = False) -> Event:
        """Get a page about models, or nothing where a server has none or a key may not read it.

        `needed`: the answer decides a row's key, so a passing fault must not pass for no page.
        `official`: the vendor's own server, where a 404 means that there is no such model.
        """
        with self.session() as client:
            try:
                return table(client.get(path, cast_to=object))
            except import_module(self.sdk).APIStatusError as error:
                status = error.status_code
                busy = isinstance(api.http_failure(status, ""), api.Outage)
                if (
                    (status == HTTPStatus.UNAUTHORIZED and "scope" not in str(error.body))
                    or (status == HTTPStatus.NOT_FOUND and official)
                    or (busy and needed and status != HTTPStatus.NOT_IMPLEMENTED)
                ):
                    raise
                return {}

    @contextmanager
    def session(self) -> Iterator[Any]:
        """Give the SDK's blocking client, and raise what goes wrong with it as a CallFailed."""
        with self._failures():
            yield _client(self, for_calls=False)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        import httpx2

        sdk = import_module(self.sdk)
        try:
            yield
        except (sdk.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise failures.disconnected(error, self.address.url, failures.CHECK_ADDRESS) from None
        except sdk.APIError as error:
            raise self._failure(error) from None
        except ValueError as error:
            raise failures.broke_off(f"not JSON ({error})") from None

    def _failure(self, error: Any) -> api.CallFailed:
        status = getattr(error, "status_code", HTTPStatus.OK)
        if status == HTTPStatus.OK:
            return failures.broke_off(error.body or error)
        failure = failures.refused_response(error.response)
        if status == HTTPStatus.UNAUTHORIZED and self.address.key is None:
            said = failures.message_of(error.body or error)
            how = "name its variable in api_key_env"
            if self.address.at_home:
                how = f"set {self.sdk.upper()}_API_KEY"
            remedy = f"{self.address.url} wants a key; {how} ({said})"
            return api.ModelUnavailable(remedy, billable=False)
        return failure


@connection.made_once
def _client(server: Server, *, for_calls: bool) -> Any:
    import httpx2

    sdk, address = import_module(server.sdk), server.address
    # Neither follows a redirect, which would carry a key in a header of its own to another host.
    http: httpx2.AsyncClient | httpx2.Client
    if for_calls:
        http = httpx2.AsyncClient(transport=connection.call_transport(httpx2))
    else:
        http = httpx2.Client(transport=connection.blocking_transport(httpx2, address.url))
    root, query = split_query(address.url)
    client = getattr(sdk, "Async" * for_calls + server.client_class)(
        base_url=root,
        default_query=query,
        api_key=address.key or NO_KEY,
        max_retries=0,
        timeout=sdk.Timeout(None if for_calls else QUICK_SECONDS, connect=QUICK_SECONDS),
        http_client=http,
    )
    if not address.at_home:
        # The SDKs take these from the environment, whatever the host.
        client.admin_api_key = client.organization = client.project = None
        client._custom_headers = {}
    return client
