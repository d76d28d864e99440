"""`puzzlebench run`: pytest on every installed suite."""

from collections.abc import Sequence
from pathlib import Path

from puzzlebench.cli.run_help import RUN_HELP

_ALIASES = {"--db": "--bench-db", "--config": "--bench-config"}
_PATH_OPTIONS = ("--bench-db", "--bench-config", "--bench-report")


def run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & {*arguments}:
        print(RUN_HELP, end="")
        return 0
    import pytest

    words: list[str] = []
    for argument in arguments:
        option, equals, value = argument.partition("=")
        word = _ALIASES.get(option, option) + equals + value
        # Joined, or pytest and xdist take an existing path for something to collect.
        if words and words[-1] in _PATH_OPTIONS:
            words[-1] += f"={word}"
        else:
            words.append(_installed_path(word))
    if any(word.startswith("--tx") for word in words):
        words.append("--dist=load")  # without it, xdist ignores --tx
    # Finding an installed suite imports the plugins before pytest does, which it would warn of.
    quiet = "-Wignore:Module already imported:pytest.PytestAssertRewriteWarning"
    return pytest.main(["--bench-installed", quiet, *words])


def _installed_path(word: str) -> str:
    """An installed suite's cases have ids that start with its bare file name."""
    name, separator, case = word.partition("::")
    if not name.endswith(".suite.toml") or Path(name).exists():
        return word
    from puzzlebench.study.plugins import load_registry

    suites = {game.suite.name: game.suite for game in load_registry().games.values() if game.suite}
    return f"{suites.get(name, name)}{separator}{case}"
