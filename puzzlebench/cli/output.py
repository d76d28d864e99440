"""Plain lines for the terminal."""

import sys

from puzzlebench.study.plugins import Registry, load_registry
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.text import plain


def say(line: str = "") -> None:
    print(plain(line), flush=True)


def complain(problem: object) -> None:
    print(plain(f"puzzlebench: {Redactor().message(problem)}"), file=sys.stderr)


def registry_with_complaints() -> Registry:
    registry = load_registry()
    for problem in registry.problems:
        complain(problem)
    return registry
