"""Keeps a worker going, and the user informed, while a case waits in `api.long_work`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from puzzlebench.engine.progress import Activity
from puzzlebench.engine.services import Services
from puzzlebench.study.cases import Case


class SearchWatcher:
    """The `api.long_work.Watcher` of one case. Make it on the thread that owns the store."""

    def __init__(self, services: Services, case: Case) -> None:
        self._services, self._case = services, case
        self._owner = threading.current_thread()

    def say(self, line: str) -> None:
        self._services.say(f"{self._case.level_name}: {line}")

    @contextmanager
    def showing(self) -> Iterator[None]:
        search = Activity("/".join(self._case.model_and_condition), self._case.level_name, None)
        search.waits_for("solver")
        self._services.searches.add(search)
        try:
            yield
        finally:
            self._services.searches.remove(search)

    def while_waiting(self) -> None:
        if threading.current_thread() is self._owner:
            self._services.attend_to_calls()
        self._services.stop.check()
