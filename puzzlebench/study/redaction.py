"""Strikes API keys and passwords out of all that is stored or shown."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from puzzlebench.study.canonical import SortedSet
from puzzlebench.study.raw import leaves

STRUCK = "[key]"

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_SECRET = re.compile(
    r"://[^/\s:@]*+:(\S+)@"  # a password
    r"|https?://([^/\s:@]++)@"  # a token in place of a user
    r"|[?&][\w-]*(?:key|token|secret|password)=([^&\s]+)",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"://([^/\s:@]*+)(?::(\S*))?@")
# Names of request fields and headers that hold a credential. `stop_token` and `max_tokens` do not.
_CREDENTIAL_NAME = re.compile(
    r"(?:^|[^a-z])(?:auth|authentication|bearer|cookie|credentials?|jwt|passwd|pwd)$"
    r"|(?:authorization|password|passphrase|secret)$"
    r"|(?:^x|access|api|app|auth|bearer|private|refresh|security|session).?token$"
    r"|(?:^|[^a-z])(?:ad|hf|id).?token$"
    r"|(?:^x|access|api|app|auth|client|license|master|private|secret|subscription).?key$"
)
_CREDENTIAL_HEADER = re.compile(r"auth|cookie|credential|key|secret|signature|token")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(\S+)")
# Placeholder keys such as "none" or "EMPTY" are ordinary words, which replies must keep.
_SHORTEST_KEY = 8
# Neither database can hold these.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def without_password(text: str) -> str:
    return _URL_SECRET.sub(lambda match: match[0].replace(_secret_in(match), "***"), text)


def _secret_in(match: re.Match[str]) -> str:
    return match[1] or match[2] or match[3]


def credentials_in(table: Mapping[str, Any]) -> Iterator[str]:
    """Yield the values in a table such as `raw` whose names say that they are credentials."""
    for path, value in leaves(table):
        if isinstance(value, str) and _is_credential(path, value):
            yield value
            yield from _SCHEME.findall(value)
        elif isinstance(value, str) and "://" in value:
            yield from _credentials_in_url(value)


def _is_credential(path: tuple[str, ...], value: str) -> bool:
    table, name = ("", "", *map(str.lower, path))[-2:]
    if table.endswith("headers"):
        return bool(value and _CREDENTIAL_HEADER.search(name))
    if name in ("key", "token", "pass"):  # these can also name a setting that changes the answers
        return bool(re.fullmatch(r"[\w.+/=~-]{12,}", value))
    return bool(value and _CREDENTIAL_NAME.search(name))


def _credentials_in_url(url: str) -> Iterator[str]:
    for match in _URL_SECRET.finditer(url):
        yield from (_secret_in(match), unquote(_secret_in(match)))
    # An HTTP client sends a URL's login as `Authorization: Basic ...`, which a server may quote.
    for user, password in _URL_LOGIN.findall(url):
        for login in (f"{user}:{password}", unquote(f"{user}:{password}")):
            for encoding in ("utf-8", "latin-1"):
                encoded = base64.b64encode(login.encode(encoding, "replace")).decode()
                yield from (encoded, encoded.rstrip("="))


class Redactor:
    """`variables` name the environment variables that hold API keys. `urls` may hold passwords,
    and `secrets` are any further credentials."""

    def __init__(
        self, variables: Iterable[str] = (), urls: Iterable[str] = (), secrets: Iterable[str] = ()
    ) -> None:
        self._keys = _longest_first(os.environ.get(name, "") for name in variables)
        in_urls = [secret for url in urls for secret in _credentials_in_url(url)]
        likely = [os.environ[name] for name in filter(_SECRET_VARIABLE.search, os.environ)]
        plain = _longest_first([*self._keys, *likely, *in_urls, *secrets])
        self._secrets = _longest_first(form for secret in plain for form in _quoted_forms(secret))

    def reply(self, text: str) -> str:
        """Strike only API keys: a game reads this text, and a weak password could be in it."""
        return _struck(text, self._keys)

    def text(self, text: str) -> str:
        return _struck(text, self._secrets)

    def message(self, problem: object) -> str:
        return self.text(without_password(str(problem)))

    def data(self, value: Any, path: tuple[str, ...] = ()) -> Any:
        """JSON data with every secret struck out, and every value whose name is a credential's."""
        if isinstance(value, str):
            return STRUCK if _is_credential(path, value) else self.text(value)
        if isinstance(value, Mapping):
            return {key: self.data(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = [self.data(item, path) for item in value]
            return SortedSet(items) if isinstance(value, SortedSet) else items
        return value


def _quoted_forms(secret: str) -> tuple[str, ...]:
    """List a secret as it is, and as a server would quote it in a URL or in JSON."""
    in_json = json.dumps(secret)[1:-1]
    return secret, quote(secret, safe="", errors="replace"), in_json, in_json.replace("/", "\\/")


def _longest_first(secrets: Iterable[str]) -> list[str]:
    long = {secret.strip() for secret in secrets if len(secret.strip()) >= _SHORTEST_KEY}
    return sorted(long, key=len, reverse=True)


def _struck(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, STRUCK)
    return _UNSTORABLE.sub("\ufffd", text)
