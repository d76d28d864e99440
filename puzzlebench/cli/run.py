"""`puzzlebench run`: pytest on the suites alone, whatever project the folder belongs to."""

import os
from collections.abc import Sequence
from pathlib import Path

from puzzlebench.study.run_options import ARGUMENTS, PREFIX

_INTRODUCTION = """\
Usage: puzzlebench run [SUITE_FILE...] [OPTIONS]

Plays the config's models on every installed suite, or on those that you name.
Recorded cases are never played again, so the same command resumes a run.

  puzzlebench run --preset quick --model PROVIDER/ID --base-url URL
  puzzlebench run -k "micro and qwen" -n 2
"""
_OF_PYTEST = """
Every option of pytest works too, such as:
  -k EXPRESSION        cases whose names match, such as "micro and qwen"
  --collect-only -q    list the cases, and play none
  -n N                 use N processes
  -x, --maxfail N      stop after the first, or the Nth, case that breaks
"""
# By the option that each stands before. An empty heading ends the list.
_HEADINGS = {
    "preset": "What to play",
    "base-url": "Servers and money",
    "config": "Files and output",
    "installed": "",
}

_TAKE_A_VALUE = {PREFIX + name for name, argument in ARGUMENTS.items() if "metavar" in argument}
_PYTEST_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
_OUR_WORDS = [
    f"{PREFIX}installed",
    f"{PREFIX}suites-only",
    # No settings of a project's own tests, and no conftest.py from above this folder.
    f"--config-file={os.devnull}",
    "--rootdir=.",
    "--confcutdir=.",
    # Finding an installed suite imports the plugins before pytest does, which it would warn of.
    "-Wignore:Module already imported:pytest.PytestAssertRewriteWarning",
]


def run(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & {*arguments}:
        print(run_help(), end="")
        return 0
    import pytest

    words: list[str] = []
    for word in arguments:
        # Joined, or xdist takes an existing path for something that other hosts must collect.
        if words and words[-1] in _TAKE_A_VALUE and not word.startswith("-"):
            words[-1] += f"={word}"
        else:
            words.append(_for_pytest(word))
    if any(word.startswith("--tx") for word in words):
        words.append("--dist=load")  # without it, xdist ignores --tx
    for variable in _PYTEST_SETTINGS:
        os.environ.pop(variable, None)
    return pytest.main([*_OUR_WORDS, *words])


def run_help() -> str:
    text = _INTRODUCTION
    for name, argument in ARGUMENTS.items():
        if _HEADINGS.get(name) == "":
            break
        if name in _HEADINGS:
            text += f"\n{_HEADINGS[name]}:\n"
        spelling = f"--{name} {argument.get('metavar', '')}"
        text += f"  {spelling:21}{argument['help']}\n"
    return text + _OF_PYTEST


def _for_pytest(word: str) -> str:
    """Give a plain option its prefix, and an installed suite's bare file name its folder."""
    if word.startswith("--") and word[2:].partition("=")[0] in ARGUMENTS:
        return PREFIX + word[2:]
    name, separator, case = word.partition("::")
    if not name.endswith(".suite.toml") or Path(name).exists():
        return word
    from puzzlebench.study.plugins import load_registry

    suites = {game.suite.name: game.suite for game in load_registry().games.values() if game.suite}
    return f"{suites.get(name, name)}{separator}{case}"
