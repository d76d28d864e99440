"""Measures a whole process from outside."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    megabytes: float


def measured(
    command: list[str],
    folder: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
    drive: Callable[[subprocess.Popen], None] | None = None,
) -> Usage:
    """Run a command to its end. `drive` may read its output, and must then make it end."""
    started = time.monotonic()
    output = subprocess.PIPE if drive else subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=output, text=True) as child:
        try:
            if drive:
                drive(child)
            _, status, usage = os.wait4(child.pid, 0)
        except BaseException:
            child.kill()
            raise
    if status:
        raise SystemExit(f"failed: {shlex.join(command)}")
    return Usage(
        usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024
    )
