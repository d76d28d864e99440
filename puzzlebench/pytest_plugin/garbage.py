"""Keeps the garbage collector from scanning objects that last for the whole run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For a block whose objects last until the run ends, such as modules and collected cases."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
