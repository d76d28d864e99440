"""A server that is reached through the Anthropic or OpenAI SDK, which are built alike."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from importlib import import_module
from typing import Any, Literal

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.abilities import ThinkingOptions
from puzzlebench_providers.events import Event, read_events, table
from puzzlebench_providers.keys import NO_KEY, Address

TRANSFER_SECONDS = 600  # of silence while a batch is sent or fetched


class HostedOptions(ThinkingOptions):
    base_model: str | None = None  # the vendor's id, where `id` is a deployment's own name


def vendor_id(model: api.Model) -> str:
    """The id by which a model's abilities and price are known."""
    return str(model.options.base_model or model.id)


@dataclass(frozen=True)
class Server:
    """Bodies and events are plain JSON, so that what is stored is exactly what was sent."""

    sdk: Literal["anthropic", "openai"]
    client_class: str
    address: Address

    def prepare(self) -> None:
        """Build the client now: that reads the whole environment, which is not thread-safe."""
        with self.session():
            pass

    def stream(self, path: str, body: Mapping[str, Any], timeout: float) -> Generator[Event]:
        """Ask for a streamed reply."""
        return self.events("post", path, timeout, body={**body, "stream": True})

    def events(
        self, method: str, path: str, timeout: float = TRANSFER_SECONDS, **arguments: Any
    ) -> Generator[Event]:
        """Make one request, and yield each JSON object of the response."""
        sdk = import_module(self.sdk)
        options = {"timeout": sdk.Timeout(timeout, connect=connection.QUICK_SECONDS)}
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
        """A page about models, or nothing where a server has none or a key may not read it.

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
        """The SDK's client. Whatever goes wrong inside the block is raised as a CallFailed."""
        import httpx2

        sdk = import_module(self.sdk)
        try:
            yield _client(self)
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
            remedy = f"{self.address.url} wants a key; name its variable in api_key_env ({said})"
            return api.ModelUnavailable(remedy, billable=False)
        return failure


@connection.made_once
def _client(server: Server) -> Any:
    import httpx2

    sdk, address = import_module(server.sdk), server.address
    client = getattr(sdk, server.client_class)(
        base_url=address.url,
        api_key=address.key or NO_KEY,
        max_retries=0,
        timeout=connection.QUICK_SECONDS,
        # A redirect would carry a key in a header of its own to another host.
        http_client=sdk.DefaultHttpxClient(
            follow_redirects=False, **connection.client_options(httpx2, address.url)
        ),
    )
    if not address.at_home:
        # The SDKs take these from the environment, whatever the host.
        client.admin_api_key = client.organization = client.project = None
        client._custom_headers = {}
    return client
