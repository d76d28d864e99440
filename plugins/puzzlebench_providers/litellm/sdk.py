"""litellm itself: an import that stays offline, and HTTP clients that we can watch."""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

from puzzlebench_providers import connection, failures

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
