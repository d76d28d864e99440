"""Makes one call through litellm.

litellm always writes and sends the request. Where the response is in an API that we read ourselves,
we take it over: litellm reports a failed reply as finished, and needs forty times the CPU.
"""

import json
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.anthropic.reply import MessagesTranscript
from puzzlebench_providers.events import Event, read_events
from puzzlebench_providers.litellm import sdk
from puzzlebench_providers.ollama.reply import OllamaTranscript
from puzzlebench_providers.openai.chat_reply import ChatTranscript
from puzzlebench_providers.openai.responses_reply import ResponsesTranscript
from puzzlebench_providers.transcript import Transcript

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
        previous = sdk.on_response.set(self._take_over)
        try:
            reply = ChatTranscript(self._sent, self._live).read(self._litellms_chunks())
        except _TakenOver as taken:
            if isinstance(taken.result, api.CallFailed):
                raise taken.result from None
            return taken.result
        finally:
            sdk.on_response.reset(previous)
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
            chunks = sdk.load().completion(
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
