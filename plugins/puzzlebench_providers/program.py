"""What the two subscription providers share: a program that prints its reply as JSON lines, run
as a child that outlives a Ctrl-C but never this process."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.abilities import ThinkingOptions
from puzzlebench_providers.connection import QUICK_SECONDS
from puzzlebench_providers.stream import Event

_BAD_USAGE = re.compile(r"unknown option|unexpected argument|unrecognized", re.IGNORECASE)
_GRACE_SECONDS = 5
# `read` returns when our end of its pipe closes, which even `kill -9` brings about.
_WATCHDOG = f"read _; kill -TERM -$0 && sleep {_GRACE_SECONDS} && kill -KILL -$0"


class ProgramOptions(ThinkingOptions):
    program: str | None = None  # its path, where the PATH lacks it


class ProgramProvider(api.Provider):
    billing = "subscription"
    options = ProgramOptions
    program: str
    # Variables that would bill a key, reach another host or change the condition.
    withheld: re.Pattern[str]

    def inspect(self, model: api.Model) -> api.ModelFacts:
        if model.base_url or model.api_key_env:
            remedy = f"{self.name} runs on a subscription; remove base_url and api_key_env"
            raise api.ModelUnavailable(remedy, billable=False)
        answer = self.ask(model, "--version")
        found = re.search(r"\d+\.\d+\S*", answer.stdout)
        if answer.returncode or not found:
            said = failures.brief(answer.stdout)
            remedy = f"`{self.program} --version` failed; install it again ({said})"
            raise api.ModelUnavailable(remedy, billable=False)
        return api.ModelFacts(versions={self.name: found[0]})

    def identity(self, model: api.Model) -> Mapping[str, Any]:
        return {name: value for name, value in super().identity(model).items() if name != "program"}

    def ask(self, model: api.Model, *arguments: str) -> "subprocess.CompletedProcess[str]":
        """Run a quick command that calls no model."""
        try:
            return subprocess.run(
                [self._path(model), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=self._environment(),
                encoding="utf-8",
                errors="replace",
                timeout=QUICK_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise api.ModelUnavailable(
                f"cannot run {self.program}: {error}", billable=False
            ) from None

    def events(
        self,
        request: api.Request,
        arguments: Sequence[str],
        last: Sequence[str],
        variables: Mapping[str, str] | None = None,
    ) -> Generator[Event]:
        """Run in an empty folder with the prompt on stdin, up to an event of a `last` type."""
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            # Files, since a full pipe would stall either side.
            prompt, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            prompt.write(wire.text_of(request, "user").encode())
            prompt.seek(0)
            process = stack.enter_context(
                child(
                    [self._path(request.model), *arguments],
                    cwd=folder,
                    env={**self._environment(), "PWD": folder, **(variables or {})},
                    stdin=prompt,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                )
            )
            for event in filter(None, map(_parsed, process.stdout or ())):
                yield event
                if event.get("type") in last:
                    return
            status = process.wait()
            errors.seek(0)
            raise self._ended_early(status, errors.read().decode(errors="replace"))

    def _ended_early(self, status: int, errors: str) -> api.CallFailed:
        said = failures.brief("\n".join(errors.strip().splitlines()[-5:]))
        if _BAD_USAGE.search(errors):
            remedy = f"{self.program} refused an option; update it, or mend `raw` ({said})"
            return api.ModelUnavailable(remedy, billable=False)
        return api.Outage(f"{self.program} ended with status {status} and no reply. {said}".strip())

    def _path(self, model: api.Model) -> str:
        wanted = model.options.program or self.program
        if path := find_program(wanted):
            return path
        remedy = f"no program `{wanted}`; install it and log in, or give its path as `program`"
        raise api.ModelUnavailable(remedy, billable=False)

    def _environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if not self.withheld.match(name)}


def void(why: str) -> api.Rejected:
    return api.Rejected(f"void: {why}, and a reply counts only if it was made with no tools")


def _parsed(line: bytes) -> Event | None:
    """Parse an event, or return None for a notice that the program printed among its events."""
    with suppress(ValueError):
        return event if isinstance(event := json.loads(line), dict) else None
    return None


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
