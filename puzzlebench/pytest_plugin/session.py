"""Turns a pytest session into a benchmark.

The controller plans the selected cases and hands each to a worker. With no xdist, one process is
both.
"""

from collections.abc import Generator
from typing import Any

import pytest
from rich.console import Console

from puzzlebench.engine.plan import useful_workers
from puzzlebench.pytest_plugin.collect import (
    CaseItem,
    Collection,
    Setup,
    lasting_objects,
    load_setup,
    usage_errors,
)
from puzzlebench.pytest_plugin.controller import Controller
from puzzlebench.pytest_plugin.xdist import RemoteWorker, planned_workers, start_no_workers
from puzzlebench.tables.terminal import say


def start(config: pytest.Config) -> None:
    with lasting_objects():
        setup = load_setup(config)
    if setup.options.suites_only:
        config.pluginmanager.register(_PlainHeader(), "puzzlebench-header")
    config.pluginmanager.register(Collection(setup), "puzzlebench-collection")
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(RemoteWorker(config, setup), "puzzlebench-worker")
    elif setup.options.estimate:
        config.pluginmanager.register(Estimator(config, setup), "puzzlebench-estimate")
    elif not config.option.collectonly:
        config.pluginmanager.register(Controller(config, setup), "puzzlebench-controller")


def automatic_workers(config: pytest.Config) -> int:
    setup = load_setup(config)
    return useful_workers(setup.config, len(setup.options.gpus))


class _PlainHeader:
    """Leaves out pytest's line on its config file, which `puzzlebench run` sets to none."""

    @pytest.hookimpl(wrapper=True)
    def pytest_report_header(self) -> Generator[None, list[Any], list[Any]]:
        parts = yield
        lines = (line for part in parts for line in ([part] if isinstance(part, str) else part))
        return [[line for line in lines if not line.startswith("configfile:")]]


_CACHE_WRITERS = ("lfplugin", "nfplugin", "stepwiseplugin")


class Estimator:
    """Lets pytest select the cases as usual, and prints an estimate in the place of the run."""

    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        self._setup = setup
        option = config.option
        self._workers = planned_workers(config) or 1
        start_no_workers(config)
        option.xmlpath = None  # JUnit's plugin is configured after this one
        option.verbose = min(option.verbose, -2)  # or pytest would end with "no tests ran"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        from puzzlebench.estimate.gather import estimate
        from puzzlebench.estimate.text import print_estimate

        config, options = session.config, self._setup.options
        for name in filter(config.pluginmanager.has_plugin, _CACHE_WRITERS):
            config.pluginmanager.unregister(name=name)
        if session.testsfailed:
            raise session.Interrupted("errors during collection")
        console = Console(highlight=False)
        for problem in (*self._setup.config.registry.problems, *self._setup.warnings):
            say(console, f"puzzlebench: {problem}")
        with usage_errors():
            found = estimate(
                self._setup.config,
                [item.case for item in session.items if isinstance(item, CaseItem)],
                options.db,
                workers=self._workers,
                gpus=options.gpus,
                say=lambda line: say(console, f"puzzlebench: {line}"),
            )
        print_estimate(found, options.max_cost, console)
        return True
