"""litellm itself: an import that stays offline, and one call through it.

litellm always writes and sends the request. Where the response is in an API that we read ourselves,
we take it over: litellm reports a failed reply as finished, and needs forty times the CPU.
"""

import json
import logging
import os
import ssl
import warnings
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import replace
from http import HTTPStatus
from importlib.util import find_spec
from typing import Any

from puzzlebench import api
from puzzlebench_providers import connection, failures
from puzzlebench_providers.anthropic.messages import MessagesTranscript
from puzzlebench_providers.hosted import same_origin, split_query
from puzzlebench_providers.ollama.client import OllamaTranscript
from puzzlebench_providers.openai.chat_reply import ChatTranscript
from puzzlebench_providers.openai.responses import ResponsesTranscript
from puzzlebench_providers.stream import Transcript, cap_in

# Else the import downloads tables, and loads any `.env` file that it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}

_PROMPT_FIELDS = ("messages", "system", "input", "instructions", "contents", "system_instruction")
_LOOP_PIECES = 100  # as in litellm's own rule
_TRANSCRIPTS: Mapping[str, type[Transcript]] = {
    "/chat/completions": ChatTranscript,
    "/messages": MessagesTranscript,
    "/responses": ResponsesTranscript,
    "/api/chat": OllamaTranscript,
}

# It sees each HTTP request that litellm makes in this task, and each response before litellm does.
_current_call: ContextVar["Call"] = ContextVar("current_call")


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
    _replace_clients(litellm)
    return litellm


def _replace_clients(litellm: Any) -> None:
    """litellm has a setting for the client of its OpenAI-like routes, and none for the others."""
    import httpx
    from litellm.llms.custom_httpx import http_handler

    async def see_request(request: Any) -> None:
        if call := _current_call.get(None):
            call.add_query(request)

    async def see_response(response: Any) -> None:
        if call := _current_call.get(None):
            await call.take_over(response)

    def create_client(*_: object, ssl_verify: Any = None, **__: object) -> httpx.AsyncClient:
        verify = http_handler.get_ssl_configuration(ssl_verify)
        if isinstance(verify, ssl.SSLContext) and os.environ.get("SSL_CERTIFICATE"):
            verify.load_cert_chain(os.environ["SSL_CERTIFICATE"])  # litellm's, for the client's own
        return httpx.AsyncClient(
            transport=connection.call_transport(httpx, verify),
            headers=http_handler.get_default_headers(),
            timeout=httpx.Timeout(None, connect=connection.QUICK_SECONDS),
            follow_redirects=True,
            event_hooks={"request": [see_request], "response": [see_response]},
        )

    http_handler.AsyncHTTPHandler.create_client = create_client
    litellm.aclient_session = create_client()


def knock(url: str) -> None:
    """Check that a server is there. litellm has no free request, so any answer will do."""
    import httpx

    try:
        with httpx.Client(transport=connection.blocking_transport(httpx, url)) as client:
            client.get(url, timeout=connection.QUICK_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise failures.disconnected(error, url, failures.CHECK_ADDRESS) from None


class _TakenOver(BaseException):
    """Carries a call's result out through litellm, which would catch and rewrite an Exception."""

    def __init__(self, result: api.Reply | api.CallFailed) -> None:
        self.result = result


class Call:
    def __init__(self, request: api.Request, arguments: Mapping[str, Any]) -> None:
        self._request = request
        self._arguments = dict(arguments)
        self._server = arguments.get("api_base") or arguments["model"]
        self._query: dict[str, str] = {}
        # Only its Azure routes know that a base URL may have a query.
        if "?" in self._server and not arguments["model"].startswith("azure"):
            self._arguments["api_base"], self._query = split_query(self._server)
        self._sent: dict[str, Any] = {}  # the body that litellm really wrote

    async def make(self) -> api.Reply:
        previous = _current_call.set(self)
        try:
            transcript = ChatTranscript(self._sent, self._request.live)
            transcript.cap = cap_in(self._arguments)  # the body is not yet written
            reply = await transcript.listen(self._request, self._litellms_chunks())
        except _TakenOver as taken:
            if isinstance(taken.result, api.CallFailed):
                raise taken.result from None
            return taken.result
        finally:
            _current_call.reset(previous)
        # litellm writes 0 for a count that it was not given.
        counts = {name: count or None for name, count in vars(reply.usage).items()}
        return replace(reply, usage=api.Usage(**counts))

    def add_query(self, request: Any) -> None:
        if self._query and same_origin(str(request.url), self._server):
            request.url = request.url.copy_merge_params(self._query)

    async def take_over(self, response: Any) -> None:
        path = response.request.url.path
        kind = next((kind for end, kind in _TRANSCRIPTS.items() if path.endswith(end)), None)
        if kind and not response.is_redirect:
            transcript = kind(self._sent, self._request.live)
            transcript.loop_pieces = _LOOP_PIECES
            try:
                raise _TakenOver(await transcript.listen(self._request, self._body(response)))
            except api.CallFailed as failure:
                raise _TakenOver(failure) from None

    async def _body(self, response: Any) -> AsyncGenerator[bytes]:
        import httpx

        try:
            await failures.raise_for_status(response)
            async for chunk in response.aiter_bytes():
                yield chunk
        except httpx.HTTPError as error:
            raise failures.disconnected(error, self._server, failures.CHECK_ADDRESS) from None

    async def _litellms_chunks(self) -> AsyncGenerator[bytes]:
        """Yield the reply as litellm reads it, in lines of the chat API."""
        import openai

        chunks = None
        try:
            chunks = await load().acompletion(
                **self._arguments,
                stream=True,
                stream_options={"include_usage": True},
                max_retries=0,
                logger_fn=self._note_body,
            )
            async with aclosing(chunks):
                async for chunk in chunks:
                    # On some routes it says `stop` for a stream that merely ended.
                    if not (chunks.received_finish_reason or chunks.intermittent_finish_reason):
                        for choice in chunk.choices:
                            choice.finish_reason = None
                    # Its `model` is only the one that we asked for.
                    served = chunk._hidden_params.get("provider_response_model")
                    fields = chunk.model_dump(warnings=False) | {"model": served}
                    yield json.dumps(fields, default=str).encode() + b"\n"
        except openai.OpenAIError as error:
            if not any(isinstance(cause, StopAsyncIteration) for cause in failures.causes(error)):
                raise _failure(error, self._server, began=chunks is not None) from None

    def _note_body(self, details: Mapping[str, Any]) -> None:
        if not self._sent and (body := details["additional_args"].get("complete_input_dict")):
            fields = json.loads(body if isinstance(body, str) else json.dumps(body, default=str))
            self._sent.update({name: fields[name] for name in fields if name not in _PROMPT_FIELDS})


def _failure(error: Any, server: str, *, began: bool) -> api.CallFailed:
    """Classify an error by the server's own words if it can: litellm's classes lose some."""
    causes: dict[str, Any] = {type(cause).__name__: cause for cause in failures.causes(error)}
    if refusal := causes.get("HTTPStatusError"):
        bodies = filter(None, (getattr(cause, "body", None) for cause in reversed(causes.values())))
        said = next(bodies, error)
        return failures.refused(refusal.response.status_code, said, refusal.response.headers)
    if causes.keys() & {"ConnectError", "ConnectTimeout", "ProxyError", "ModelUnavailable"}:
        return failures.disconnected(error, server, failures.CHECK_ADDRESS)
    status = getattr(error, "status_code", HTTPStatus.INTERNAL_SERVER_ERROR)
    if began or status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return failures.broke_off(error)
    return failures.refused(status, error)
