"""A switch that makes the reading helpers behave as they did in database format 0001.

That format kept no answers for an episode that was killed, so resuming one means reading its
replies again in exactly the same way. It is a switch, not an argument, because the helpers are
called from inside a game's own `read`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_reading = ContextVar("first_reader_is_reading", default=False)


def first_reader_is_reading() -> bool:
    """True while a reply from a database of format 0001 is read again to resume its episode.

    A game of several turns whose `read` has changed since then must read as it used to.
    """
    return _reading.get()


@contextmanager
def first_reader() -> Iterator[None]:
    token = _reading.set(True)
    try:
        yield
    finally:
        _reading.reset(token)
