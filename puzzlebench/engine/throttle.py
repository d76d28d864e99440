"""Makes all of a model's calls to one server back off together, and then recover."""

import math
import random
import time
from collections.abc import Callable

from puzzlebench.api import Throttled

_LONGEST_BACK_OFF = 60
_HEAD_START_SECONDS = 1
_DOUBLING_SECONDS = 5
_MOST_DOUBLINGS = 30


def back_off(tries: int, asked: float | None) -> float:
    """Seconds to wait after this many failed tries. `asked` is the server's Retry-After."""
    wait = min(2.0 ** min(tries - 1, 10), _LONGEST_BACK_OFF) if asked is None else asked
    return wait * random.uniform(1, 1.25)  # so that the callers do not all return at once


class Throttle:
    """Limits the calls in flight to what the server has lately been taking.

    When a call is throttled, the limit falls to the number still in flight. It then grows, slowly
    at first and ever faster. The very first call has a head start, so that a bad key or a spent
    quota costs one request and not hundreds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.strikes = 0  # rounds in a row in which the server took no call at all
        self.surrenders = 0  # times that the callers have run out of retries together
        self._clock = clock
        self._in_flight = 0
        self._limit = math.inf
        self._resume_at = 0.0
        self._is_probing = False  # the server's limit is unknown, so each answer raises ours
        self._is_first = True
        self._head_start_ends = 0.0

    def admit(self) -> bool:
        """Whether a call may start now. If so, it counts as in flight until `leave`."""
        now = self._clock()
        if now < max(self._resume_at, self._head_start_ends):
            return False
        doublings = min(((now - self._resume_at) / _DOUBLING_SECONDS) ** 2, _MOST_DOUBLINGS)
        if self._in_flight + 1 > self._limit * 2**doublings:
            return False
        if self._is_first:
            self._is_first, self._head_start_ends = False, now + _HEAD_START_SECONDS
        self._in_flight += 1
        return True

    def leave(self, result: object) -> None:
        self._in_flight -= 1
        self._head_start_ends = 0
        if not isinstance(result, Exception):
            self.strikes = 0
            self._limit += self._is_probing
        elif isinstance(result, Throttled):
            self._limit = max(1, self._in_flight)
            self._is_probing = not self._in_flight
            self.strikes += self._is_probing
            # While other calls are in flight, the lower limit is itself the back-off.
            is_pause_due = result.retry_after is not None or self._is_probing
            pause = back_off(self.strikes, result.retry_after) if is_pause_due else 0
            self._resume_at = max(self._resume_at, self._clock() + pause)

    def surrender(self) -> None:
        """End the cases that have been throttled so far. Later ones get their own retries."""
        self.strikes = 0
        self.surrenders += 1
