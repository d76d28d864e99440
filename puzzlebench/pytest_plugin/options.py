"""Reads pytest's command line: our `--bench-` options, and the suites that its arguments name."""

import argparse
import importlib.util
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from puzzlebench.study.run_options import ARGUMENTS, PREFIX, RunOptions

SUITE_ENDING = ".suite.toml"

_ADDED = pytest.StashKey[list[str]]()


def choose_conftests(config: pytest.Config, words: Sequence[str]) -> None:
    """Correct the paths beside which pytest is about to look for `conftest.py` files."""
    known = config.known_args_namespace
    paths: list[str] = known.file_or_dir
    for word, following in pairwise(words):
        # Our options are not added yet, so their values have been taken for paths.
        has_value = word.startswith(PREFIX) and "metavar" in ARGUMENTS.get(word[len(PREFIX) :], ())
        if has_value and following in paths:
            paths.remove(following)
    if "suites-only" in _typed(words):
        # Given a folder, pytest also imports the conftest.py of each `test*` folder in it.
        suites = _suite_files(paths, config, pyargs=known.pyargs)
        own = config.invocation_params.dir / "conftest.py"
        known.file_or_dir = [str(path) for path in (*suites, own) if path.exists()]
        known.noconftest = known.noconftest or not known.file_or_dir


def add_options(config: pytest.Config, words: Sequence[str], parser: pytest.Parser) -> None:
    """Add those of our options that are typed, unless a plugin or a conftest.py has their names."""
    if "suites-only" in _typed(words):  # a usage error then names our command, and no settings file
        parser.prog = "puzzlebench run"
        parser.extra_info.clear()
    group = parser.getgroup("puzzlebench")
    added = config.stash[_ADDED] = []
    for name in ARGUMENTS if {"-h", "--help"} & {*words} else _typed(words):
        with suppress(argparse.ArgumentError):
            group.addoption(PREFIX + name, dest=_dest(name), default=None, **ARGUMENTS[name])
            added.append(name)


def run_options(config: pytest.Config) -> RunOptions:
    given = {name: config.getoption(_dest(name)) for name in config.stash.get(_ADDED, ())}
    return RunOptions(
        **{name.replace("-", "_"): value for name, value in given.items() if value is not None}
    )


def is_benchmark(config: pytest.Config) -> bool:
    options = run_options(config)
    return options.installed or options.preset is not None or any(named_suites(config))


def refuse_misplaced_options(config: pytest.Config) -> None:
    """Refuse a typed option that would do nothing. One from `addopts` may wait for a benchmark."""
    for name in _typed(map(str, config.invocation_params.args)):
        is_ours = name in config.stash.get(_ADDED, ())
        if is_ours and not is_benchmark(config):
            raise pytest.UsageError(
                f"{PREFIX}{name} needs a suite: name a *{SUITE_ENDING} file or its folder, "
                "or use `puzzlebench run`"
            )
        if not is_ours and is_benchmark(config):
            raise pytest.UsageError(
                f"{PREFIX}{name} is also an option of a conftest.py or another plugin here; "
                "run the benchmark from another folder, or turn that plugin off with -p no:NAME"
            )


def named_suites(config: pytest.Config) -> Iterator[Path]:
    """Yield the suites that an argument names, or that lie directly in a folder that it names.

    Cases cost time and money, so `testpaths`, a bare `pytest` or a parent folder finds none.
    """
    if config.args_source is pytest.Config.ArgsSource.ARGS:
        files = _suite_files(config.args, config, pyargs=config.option.pyargs)
        yield from files if run_options(config).suites_only else filter(_may_be_ours, files)


def _typed(words: Iterable[str]) -> list[str]:
    flags = {word.partition("=")[0] for word in words}
    return [name for name in ARGUMENTS if PREFIX + name in flags]


def _dest(name: str) -> str:
    return "puzzlebench_" + name.replace("-", "_")


def _suite_files(
    arguments: Sequence[str], config: pytest.Config, *, pyargs: bool
) -> Iterator[Path]:
    for argument in arguments:
        name = argument.partition("::")[0]
        path = (pyargs and _package_path(name)) or config.invocation_params.dir / name
        with suppress(OSError):  # a word too long to be a path
            for file in sorted(path.glob("*")) if path.is_dir() else [path]:
                if file.name.lower().endswith(SUITE_ENDING) and file.exists():
                    yield file.resolve()


def _package_path(name: str) -> Path | None:
    package = importlib.util.find_spec(name) if name.isidentifier() else None
    if not (package and package.origin):
        return None
    return Path(package.origin).parent if package.submodule_search_locations else None


def _may_be_ours(file: Path) -> bool:
    """Tell a suite from another tool's file of that ending. A broken one gets our message."""
    import tomllib

    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(2**20)
        names = set(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError):
        names = set(re.findall(r"\w+", text))
    except (OSError, ValueError):
        return True
    return bool(names & {"game", "tiers"})
