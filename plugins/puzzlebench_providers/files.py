"""The `files` provider: requests are written to a file, and answered by whatever the user likes.

Both files are in OpenAI's batch format. A reply is matched to its request by `custom_id`, so the
user may join, split and reorder the files.
"""

import json
import math
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.batches import Result
from puzzlebench_providers.openai import chat
from puzzlebench_providers.openai.batches import line_result, request_lines
from puzzlebench_providers.openai.chat_reply import ChatTranscript
from puzzlebench_providers.stream import Event

_REQUESTS, _RESULTS = ".requests.jsonl", ".results.jsonl"
_MOST_NAMED = 5  # lines, for each kind of fault


class FilesOptions(chat.ChatOptions):
    folder: str = "batches"


class Files(chat.OpenAIChat):
    name = "files"
    billing = "local"
    options = FilesOptions
    key_variables = ()
    batch_only = True
    starter = """
# Requests go to a file, for `vllm run-batch` or a job with no network.
# [models.offline]
# provider = "files"
# id = "Qwen/Qwen3-8B"
"""

    def inspect(self, model: api.Model) -> api.ModelFacts:
        field = model.options.thinking_field or "chat_template_kwargs"
        return api.ModelFacts(details={"thinking_field": field, "takes_top_k": True})

    def address(self, model: api.Model) -> str | None:
        return None

    def prepare(self, model: api.Model) -> None:
        pass

    async def call(self, request: api.Request) -> api.Reply:
        raise api.ModelUnavailable("the provider files plays only in batches", billable=False)

    def identity(self, model: api.Model) -> dict[str, object]:
        return {name: it for name, it in super().identity(model).items() if name != "folder"}

    def batch_problem(self, model: api.Model) -> str | None:
        return None

    def submit_batch(self, batch: api.Batch) -> str:
        file = _requests_file(batch)
        bodies = {line: _body(one) for line, one in batch.requests.items()}
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(".part")
            unfinished.write_bytes(request_lines("/v1/chat/completions", bodies))
            unfinished.replace(file)
        except OSError as error:
            remedy = f"cannot write {file} ({error.strerror}); set the model's folder"
            raise api.ModelUnavailable(remedy, billable=False) from None
        return str(file.absolute())

    def find_batch(self, batch: api.Batch) -> str | None:
        file = _requests_file(batch)
        return str(file.absolute()) if file.exists() else None

    def collect_batch(self, batch: api.Batch, vendor_id: str) -> Iterable[tuple[str, Result]]:
        # The study may have been moved since, or this run begun in another folder.
        here, there = _requests_file(batch), Path(vendor_id)
        file = there if _is_kept(there) and not _is_kept(here) else here
        results = _Results(batch, file)
        if not results.found and file.exists():
            raise api.Waiting("\n".join([*results.faults(), _instructions(batch, file)]))
        for fault in results.faults():
            batch.say(fault)
        if missing := [line for line in batch.requests if line not in results.found]:
            batch.say(
                f"{len(missing):,} of the {len(batch.requests):,} requests of {file} have no "
                "reply, and are asked again"
            )
        unanswered = api.Outage("no results file had a reply to this request", billable=False)
        return (results.found | dict.fromkeys(missing, unanswered)).items()


class _Results:
    """The replies to one batch, from the results files beside its requests."""

    def __init__(self, batch: api.Batch, requests: Path) -> None:
        self.found: dict[str, Result] = {}
        self._batch, self._own = batch, _results_file(requests)
        self._faults: defaultdict[tuple[Path, str], list[int]] = defaultdict(list)
        self._tokens = {_token(file.name) for file in requests.parent.glob(f"*{_REQUESTS}")}
        # A file that was there before the requests cannot answer them, and may be large. The
        # requests' own time allows for a file server's clock, but copying them back changes it.
        since = min(batch.submitted, requests.stat().st_mtime if requests.exists() else math.inf)
        for file in sorted(requests.parent.glob(f"*{_RESULTS}")):
            try:
                if file == self._own or file.stat().st_ctime >= since:
                    self._read(file)
            except OSError as error:
                raise api.Waiting(f"cannot read {file}: {error.strerror}") from None

    def faults(self) -> Iterator[str]:
        for (file, fault), numbers in self._faults.items():
            named = ", ".join(map(str, numbers[:_MOST_NAMED]))
            more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
            yield f"{file}, {'lines' if len(numbers) > 1 else 'line'} {named}{more}: {fault}"

    def _read(self, file: Path) -> None:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip() and (fault := self._take(line, file)):
                    self._faults[file, fault].append(number)

    def _take(self, text: bytes, file: Path) -> str | None:
        """Note a line's result, and return what is wrong with the line, if anything."""
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            return "broken, and left out: not JSON in UTF-8"
        if not (isinstance(line, dict) and "custom_id" in line and {"response", "error"} & {*line}):
            return "broken, and left out: a result has a custom_id and a response"
        name = str(line["custom_id"])
        request = self._batch.requests.get(name)
        if request is None:
            others = self._tokens - {self._batch.token}
            is_anothers = file != self._own and name.partition("-")[0] in others
            return None if is_anothers else "foreign, and left out: no request has that custom_id"
        result, earlier = line_result(line, partial(_reply, request)), self.found.get(name)
        if not isinstance(earlier, api.Reply):
            self.found[name] = result
        if earlier:
            return "doubled: the first reply to that request counts"
        return None if isinstance(result, api.Reply) else f"no reply: {failures.brief(result)}"


def _body(request: api.Request) -> dict[str, object]:
    return {name: it for name, it in chat.chat_body(request).items() if name != "stream_options"}


def _reply(request: api.Request, body: Event) -> Result:
    return ChatTranscript(chat.without_messages(_body(request))).read_whole(body)


def _requests_file(batch: api.Batch) -> Path:
    name = re.sub(r"[^\w.-]+", "_", batch.model.name, flags=re.ASCII).strip("_.-")[-100:]
    folder = Path(os.path.expanduser(batch.model.options.folder))
    return folder / f"{name or 'model'}-{batch.token}{_REQUESTS}"


def _results_file(requests: Path) -> Path:
    return requests.with_name(requests.name.removesuffix(_REQUESTS) + _RESULTS)


def _is_kept(requests: Path) -> bool:
    return requests.exists() or _results_file(requests).exists()


def _token(name: str) -> str:
    return name.removesuffix(_REQUESTS).rpartition("-")[2]


def _instructions(batch: api.Batch, file: Path) -> str:
    arguments = ["--model", batch.model.id, "-i", str(file), "-o", str(_results_file(file))]
    return (
        f"answer the requests in {file}, and then run again. With vLLM:\n"
        f"vllm run-batch {shlex.join(arguments)}"
    )
