"""The pytest entry point.

Every pytest run on the machine imports it, and must be none the worse. So it takes no option that
is not typed, and loads the rest of puzzlebench only when an argument names a suite.
"""

import gc
from collections.abc import Generator

import pytest

from puzzlebench.pytest_plugin import options


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str], parser: pytest.Parser
) -> Generator[None]:
    options.choose_conftests(early_config, args)
    yield
    options.add_options(early_config, args, parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "case(game, tier, level, model, condition, repeat): a puzzlebench case"
    )
    if config.option.help:
        return
    options.refuse_misplaced_options(config)
    if options.is_benchmark(config):
        gc.disable()  # modules hold no garbage; `start` turns it on again
        from puzzlebench.pytest_plugin.session import start

        start(config)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not options.is_benchmark(config):
        return None
    from puzzlebench.pytest_plugin.session import automatic_workers

    return automatic_workers(config)
