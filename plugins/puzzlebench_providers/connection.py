"""HTTP connections that can be cancelled from another thread, and are cheap to stream from.

Each request gets a connection of its own, since only a new one reveals its socket before the
response's headers arrive. Shutting that socket is the only way to wake a blocked read.
"""

import select
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
from ipaddress import ip_address
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

from puzzlebench import api

QUICK_SECONDS = 10.0  # for connecting, and for a look-up

# Waking a thread for each token costs ten times as much as reading the token. So a stream pauses
# between reads, for longer the more calls there are. A closed connection ends the pause at once.
_PAUSE_MS_A_CALL, _LONGEST_PAUSE_MS = 1.5, 400
_BACKLOG_BYTES = 16 * 1024  # after a read this large there may be more waiting
_CLOSED = getattr(select, "POLLRDHUP", select.POLLHUP)

_current_call: ContextVar[api.LiveCall | None] = ContextVar("current_call", default=None)
_calls: set[api.LiveCall] = set()

_P = ParamSpec("_P")
_T = TypeVar("_T")


def made_once(make: Callable[_P, _T]) -> Callable[_P, _T]:
    """`functools.cache` for something slow to make that many threads ask for at once."""
    lock = threading.Lock()
    cached: Callable[..., _T] = cache(make)

    @wraps(make)
    def get(*arguments: _P.args, **options: _P.kwargs) -> _T:
        with lock:
            return cached(*arguments, **options)

    return get


def client_options(http: Any, url: str) -> dict[str, Any]:
    """Arguments for a `Client` of the module `http`, which is httpx or httpx2."""
    return {
        "limits": http.Limits(max_connections=None, max_keepalive_connections=0),
        "trust_env": uses_proxy(url),
        "verify": tls_context() if sys.platform == "linux" else True,
        "event_hooks": {"request": [watch_request]},
    }


@made_once
def tls_context() -> ssl.SSLContext:
    """The system's certificates. httpx2's own context makes one handshake at a time."""
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost"


def uses_proxy(url: str) -> bool:
    """Clusters set HTTP_PROXY and forget NO_PROXY, and no proxy can reach this machine's ports."""
    return not is_this_machine(url)


@contextmanager
def cancellable(live: api.LiveCall) -> Iterator[None]:
    """Requests that this thread makes inside the block end when `live` is cancelled."""
    previous = _current_call.set(live)
    _calls.add(live)
    try:
        yield
    finally:
        _calls.discard(live)
        _current_call.reset(previous)


def watch_request(request: Any) -> None:
    """The request hook that makes `cancellable` work for a client."""
    request.headers["connection"] = "close"  # which also ends the last pause at once
    if live := _current_call.get():
        request.extensions["trace"] = partial(_watch_socket, live)


def _watch_socket(live: api.LiveCall, step: str, details: Mapping[str, Any]) -> None:
    if step.endswith(("connect_tcp.complete", "start_tls.complete")):
        stream = details["return_value"]
        sock = stream.get_extra_info("socket")
        live.on_cancel(partial(_shut, sock))
        stream.read = _BurstReader(sock, stream.read).read


def _shut(sock: socket.socket) -> None:
    with suppress(OSError):
        # Not an SSLSocket's own method, which discards the TLS state that a reader is using.
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class _BurstReader:
    """Reads a connection a few times a second, taking all that has gathered each time."""

    def __init__(self, sock: socket.socket, read: Callable[..., bytes]) -> None:
        self._read = read
        self._is_tls = isinstance(sock, ssl.SSLSocket)
        self._has_backlog = False
        self._closing = select.poll()
        self._closing.register(sock, _CLOSED)

    def read(self, size: int, timeout: float | None = None) -> bytes:
        others = len(_calls) - 1
        if others > 0 and not self._has_backlog:
            self._closing.poll(min(others * _PAUSE_MS_A_CALL, _LONGEST_PAUSE_MS))
        data = bytearray(self._read(size, timeout=timeout))
        # TLS gives one record a read, and raises once no more is waiting.
        with suppress(Exception):
            while self._is_tls and 0 < len(data) < size:
                if not (more := self._read(size - len(data), timeout=0)):
                    break
                data += more
        self._has_backlog = len(data) >= _BACKLOG_BYTES
        return bytes(data)
