"""Measure whether language models can plan.

Scripts and notebooks use `puzzlebench.run` and `puzzlebench.load`.
Plugins import `puzzlebench.api`.

PYTEST_DONT_REWRITE: `puzzlebench run` imports this before pytest, which would warn of it.
"""

# Every pytest run on the machine imports this package, so it imports nothing until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from puzzlebench.library.functions import CallContext
    from puzzlebench.library.results import Results, load
    from puzzlebench.library.running import run

__all__ = ["CallContext", "Results", "load", "run"]

_MODULES = {
    "CallContext": "puzzlebench.library.functions",
    "Results": "puzzlebench.library.results",
    "load": "puzzlebench.library.results",
    "run": "puzzlebench.library.running",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'puzzlebench' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
