"""Striking keys out of all that is stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]*+:([^/\s]+)@|[?&]password=([^&\s]+)")
# Placeholder keys such as "none" or "EMPTY" are ordinary words, which replies must keep.
_SHORTEST_KEY = 8
# Neither database can hold these.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def without_password(url: str) -> str:
    return _URL_PASSWORD.sub(lambda match: match[0].replace(match[1] or match[2], "***"), url)


class Redactor:
    def __init__(self, variables: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        names = {*variables, *filter(_SECRET_VARIABLE.search, os.environ)}
        secrets = {os.environ.get(name, "").strip() for name in names}
        for url in urls:
            for match in _URL_PASSWORD.finditer(url):
                secrets |= {match[1] or match[2], unquote(match[1] or match[2])}
        self._secrets = sorted(
            (secret for secret in secrets if len(secret) >= _SHORTEST_KEY), key=len, reverse=True
        )

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return _UNSTORABLE.sub("\ufffd", text)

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
