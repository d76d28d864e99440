"""What Ctrl-C means to a run: first stop, then give up the calls in flight, then quit."""

import signal
import time
from collections.abc import Callable

from puzzlebench.engine.run import Run

# Shells and wrappers often pass one signal on twice.
_SAME_SIGNAL_SECONDS = 0.5


class Interrupts:
    """A handler for `stopping.ending_signals`. `say` and `abandon` must be safe to call in one."""

    def __init__(self, run: Run, say: Callable[[str], None], abandon: Callable[[], None]) -> None:
        self.times: list[float] = []
        self._run, self._say, self._abandon = run, say, abandon

    def __call__(self, number: signal.Signals) -> None:
        now = time.monotonic()
        if self.times and (now - self.times[-1] < _SAME_SIGNAL_SECONDS or number == signal.SIGHUP):
            return
        self.times.append(now)
        if not self._run.begun or len(self.times) > 2:
            raise KeyboardInterrupt
        if len(self.times) == 1:
            self._run.stop(f"interrupted by {number.name}")
            self._say("stopping once the calls in flight are answered; Ctrl-C again gives them up")
        else:
            self._abandon()
