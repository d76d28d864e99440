"""Connects a run's dispatcher to xdist's workers."""

import pickle
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pytest

from puzzlebench.engine.dispatch import Job, Result
from puzzlebench.engine.run import Run

Node = Any  # xdist's handle on a worker

_MOST_CRASHES = 3  # of one case, which is then more likely the cause than the victim


class Link:
    """The controller's end of the channel to one worker. `say` is called on execnet's thread."""

    def __init__(self, node: Node, say: Callable[[str], None]) -> None:
        self.name: str = node.gateway.id
        self.channel = node.gateway.newchannel()
        self.ended: deque[tuple[Job, Result | None]] = deque()
        self._sent: dict[int, Job] = {}
        self._say = say
        self.channel.setcallback(self._receive, endmarker=None)

    @property
    def is_busy(self) -> bool:
        return bool(self._sent) and not self.channel.isclosed()

    def give(self, job: Job, nodeid: str) -> None:
        self._sent[job.index] = job
        self.send(pickle.dumps((job.index, nodeid, job.assignment)))

    def send(self, message: bytes | str) -> None:
        with suppress(OSError):  # it has crashed, and xdist is about to say so
            self.channel.send(message)

    def _receive(self, message: bytes | str | None) -> None:
        if isinstance(message, bytes):
            index, result = pickle.loads(message)
            self.ended.append((self._sent.pop(index), result))
        elif message is None:
            self._sent.clear()
        else:
            self._say(message)


class Scheduler:
    """Implements xdist.scheduler.Scheduling. `begin` starts the run with the items' ids."""

    def __init__(
        self,
        run: Run,
        links: dict[Node, Link],
        expected: int,
        begin: Callable[[Sequence[str], int], None],
    ) -> None:
        self._run, self._links, self._expected, self._begin = run, links, expected, begin
        self._nodeids: Sequence[str] | None = None
        self._nodes: list[Node] = []
        self._collected: set[Node] = set()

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
        run, nodeids = self._run, self._nodeids or ()
        if not run.begun:
            self._begin(nodeids, self._expected)
        ready = [one for one in self._nodes if one in self._collected and not one.shutting_down]
        links = [self._links[node] for node in ready]
        while links:
            link = min(links, key=lambda one: run.dispatcher.load_of(one.name))
            if job := run.take(link.name, len(ready)):
                link.give(job, nodeids[job.index])
            else:
                links.remove(link)

    def mark_test_complete(self, node: Node, item_index: int, duration: float = 0) -> None:
        self._run.finish(*self._links[node].ended.popleft())
        self.schedule()

    def remove_node(self, node: Node) -> str | None:
        """Returns the id of an item for xdist to report as crashed."""
        if node not in self._nodes:
            return None
        self._nodes.remove(node)
        self._collected.discard(node)
        run, link, given_up = self._run, self._links[node], None
        while link.ended:
            run.finish(*link.ended.popleft())
        jobs = run.dispatcher.jobs_of(link.name) if run.begun else []
        if not (jobs and self._nodeids):
            return None
        run.worker_crashed(link.name)
        for job in reversed(jobs):
            job.crashes += 1
            if job.crashes >= _MOST_CRASHES and given_up is None:
                given_up = self._nodeids[job.index]
                run.finish(job, None)
            else:
                run.dispatcher.requeue(job)
        self.schedule()
        return given_up

    def mark_test_pending(self, item: str) -> None:
        raise NotImplementedError("puzzlebench requeues cases itself")

    def remove_pending_tests_from_node(self, node: Node, indices: Sequence[int]) -> None:
        raise NotImplementedError("a worker starts all that it holds, so there is none to steal")
