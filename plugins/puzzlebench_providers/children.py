"""Programs that outlive a Ctrl-C, but never this process."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

_GRACE_SECONDS = 5
# `read` returns when our end of its pipe closes, which even `kill -9` brings about.
_WATCHDOG = f"read _; kill -TERM -$0 && sleep {_GRACE_SECONDS} && kill -KILL -$0"


def find_program(name: str) -> str | None:
    found = shutil.which(Path(name).expanduser())
    return str(Path(found).absolute()) if found else None


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `command` in a session of its own, and end it with all that it started."""
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
        try:
            watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            stack.enter_context(watchdog)
            stack.callback(watchdog.kill)
            yield process
        finally:
            _end_group(process)


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    # macOS answers "not permitted" for a group that holds only the dead.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
