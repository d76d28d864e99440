"""Striking keys out of all that is stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_SECRET = re.compile(
    r"://[^/\s:@]*+:(\S+)@"  # a password
    r"|https?://([^/\s:@]++)@"  # a token in place of a user
    r"|[?&][\w-]*(?:key|token|secret|password)=([^&\s]+)",
    re.IGNORECASE,
)
# Placeholder keys such as "none" or "EMPTY" are ordinary words, which replies must keep.
_SHORTEST_KEY = 8
# Neither database can hold these.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def without_password(text: str) -> str:
    return _URL_SECRET.sub(lambda match: match[0].replace(_secret_in(match), "***"), text)


def _secret_in(match: re.Match[str]) -> str:
    return match[1] or match[2] or match[3]


class Redactor:
    """`variables` hold the keys that are sent to models."""

    def __init__(self, variables: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        self._keys = _longest_first(os.environ.get(name, "") for name in variables)
        in_urls = [_secret_in(match) for url in urls for match in _URL_SECRET.finditer(url)]
        likely = [os.environ[name] for name in filter(_SECRET_VARIABLE.search, os.environ)]
        self._secrets = _longest_first([*self._keys, *likely, *in_urls, *map(unquote, in_urls)])

    def reply(self, text: str) -> str:
        """Only the keys: a game reads this text, and a weak password could be a word of it."""
        return _struck(text, self._keys)

    def text(self, text: str) -> str:
        return _struck(text, self._secrets)

    def message(self, problem: object) -> str:
        return self.text(without_password(str(problem)))

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {key: self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value


def _longest_first(secrets: Iterable[str]) -> list[str]:
    long = {secret.strip() for secret in secrets if len(secret.strip()) >= _SHORTEST_KEY}
    return sorted(long, key=len, reverse=True)


def _struck(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return _UNSTORABLE.sub("\ufffd", text)
