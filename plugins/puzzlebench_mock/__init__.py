"""A stand-in model for any game. Its replies take the same path as a real model's."""

from collections.abc import Iterable

from puzzlebench.api import Provider, hookimpl
from puzzlebench_mock.provider import Mock


@hookimpl
def puzzlebench_providers() -> Iterable[Provider]:
    return [Mock()]
