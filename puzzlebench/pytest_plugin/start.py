"""Turns a pytest session into a benchmark.

The controller plans the selected cases and hands each to a worker. With no xdist, one process is
both.
"""

import pytest

from puzzlebench.engine.plan import useful_workers
from puzzlebench.pytest_plugin.collect import Collection
from puzzlebench.pytest_plugin.controller import Controller
from puzzlebench.pytest_plugin.setup import load_setup
from puzzlebench.pytest_plugin.worker import RemoteWorker


def start(config: pytest.Config) -> None:
    setup = load_setup(config)
    config.pluginmanager.register(Collection(setup), "puzzlebench-collection")
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(RemoteWorker(config, setup), "puzzlebench-worker")
    elif config.option.bench_estimate:
        from puzzlebench.pytest_plugin.estimate import Estimator

        config.pluginmanager.register(Estimator(config, setup), "puzzlebench-estimate")
    elif not config.option.collectonly:
        config.pluginmanager.register(Controller(config, setup), "puzzlebench-controller")


def automatic_workers(config: pytest.Config) -> int:
    return useful_workers(load_setup(config).config, len(config.option.bench_gpus or ()))
