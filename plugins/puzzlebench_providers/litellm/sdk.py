"""litellm itself: an import that stays offline, and a stream with its errors sorted."""

import json
import logging
import os
import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from http import HTTPStatus
from importlib.util import find_spec
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.transcript import Event

# Else the import downloads tables, and loads any `.env` file that it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
_PROMPT_FIELDS = ("messages", "system", "input", "instructions", "contents", "system_instruction")


def is_installed() -> bool:
    return find_spec("litellm") is not None


@contextmanager
def quiet() -> Iterator[None]:
    """It warns about its own code, and pytest would list that under every run."""
    with warnings.catch_warnings(action="ignore"):
        yield


@cache
def load() -> Any:
    os.environ.update(_OFFLINE)
    import litellm

    litellm.suppress_debug_info = True
    # Else it makes up the counts that a server leaves out, with tokenizers that it may download.
    litellm.disable_token_counter = litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def knock(url: str) -> None:
    """litellm has no free request. Any answer at all shows that a server is there."""
    import httpx

    try:
        httpx.get(url, timeout=wire.QUICK_SECONDS, trust_env=wire.uses_proxy(url))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise failures.disconnected(error, url, failures.CHECK_ADDRESS) from None


def stream(arguments: Mapping[str, Any], sent: dict[str, Any]) -> Generator[Event]:
    """Chunks as the chat API has them. Fills `sent` with the body that litellm really wrote."""
    import openai

    def note_body(details: Mapping[str, Any]) -> None:
        if not sent and (body := details["additional_args"].get("complete_input_dict")):
            fields = json.loads(body if isinstance(body, str) else json.dumps(body, default=str))
            sent.update({name: fields[name] for name in fields if name not in _PROMPT_FIELDS})

    chunks = None
    try:
        chunks = load().completion(
            **arguments,
            stream=True,
            stream_options={"include_usage": True},
            max_retries=0,
            logger_fn=note_body,
        )
        with closing(chunks):
            for chunk in chunks:
                # On some routes it says `stop` for a stream that merely ended.
                if not (chunks.received_finish_reason or chunks.intermittent_finish_reason):
                    for choice in chunk.choices:
                        choice.finish_reason = None
                yield chunk.model_dump()
    except openai.OpenAIError as error:
        # A stream that closed early is for the transcript to judge, since it may be a loop.
        if not any(isinstance(cause, StopIteration) for cause in failures.causes(error)):
            server = arguments.get("api_base") or arguments["model"]
            raise _sorted(error, server, began=chunks is not None) from None


def _sorted(error: Any, server: str, *, began: bool) -> api.CallFailed:
    """By what the server said, where that is to be had: litellm's own classes lose some of it."""
    causes: dict[str, Any] = {type(cause).__name__: cause for cause in failures.causes(error)}
    if refusal := causes.get("HTTPStatusError"):
        bodies = filter(None, (getattr(cause, "body", None) for cause in reversed(causes.values())))
        said = next(bodies, error)
        return failures.refused(refusal.response.status_code, said, refusal.response.headers)
    if causes.keys() & {"ConnectError", "ConnectTimeout"}:
        return failures.disconnected(error, server, failures.CHECK_ADDRESS)
    status = getattr(error, "status_code", HTTPStatus.INTERNAL_SERVER_ERROR)
    if began or status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return failures.broke_off(error)
    return failures.refused(status, error)
