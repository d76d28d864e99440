"""A server behind the Anthropic or OpenAI SDK, which are built alike."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from importlib import import_module
from typing import Any, Literal

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.abilities import ThinkingOptions
from puzzlebench_providers.keys import NO_KEY, Address
from puzzlebench_providers.transcript import Event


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

    def stream(self, path: str, body: Mapping[str, Any], timeout: float) -> Generator[Event]:
        sdk = import_module(self.sdk)
        with self._session() as client:
            events = client.post(
                path,
                body={**body, "stream": True},
                cast_to=object,
                stream=True,
                stream_cls=sdk.Stream[object],
                options={"timeout": sdk.Timeout(timeout, connect=wire.QUICK_SECONDS)},
            )
            with events:
                yield from events

    def look_up(self, path: str, *, needed: bool = False, official: bool = False) -> Event:
        """A page about models, or nothing where a server has none or a key may not read it.

        `needed`: the answer decides a row's key, so a passing fault must not pass for no page.
        `official`: the vendor's own server, where a 404 means that there is no such model.
        """
        with self._session() as client:
            try:
                page = client.get(path, cast_to=object)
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
        return page if isinstance(page, Mapping) else {}

    @contextmanager
    def _session(self) -> Iterator[Any]:
        import httpx2

        sdk = import_module(self.sdk)
        try:
            yield _client(self)
        except (sdk.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise failures.disconnected(error, self.address.url, failures.CHECK_ADDRESS) from None
        except sdk.APIError as error:
            raise self._sorted(error) from None
        except ValueError as error:
            raise failures.broke_off(f"not JSON ({error})") from None

    def _sorted(self, error: Any) -> api.CallFailed:
        status = getattr(error, "status_code", HTTPStatus.OK)
        if status == HTTPStatus.OK:
            return failures.broke_off(error.body or error)
        if status == HTTPStatus.UNAUTHORIZED and self.address.key is None:
            remedy = f"{self.address.url} wants a key; name its variable in api_key_env"
            return api.ModelUnavailable(remedy, billable=False)
        return failures.refused(status, error.body or error, error.response.headers)


@cache
def _client(server: Server) -> Any:
    sdk, address = import_module(server.sdk), server.address
    client = getattr(sdk, server.client_class)(
        base_url=address.url,
        api_key=address.key or NO_KEY,
        max_retries=0,
        timeout=wire.QUICK_SECONDS,
        # A redirect would carry a key in a header of its own to another host.
        http_client=sdk.DefaultHttpxClient(
            follow_redirects=False, trust_env=wire.uses_proxy(address.url)
        ),
    )
    if not address.at_home:
        # The SDKs take these from the environment, whatever the host.
        client.admin_api_key = client.organization = client.project = None
        client._custom_headers = {}
    return client
