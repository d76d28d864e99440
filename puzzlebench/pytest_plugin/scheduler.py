"""The dispatcher as an xdist scheduler.

An xdist worker will not start an item until it holds the next, so a case could wait behind an
hour-long one. Each item is therefore sent twice, and the worker swallows the copy.
"""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pytest

from puzzlebench.engine.dispatch import Job
from puzzlebench.pytest_plugin.run import Run

Node = Any  # xdist's handle on a worker

_MOST_CRASHES = 3  # of one case, which is then more likely the cause than the victim


def channel_to(node: Node) -> Any:
    return node.workerinput["puzzlebench"]["channel"]


class Scheduler:
    """Implements xdist.scheduler.Scheduling."""

    def __init__(self, run: Run, expected: int) -> None:
        self._run = run
        self._expected = expected
        self._nodeids: Sequence[str] | None = None
        self._nodes: list[Node] = []
        self._collected: set[Node] = set()
        self._jobs: dict[Node, Job] = {}
        self._holding_a_copy: set[Node] = set()

    @property
    def nodes(self) -> list[Node]:
        return list(self._nodes)

    @property
    def collection_is_completed(self) -> bool:
        return self._run.begun or len(self._collected) >= self._expected

    @property
    def tests_finished(self) -> bool:
        return self._run.finished

    @property
    def has_pending(self) -> bool:
        return self._run.begun and not self._run.finished

    def add_node(self, node: Node) -> None:
        self._nodes.append(node)

    def add_node_collection(self, node: Node, collection: Sequence[str], *groups: object) -> None:
        if self._nodeids is None:
            self._nodeids = collection
        if differing := set(collection) ^ set(self._nodeids):
            raise pytest.UsageError(
                f"workers collected different cases, such as {min(differing)}; every host needs "
                "the same plugins, and no suite may change during a run"
            )
        self._collected.add(node)

    def schedule(self) -> None:
        if not self._run.begun:
            self._run.begin(self._nodeids or (), self._expected)
        workers = [one for one in self._nodes if one in self._collected and not one.shutting_down]
        for node in workers:
            if node not in self._jobs and (job := self._run.take(len(workers))):
                self._jobs[node] = job
                with suppress(OSError):  # it has crashed, and xdist is about to say so
                    channel_to(node).send(pickle.dumps(job.assignment))
                    node.send_runtest_some([job.index, job.index])

    def mark_test_complete(self, node: Node, item_index: int, duration: float = 0) -> None:
        if node in self._holding_a_copy:
            self._holding_a_copy.remove(node)
            return
        self._holding_a_copy.add(node)
        self._run.finish(self._jobs.pop(node), pickle.loads(channel_to(node).receive()))
        self.schedule()

    def remove_node(self, node: Node) -> str | None:
        """Returns the id of an item for xdist to report as crashed."""
        if node not in self._nodes:
            return None
        self._nodes.remove(node)
        self._collected.discard(node)
        job = self._jobs.pop(node, None)
        if job is None or self._nodeids is None:
            return None
        job.crashes += 1
        given_up = job.crashes >= _MOST_CRASHES
        self._run.crashed(job, node.gateway.id, again=not given_up)
        self.schedule()
        return self._nodeids[job.index] if given_up else None

    def mark_test_pending(self, item: str) -> None:
        raise NotImplementedError("puzzlebench requeues cases itself")

    def remove_pending_tests_from_node(self, node: Node, indices: Sequence[int]) -> None:
        raise NotImplementedError("a worker holds one case, so there is none to steal")
