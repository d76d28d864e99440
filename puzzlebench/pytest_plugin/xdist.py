"""Spreads a run over xdist's workers. All use of xdist's internals is in this file.

The controller's Scheduler asks the run's dispatcher for each worker's jobs, and sends them over a
Link. That is a channel of our own, on which a RemoteWorker can be reached even in the middle of a
call. The controller sends STOP, ABANDON, or a pickled job: its number, its item's id and its
Assignment. A worker sends a line for the user, or a pickled job number and Result.
"""

import gc
import pickle
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import astuple
from functools import partial
from typing import Any

import pytest

from puzzlebench.engine.dispatch import Assignment, Job, Result
from puzzlebench.engine.run import Run
from puzzlebench.engine.stopping import ending_signals, signals_held
from puzzlebench.engine.worker import Worker
from puzzlebench.pytest_plugin.collect import Setup, lasting_objects
from puzzlebench.pytest_plugin.internals import is_watched
from puzzlebench.pytest_plugin.reports import ItemRunner
from puzzlebench.store.database import RUN_PATIENCE_SECONDS, Database
from puzzlebench.study.cases import Case

Node = Any  # xdist's handle on a worker

STOP, ABANDON = "stop", "abandon"


def planned_workers(config: pytest.Config) -> int:
    """Count the workers that xdist is going to start."""
    if getattr(config.option, "dist", "no") == "no":
        return 0
    counts = (spec.partition("*")[0] for spec in config.option.tx)
    return sum(int(count) if count.isdecimal() else 1 for count in counts)


def start_no_workers(config: pytest.Config) -> None:
    """Switch xdist off. This works until xdist is configured, which is after our plugin."""
    config.option.dist, config.option.tx = "no", []


class Cluster:
    """The controller's hooks for xdist. `begin` starts the run with its cases and its workers."""

    def __init__(
        self,
        config: pytest.Config,
        setup: Setup,
        run: Run,
        begin: Callable[[Sequence[Case | None], int], None],
        say: Callable[[str], None],
    ) -> None:
        self.size = 0
        self._config, self._setup, self._run = config, setup, run
        self._begin, self._say = begin, say
        self._links: dict[Node, Link] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        self.size = len(specs)
        if "://" not in self._run.location and not all(spec.popen for spec in specs):
            raise pytest.UsageError("workers on other hosts need --bench-db postgresql://...")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Node) -> None:
        link = self._links[node] = Link(node, self._say)
        node.workerinput["puzzlebench"] = {
            "config": astuple(self._setup.file),
            "root": str(self._config.rootpath),
            "db": self._run.location,
            "run": self._run.key,
            "versions": self._setup.config.registry.versions,
            "is_watched": is_watched(self._config),
            "channel": link.channel,
        }

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> "Scheduler":
        return Scheduler(self._config, self._run, self._links, self.size, self._begin_by_id)

    def tell(self, message: str) -> None:
        """Send STOP or ABANDON to every worker. A signal handler may call this."""

        def send() -> None:
            for link in list(self._links.values()):
                link.send(message)

        # From a thread, since a signal may have interrupted a write to the same channel.
        threading.Thread(target=send, daemon=True).start()

    def wait_until_idle(self) -> None:
        for link in self._links.values():
            link.wait_until_idle()

    def _begin_by_id(self, nodeids: Sequence[str], workers: int) -> None:
        known = self._setup.cases_by_nodeid()
        self._begin([known.get(nodeid) for nodeid in nodeids], workers)


class Link:
    """The controller's end of the channel to one worker. `say` is called on execnet's thread."""

    def __init__(self, node: Node, say: Callable[[str], None]) -> None:
        self.name: str = node.gateway.id
        self.channel = node.gateway.newchannel()
        self.ended: deque[tuple[Job, Result | None]] = deque()
        self._sent: dict[int, Job] = {}
        self._say = say
        self._has_changed = threading.Event()
        self.channel.setcallback(self._receive, endmarker=None)

    def wait_until_idle(self) -> None:
        while self._sent and not self.channel.isclosed():
            self._has_changed.wait()
            self._has_changed.clear()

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
        self._has_changed.set()


class Scheduler:
    """Implements xdist.scheduler.Scheduling. `begin` starts the run with the items' ids."""

    def __init__(
        self,
        config: pytest.Config,
        run: Run,
        links: dict[Node, Link],
        expected: int,
        begin: Callable[[Sequence[str], int], None],
    ) -> None:
        self.config = config  # other plugins read it from xdist's own schedulers
        # Ctrl-C would kill a crashed worker's replacement as it starts, and xdist with it.
        session: Any = config.pluginmanager.get_plugin("dsession")
        session._clone_node = signals_held()(session._clone_node)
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
        """Return the id of an item for xdist to report as crashed."""
        if node not in self._nodes:
            return None
        self._nodes.remove(node)
        self._collected.discard(node)
        run, link = self._run, self._links[node]
        while link.ended:
            run.finish(*link.ended.popleft())
        if not (run.begun and self._nodeids):
            return None
        if run.dispatcher.load_of(link.name):
            run.worker_crashed(link.name)
        culprit = run.dispatcher.lose(link.name)
        self.schedule()
        return self._nodeids[culprit.index] if culprit else None

    def mark_test_pending(self, item: str) -> None:
        """Do nothing, when a plugin asks to rerun a crashed item: it has had its tries."""

    def remove_pending_tests_from_node(self, node: Node, indices: Sequence[int]) -> None:
        raise NotImplementedError("a worker starts all that it holds, so there is none to steal")


class RemoteWorker:
    """The pytest hooks of an xdist worker."""

    def __init__(self, config: pytest.Config, setup: Setup) -> None:
        given = vars(config)["workerinput"]
        handed = given["puzzlebench"]
        _check_versions(handed["versions"], setup.config.registry.versions)
        self._config, self._channel = config, handed["channel"]
        self._redactor = setup.config.redactor(handed["db"])
        self._is_watched: bool = handed["is_watched"]
        self._resources = ExitStack()
        self._worker = Worker(
            setup.config,
            lambda: self._open(handed["db"]),
            run_key=handed["run"],
            name=given["workerid"],
            max_cost=setup.options.max_cost,
            redactor=self._redactor,
            say=self._send,
        )
        self._inbox: deque[tuple[int, str, Assignment]] = deque()
        self._is_dismissed = False
        self._playing = threading.Lock()
        self._channel.setcallback(self._receive, endmarker=None)
        stop = self._worker.stop
        self._resources.enter_context(
            ending_signals(lambda number: stop.request(f"interrupted by {number.name}"))
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Replace xdist's loop, which holds one item and will not start it without the next."""
        self._forget_reports()
        gc.unfreeze()
        with lasting_objects():
            gc.collect()  # the deselected items, which are often most of them
        plugins = self._config.pluginmanager.get_plugins()
        xdist: Any = next(one for one in plugins if type(one).__name__ == "WorkerInteractor")
        xdist.channel.setcallback(self._dismiss, endmarker=None)
        with self._playing:
            try:
                self._play(session, xdist)
            finally:
                self._worker.close()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._resources.close()

    def _play(self, session: pytest.Session, xdist: Any) -> None:
        # By id, since a plugin may have shuffled each worker's items differently.
        indices = {item.nodeid: index for index, item in enumerate(session.items)}
        numbers: dict[Job, int] = {}

        def finish(job: Job, result: Result | None) -> None:
            self._send(pickle.dumps((numbers.pop(job), result)))
            xdist.sendevent("runtest_protocol_complete", item_index=job.index, duration=0)
            self._forget_reports()

        note_index = partial(setattr, xdist, "item_index")
        items = ItemRunner(
            session, self._worker, finish, note_index, watched_elsewhere=self._is_watched
        )
        while not self._is_dismissed or self._inbox or numbers:
            if self._inbox:
                number, nodeid, assignment = self._inbox.popleft()
                numbers[job := Job(indices[nodeid], assignment)] = number
                items.start(job)
            else:
                items.serve()

    def _open(self, location: str) -> Database:
        database = Database(location, patience=RUN_PATIENCE_SECONDS)
        self._resources.callback(database.close)
        return database

    def _forget_reports(self) -> None:
        """Empty this worker's reporter.

        A worker's own reporter shows nothing, but holds every report and deselected item.
        """
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.stats.clear()

    def _send(self, message: bytes | str) -> None:
        with suppress(OSError):  # the controller is gone
            self._channel.send(message)

    def _dismiss(self, command: object) -> None:
        """Take xdist's only order, which is to shut down once the cases in hand are done."""
        self._is_dismissed = True
        self._worker.user.wake()

    def _receive(self, message: bytes | str | None) -> None:
        if isinstance(message, bytes):
            self._inbox.append(pickle.loads(message))
        elif message == ABANDON:
            self._worker.stop.abandon()
        else:
            self._worker.stop.request("the run was stopped")
        self._is_dismissed |= message is None
        self._worker.user.wake()
        if message is None:
            # The controller is gone, and execnet ends this process soon after this thread returns.
            # Hold it until the calls in flight are committed.
            with self._playing:
                pass


def _check_versions(controller: dict[str, str], own: dict[str, str]) -> None:
    for name in controller.keys() & own.keys():
        if controller[name] != own[name]:
            raise pytest.UsageError(
                f"a worker has {name} {own[name]} and the controller {controller[name]}; "
                "install the same version on every host"
            )
