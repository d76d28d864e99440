"""Which key goes to which host."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from puzzlebench import api

# For an SDK that insists on a key, and would take one from the environment if it got none.
NO_KEY = "no-key"


@dataclass(frozen=True)
class Address:
    url: str
    key: str | None = field(repr=False)
    at_home: bool = False  # the host that the vendor's environment variables are meant for


@dataclass(frozen=True, kw_only=True)
class Vendor:
    url: str
    url_variable: str
    key_variable: str

    def address(self, model: api.Model) -> Address:
        home = os.environ.get(self.url_variable) or self.url
        url = model.base_url or home
        at_home = same_origin(url, home) or same_origin(url, self.url)
        key = named_key(model) or (read_key(self.key_variable) if at_home else None)
        return Address(url, key, at_home)


def same_origin(url: str, other: str) -> bool:
    return urlsplit(url.lower())[:2] == urlsplit(other.lower())[:2]


def named_key(model: api.Model) -> str | None:
    """The key that the user gave this very model, which may go wherever the model is."""
    return read_key(model.api_key_env) if model.api_key_env else None


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise api.ModelUnavailable(f"no key: set {variable}", billable=False)
    # An HTTP library would quote such a key in its complaint, escaped past recognition.
    if not (key.isascii() and key.isprintable()):
        raise api.ModelUnavailable(
            f"{variable} holds more than a key; set it again", billable=False
        )
    return key
