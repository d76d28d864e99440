"""Finds the suite files that pytest's arguments name."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

import pytest

SUITE_ENDING = ".suite.toml"


def named_suites(config: pytest.Config) -> Iterator[Path]:
    """Yields the suites that an argument names, or that lie directly in a folder that it names.

    Cases cost time and money, so `testpaths`, a bare `pytest` or a parent folder finds none.
    """
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        return
    for argument in config.args:
        path = _path_of(argument.partition("::")[0], config)
        for file in sorted(path.glob("*")) if path.is_dir() else [path]:
            if file.name.lower().endswith(SUITE_ENDING) and file.exists():
                yield file.resolve()


def _path_of(name: str, config: pytest.Config) -> Path:
    if config.option.pyargs and name.isidentifier():
        package = importlib.util.find_spec(name)
        if package and package.origin:
            origin = Path(package.origin)
            return (origin.parent if package.submodule_search_locations else origin).resolve()
    return (config.invocation_params.dir / name).resolve()
