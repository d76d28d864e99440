"""Which key goes to which host."""

import os
from urllib.parse import urlsplit

from puzzlebench import api


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise api.Unavailable(f"no key: set {variable}", billable=False)
    # An HTTP library would quote such a key in its complaint, escaped past recognition.
    if not (key.isascii() and key.isprintable()):
        raise api.Unavailable(f"{variable} holds more than a key; set it again", billable=False)
    return key


def named_key(model: api.Model) -> str | None:
    """The key that the user gave this very model, which may go wherever it points."""
    return read_key(model.api_key_env) if model.api_key_env else None


def key_for(model: api.Model, url: str, home: str, variable: str) -> str | None:
    """A vendor's usual `variable` is sent only to its `home`."""
    at_home = urlsplit(url)[:2] == urlsplit(home)[:2]
    return named_key(model) or (read_key(variable) if at_home else None)
