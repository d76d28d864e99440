"""`--bench-estimate`: pytest selects the cases as usual, and an estimate takes the run's place."""

import pytest
from rich.console import Console

from puzzlebench.estimate.gather import estimate
from puzzlebench.estimate.text import print_estimate
from puzzlebench.pytest_plugin.collect import CaseItem
from puzzlebench.pytest_plugin.setup import Setup, usage_errors
from puzzlebench.tables.terminal import say

_CACHE_WRITERS = ("lfplugin", "nfplugin", "stepwiseplugin")


class Estimator:
    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        self._setup = setup
        option = config.option
        specs = [spec.partition("*")[0] for spec in getattr(option, "tx", ())]
        self._workers = sum(int(count) if count.isdecimal() else 1 for count in specs) or 1
        # Plugins that are configured after this one then start no workers, and write no JUnit file.
        option.dist, option.tx, option.xmlpath = "no", [], None
        option.verbose = min(option.verbose, -2)  # or pytest would end with "no tests ran"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        config, option = session.config, session.config.option
        for name in filter(config.pluginmanager.has_plugin, _CACHE_WRITERS):
            config.pluginmanager.unregister(name=name)
        if session.testsfailed:
            raise session.Interrupted("errors during collection")
        console = Console(highlight=False)
        for problem in self._setup.config.registry.problems:
            say(console, f"puzzlebench: {problem}")
        with usage_errors():
            found = estimate(
                self._setup.config,
                [item.case for item in session.items if isinstance(item, CaseItem)],
                option.bench_db,
                workers=self._workers,
                gpus=option.bench_gpus or (),
                say=lambda line: say(console, f"puzzlebench: {line}"),
            )
        print_estimate(found, option.bench_max_cost, console)
        return True
