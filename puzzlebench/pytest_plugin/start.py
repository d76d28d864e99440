"""A benchmark as a pytest session.

The controller plans the selected cases and hands each to a worker. With no xdist, one process is
both.
"""

import os

import pytest

from puzzlebench.api import CallFailed
from puzzlebench.engine.access import candidate_endpoints
from puzzlebench.engine.dispatch import capacity
from puzzlebench.engine.plan import concurrency
from puzzlebench.pytest_plugin.collect import Collection
from puzzlebench.pytest_plugin.controller import Controller
from puzzlebench.pytest_plugin.setup import load_setup
from puzzlebench.pytest_plugin.worker import RemoteWorker

_MOST_WORKERS = 32


def start(config: pytest.Config) -> None:
    setup = load_setup(config)
    config.pluginmanager.register(Collection(setup), "puzzlebench-collection")
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(RemoteWorker(config, setup), "puzzlebench-worker")
    elif not config.option.collectonly:
        config.pluginmanager.register(Controller(config, setup), "puzzlebench-controller")


def useful_workers(config: pytest.Config) -> int:
    """One for each endpoint slot that can work at once, and each other model's concurrency."""
    bench = load_setup(config).config
    endpoints, others, mocks = set(), 0, 0
    for entry in bench.models.values():
        try:
            candidates = candidate_endpoints(entry, bench)
        except CallFailed:
            continue
        endpoints |= set(candidates)
        if not candidates:
            others += concurrency(entry) or 0
            mocks += entry.kind == "mock"
    local = len(config.option.bench_gpus or ()) or capacity(endpoints)
    cores = (os.cpu_count() or 1) if mocks else 1
    return min(_MOST_WORKERS, max(local + others, cores))
