"""Watching processes that a test started."""

import time
from contextlib import suppress

import psutil


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def await_gone(pids, seconds=30):
    deadline = time.monotonic() + seconds
    while alive := list(filter(is_alive, pids)):
        assert time.monotonic() < deadline, f"still running: {alive}"
        time.sleep(0.02)
