"""litellm itself: an import that stays offline, and HTTP clients that we can watch."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from contextvars import ContextVar
from dataclasses import replace
from http import HTTPStatus
from importlib.util import find_spec
from typing import Any

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.anthropic.messages import MessagesTranscript
from puzzlebench_providers.ollama.client import OllamaTranscript
from puzzlebench_providers.openai.chat_reply import ChatTranscript
from puzzlebench_providers.openai.responses import ResponsesTranscript
from puzzlebench_providers.stream import Event, Transcript, read_events

# Else the import downloads tables, and loads any `.env` file that it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}

# Called with each HTTP response that litellm gets on this thread, before litellm reads it.
on_response: ContextVar[Callable[[Any], None] | None] = ContextVar("on_response", default=None)


def is_installed() -> bool:
    return find_spec("litellm") is not None


def load() -> Any:
    # It warns about its own code, and pytest would list that under every run. pytest also resets
    # the filters between tests, and `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", module=r"litellm|pydantic")
    return _imported()


@connection.made_once
def _imported() -> Any:
    os.environ.update(_OFFLINE)
    with warnings.catch_warnings(action="ignore"):
        import litellm

    litellm.suppress_debug_info = litellm.disable_streaming_logging = True
    # Else it makes up the counts that a server leaves out, with tokenizers that it may download.
    litellm.disable_token_counter = litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    _watch_clients(litellm)
    return litellm


def _watch_clients(litellm: Any) -> None:
    """litellm has a setting for the client of its OpenAI-like routes, and none for the others."""
    import tenacity
    from litellm.llms.custom_httpx.http_handler import HTTPHandler

    # It builds clients during calls, and reads the whole environment to do so. That raises a
    # KeyError if pytest removes a variable at the same moment.
    create_client = tenacity.retry(
        retry=tenacity.retry_if_exception_type(KeyError),
        stop=tenacity.stop_after_attempt(5),
        reraise=True,
    )(HTTPHandler.create_client)

    def create_watched_client(handler: Any) -> Any:
        client = create_client(handler)
        client.event_hooks = {"request": [connection.watch_request], "response": [_see_response]}
        for transport in (client._transport, *client._mounts.values()):
            if pool := getattr(transport, "_pool", None):
                pool._max_connections = sys.maxsize  # from 100
        return client

    HTTPHandler.create_client = create_watched_client
    litellm.client_session = litellm.client_session or create_watched_client(HTTPHandler())


def _see_response(response: Any) -> None:
    if see := on_response.get():
        see(response)


def knock(url: str) -> None:
    """litellm has no free request. Any answer at all shows that a server is there."""
    import httpx

    try:
        httpx.get(url, timeout=connection.QUICK_SECONDS, trust_env=connection.uses_proxy(url))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise failures.disconnected(error, url, failures.CHECK_ADDRESS) from None


_PROMPT_FIELDS = ("messages", "system", "input", "instructions", "contents", "system_instruction")
# litellm's own rule for a loop: this many equal pieces of text, each longer than two characters.
_LOOP_PIECES, _SHORTEST_LOOP_PIECE = 100, 3
_TRANSCRIPTS: Mapping[str, type[Transcript]] = {
    "/chat/completions": ChatTranscript,
    "/messages": MessagesTranscript,
    "/responses": ResponsesTranscript,
    "/api/chat": OllamaTranscript,
}


class _TakenOver(BaseException):
    """Carries a call's result out through litellm, which would catch and rewrite an Exception."""

    def __init__(self, result: api.Reply | api.CallFailed) -> None:
        self.result = result


class Call:
    def __init__(self, arguments: Mapping[str, Any], live: api.LiveCall) -> None:
        self._arguments = arguments
        self._live = live
        self._server = arguments.get("api_base") or arguments["model"]
        self._sent: dict[str, Any] = {}  # the body that litellm really wrote

    def make(self) -> api.Reply:
        previous = on_response.set(self._take_over)
        try:
            reply = ChatTranscript(self._sent, self._live).read(self._litellms_chunks())
        except _TakenOver as taken:
            if isinstance(taken.result, api.CallFailed):
                raise taken.result from None
            return taken.result
        finally:
            on_response.reset(previous)
        # litellm writes 0 for a count that it was not given.
        counts = {name: count or None for name, count in vars(reply.usage).items()}
        return replace(reply, usage=api.Usage(**counts))

    def _take_over(self, response: Any) -> None:
        path = response.request.url.path
        kind = next((kind for end, kind in _TRANSCRIPTS.items() if path.endswith(end)), None)
        if kind and not response.is_redirect:
            transcript = kind(self._sent, self._live)
            try:
                raise _TakenOver(transcript.read(self._events(response, transcript)))
            except api.CallFailed as failure:
                raise _TakenOver(failure) from None

    def _events(self, response: Any, transcript: Transcript) -> Generator[Event]:
        import httpx

        try:
            if response.is_error:
                raise failures.refused_response(response)
            for event in read_events(response.iter_bytes()):
                yield event
                last = transcript.text[-1] if transcript.text else ""
                if len(last) >= _SHORTEST_LOOP_PIECE and transcript.ends_in_repeats(_LOOP_PIECES):
                    transcript.stop_reason = transcript.stop_reason or "loop"
                    return
        except httpx.HTTPError as error:
            raise failures.disconnected(error, self._server, failures.CHECK_ADDRESS) from None

    def _litellms_chunks(self) -> Generator[Event]:
        import openai

        chunks = None
        try:
            chunks = load().completion(
                **self._arguments,
                stream=True,
                stream_options={"include_usage": True},
                max_retries=0,
                logger_fn=self._note_body,
            )
            with closing(chunks):
                for chunk in chunks:
                    # On some routes it says `stop` for a stream that merely ended.
                    if not (chunks.received_finish_reason or chunks.intermittent_finish_reason):
                        for choice in chunk.choices:
                            choice.finish_reason = None
                    # Its `model` is only the one that we asked for.
                    served = chunk._hidden_params.get("provider_response_model")
                    yield chunk.model_dump(warnings=False) | {"model": served}
        except openai.OpenAIError as error:
            if not any(isinstance(cause, StopIteration) for cause in failures.causes(error)):
                raise _failure(error, self._server, began=chunks is not None) from None

    def _note_body(self, details: Mapping[str, Any]) -> None:
        if not self._sent and (body := details["additional_args"].get("complete_input_dict")):
            fields = json.loads(body if isinstance(body, str) else json.dumps(body, default=str))
            self._sent.update({name: fields[name] for name in fields if name not in _PROMPT_FIELDS})


def _failure(error: Any, server: str, *, began: bool) -> api.CallFailed:
    """Goes by what the server said, where that is to be had: litellm's classes lose some of it."""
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
