"""The link between a call in flight and the engine that waits for it."""

from collections.abc import Callable


class LiveCall:
    """Lets a provider report a call's progress, and lets the engine cancel the call.

    Add to `tokens` as the reply streams in, and the live display shows the count.
    """

    def __init__(self) -> None:
        self.tokens = 0
        self.cancelled = False
        self._stoppers: list[Callable[[], None]] = []

    def on_cancel(self, stop: Callable[[], None]) -> None:
        """Register a function that wakes the blocked call, such as by shutting its socket.

        It may run on any thread, more than once, and after the call has ended. It must not raise.
        """
        self._stoppers.append(stop)
        if self.cancelled:
            stop()

    def cancel(self) -> None:
        self.cancelled = True
        for stop in self._stoppers:
            stop()
