"""How the SDKs reach a server: which proxy, which certificates, and the transport for calls.

The SDKs are built on two HTTP libraries that are alike, httpx and httpx2. Whatever takes `http`
here takes either module.
"""

import asyncio
import socket
import ssl
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from ipaddress import ip_address
from typing import Any, ClassVar, ParamSpec, TypeVar
from urllib.parse import urlsplit
from weakref import WeakSet

from puzzlebench import api

QUICK_SECONDS = 10.0  # for connecting, and for a look-up

_LONGEST_HEADER = 64 * 1024  # bytes
_MANY_STREAMS = 32
_LONGEST_PAUSE = 1.0  # seconds
# A pause, as a share of the stream's age, if it could delay the reply's end and if it cannot.
_PAUSE_SHARE, _FREE_PAUSE_SHARE = 1 / 20, 1 / 3
_WORTH_A_READ = 32 * 1024  # bytes

_P = ParamSpec("_P")
_T = TypeVar("_T")


def made_once(make: Callable[_P, _T]) -> Callable[_P, _T]:
    """Cache something that is slow to make, and that several threads may ask for at once."""
    lock = threading.Lock()
    cached: Callable[..., _T] = cache(make)

    @wraps(make)
    def get(*arguments: _P.args, **options: _P.kwargs) -> _T:
        with lock:
            return cached(*arguments, **options)

    return get


@cache
def is_this_machine(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return (
            host == "localhost" or ip_address(host).is_loopback or ip_address(host).is_unspecified
        )
    except ValueError:
        return False


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for this URL.

    Clusters set HTTP_PROXY and forget NO_PROXY, and no proxy can reach this machine's ports.
    """
    from urllib.request import getproxies, proxy_bypass

    if is_this_machine(url):
        return None
    address, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@made_once
def tls_context() -> ssl.SSLContext:
    """Trust the system's authorities, or those in SSL_CERT_FILE, and Mozilla's."""
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def blocking_transport(http: Any, url: str) -> Any:
    """Make a transport for look-ups and batches at this URL."""
    return _plain_transport(http, http.HTTPTransport, proxy_for(url), _verify(http))


def call_transport(http: Any, verify: ssl.SSLContext | bool | None = None) -> Any:
    """Make a transport for an `AsyncClient`, which any event loop may use.

    It is aiohttp's, which reads a stream with a fraction of the CPU that httpx's own takes. Each
    request has a connection of its own: when one that was kept alive fails, nobody can tell whether
    the request arrived and was billed. Only connecting has a timeout, as the harness has the rest.
    """
    import aiohttp

    tls = _verify(http) if verify is None else verify

    @cache
    def proxied(origin: str) -> Any:
        proxy = proxy_for(origin)
        return proxy and _plain_transport(http, http.AsyncHTTPTransport, proxy, tls)

    class Body(_Body, http.AsyncByteStream):  # type: ignore[misc]
        pass

    class Transport(http.AsyncBaseTransport):  # type: ignore[misc]
        async def handle_async_request(self, request: Any) -> Any:
            url = request.url
            if transport := proxied(f"{url.scheme}://{url.netloc.decode()}"):
                return await transport.handle_async_request(request)
            request.headers["Connection"] = "close"
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=tls, force_close=True),
                timeout=aiohttp.ClientTimeout(sock_connect=QUICK_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                max_field_size=_LONGEST_HEADER,
            )
            try:
                with _errors_of(http):
                    response = await session.request(
                        request.method,
                        str(url.copy_with(userinfo=b"") if url.userinfo else url),
                        headers=request.headers.multi_items(),
                        data=await request.aread() or None,
                        allow_redirects=False,
                    )
            except BaseException:
                await session.close()
                raise
            body = Body(http, session, response)
            return http.Response(response.status, headers=response.raw_headers, stream=body)

    return Transport()


class _Body:
    """The body of an aiohttp response, as httpx wants one."""

    _open: ClassVar[WeakSet["_Body"]] = WeakSet()

    def __init__(self, http: Any, session: Any, response: Any) -> None:
        self._http, self._session, self._response = http, session, response
        self._pause: asyncio.TimerHandle | None = None
        self._began = time.monotonic()
        self._open.add(self)
        # A TLS server that is closing may first wait for our answer to its last message.
        closes = response.url.scheme == "http" and response.headers.get("Connection") == "close"
        self._pause_share = _FREE_PAUSE_SHARE if closes else _PAUSE_SHARE

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        with _errors_of(self._http):
            try:
                while chunk := await content.readany():
                    yield chunk
                    self._let_tokens_gather()
            except Exception:
                # aiohttp reports a dropped line ahead of what came before, which may be a reply.
                if content._buffer:
                    yield b"".join(content._buffer)
                raise

    def _let_tokens_gather(self) -> None:
        """Read less often if there are many streams, since a read costs as much as ten tokens.

        A reply's end is seen at once if the server then closes the connection, as it is asked to.
        Only Linux is known to keep what is unread when a connection is reset.
        """
        if not self._pause and len(self._open) >= _MANY_STREAMS and sys.platform == "linux":
            self._wake_at(_WORTH_A_READ)
            seconds = min(_LONGEST_PAUSE, self._pause_share * (time.monotonic() - self._began))
            self._pause = asyncio.get_running_loop().call_later(seconds, self._end_pause)

    def _end_pause(self) -> None:
        self._pause = None
        self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        """Have the system wake the loop only for this many bytes, or for the connection's end."""
        connection = self._response.connection
        transport = connection and connection.transport
        if transport and (line := transport.get_extra_info("socket")):
            with suppress(OSError):
                line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    async def aclose(self) -> None:
        self._open.discard(self)
        if self._pause:
            self._pause.cancel()
        self._response.close()
        await self._session.close()


@contextmanager
def _errors_of(http: Any) -> Iterator[None]:
    """Raise aiohttp's errors as those of `http`, which the SDKs expect."""
    import aiohttp

    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise http.ConnectError(str(error)) from error
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError) as error:
        raise http.UnsupportedProtocol(str(error)) from error
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise http.ReadError(str(error)) from error


def _verify(http: Any) -> ssl.SSLContext:
    # Elsewhere the system's authorities are in no file, and httpx2 knows how to ask for them.
    context: ssl.SSLContext = (
        tls_context() if sys.platform == "linux" else http.create_ssl_context()
    )
    return context


def _plain_transport(http: Any, kind: Any, proxy: str | None, tls: ssl.SSLContext | bool) -> Any:
    limits = http.Limits(max_connections=None, max_keepalive_connections=0)
    try:
        return kind(proxy=proxy, verify=tls, limits=limits)
    except ImportError:
        remedy = (
            "the proxy is a SOCKS one; run `pip install socksio`, or list this host in NO_PROXY"
        )
    except (ValueError, http.InvalidURL):
        remedy = "the proxy's address must begin with http://, https:// or socks5://; mend it"
    raise api.ModelUnavailable(remedy, billable=False)
