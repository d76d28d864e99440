"""`puzzlebench run`: pytest on every installed suite."""

from collections.abc import Sequence

_ALIASES = {"--db": "--bench-db", "--config": "--bench-config"}
_PATH_OPTIONS = ("--bench-db", "--bench-config", "--bench-report")


def run(arguments: Sequence[str]) -> int:
    import pytest

    words: list[str] = []
    for argument in arguments:
        option, equals, value = argument.partition("=")
        word = _ALIASES.get(option, option) + equals + value
        # Joined, or pytest and xdist take an existing path for something to collect.
        if words and words[-1] in _PATH_OPTIONS:
            words[-1] += f"={word}"
        else:
            words.append(word)
    if any(word.startswith("--tx") for word in words):
        words.append("--dist=load")  # without it, xdist ignores --tx
    return pytest.main(["--bench-installed", *words])
