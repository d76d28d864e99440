"""Makes a provider's call under its deadline: on a thread of its own, or on the owning thread."""

import resource
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from puzzlebench.api import Outage, Provider, Rejected, Reply, Request
from puzzlebench.engine.stopping import CutShort, Stop, Stopped

Outcome = TypeVar("Outcome")

_MOST_FILES = 65_536


class _Flight(Generic[Outcome]):
    def __init__(
        self, request: Request, land: Callable[[Reply | Exception, float], Outcome]
    ) -> None:
        self.request = request
        self.started = time.monotonic()
        self.done: Future[Outcome] = Future()
        self._land = land
        self._ended = threading.Lock()

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self.started > self.request.timeout

    def end(self, result: Reply | Exception) -> None:
        """Only the first end counts, since a call that was given up may still return."""
        if self._ended.acquire(blocking=False):
            try:
                self.done.set_result(self._land(result, time.monotonic() - self.started))
            except Exception as bug:
                self.done.set_exception(bug)


class Flights:
    """The calls in flight."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._on_threads: set[_Flight[Any]] = set()
        _allow_many_sockets()

    def launch(
        self,
        provider: Provider,
        request: Request,
        land: Callable[[Reply | Exception, float], Outcome],
        *,
        threaded: bool,
    ) -> Future[Outcome]:
        """`land` is given the result and its seconds, once, on whichever thread ends the call."""
        flight = _Flight(request, land)
        if not threaded:
            flight.end(self._call_here(provider, request))
            return flight.done
        self._on_threads.add(flight)
        flight.done.add_done_callback(lambda _: self._on_threads.discard(flight))
        thread = threading.Thread(target=self._call_on_thread, args=(provider, flight), daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            flight.end(Outage(f"{error}; lower the model's concurrency", billable=False))
        return flight.done

    def enforce_deadlines(self) -> None:
        for flight in tuple(self._on_threads):
            if self._stop.abandoned or flight.is_overdue:
                flight.end(self._cut_short(flight.request))
                flight.request.live.cancel()

    def _call_on_thread(self, provider: Provider, flight: _Flight[Any]) -> None:
        result = _call(provider, flight.request)
        # The provider's own timeout may come first. It must not pass for an outage and be retried.
        is_late = isinstance(result, Outage) and flight.is_overdue
        flight.end(self._cut_short(flight.request) if is_late else result)

    def _call_here(self, provider: Provider, request: Request) -> Reply | Exception:
        try:
            with self._stop.deadline(request.timeout):
                return _call(provider, request)
        except CutShort:
            request.live.cancel()
            return self._cut_short(request)

    def _cut_short(self, request: Request) -> Exception:
        if self._stop.abandoned:
            return Stopped("interrupted during a call")
        return Rejected(f"no whole reply within {request.timeout:g} s; raise the model's timeout")


def _call(provider: Provider, request: Request) -> Reply | Exception:
    try:
        reply = provider.call(request)
    except Exception as error:
        return error
    except (CutShort, KeyboardInterrupt):
        raise
    except BaseException as error:  # such as SystemExit, which would end a thread in silence
        return RuntimeError(f"provider {provider.name!r} raised {error!r}")
    if not isinstance(reply, Reply):
        return TypeError(f"provider {provider.name!r} returned no Reply")
    return reply


def _allow_many_sockets() -> None:
    """Each call in flight holds one, and many systems start a process with a limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
