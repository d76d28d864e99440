"""A stand-in model for any game. Its replies take the same path as a real model's."""

from collections.abc import Iterable

from puzzlebench.api import Provider, hookimpl
from puzzlebench_mock.provider import Mock

# The names of the first release. Any other gives way to a plugin's, so add none here.
RESERVED_NAMES = ("mock",)


@hookimpl
def puzzlebench_providers() -> Iterable[Provider]:
    return [Mock()]
