"""Suites and cases as pytest nodes."""

import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from puzzlebench.pytest_plugin.garbage import lasting_objects
from puzzlebench.pytest_plugin.setup import Setup, Suite
from puzzlebench.study.cases import Case, Contestant


class CaseItem(pytest.Item):
    play: Callable[[], None]  # set by the worker that is given the case

    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        model, condition = case.model_and_condition
        facts = {
            "game": case.tier.game.name,
            "tier": case.tier.name,
            "level": sys.intern(case.level_name),
            "model": model,
            "condition": condition,
            "repeat": case.repeat,
        }
        self.own_markers.append(pytest.Mark("case", (), facts, _ispytest=True))
        self.extra_keyword_matches.add(case.tier.game.name)
        if isinstance(case.player, Contestant):
            self.extra_keyword_matches.add(case.player.model.provider.name)

    @property
    def is_marked(self) -> bool:
        """Whether a hook has added a marker, such as `skip`."""
        return len(self.own_markers) > 1

    def runtest(self) -> None:
        self.play()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class SuiteFile(pytest.File):
    def __init__(self, *, suite: Suite, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.suite = suite

    def collect(self) -> Iterator[CaseItem]:
        for case in self.suite.cases:
            yield CaseItem.from_parent(
                self, name=case.name, nodeid=self.suite.nodeid(case), case=case
            )


class Collection:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        with lasting_objects():
            return (yield)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
        suite = self._setup.suites.get(file_path.resolve())
        return SuiteFile.from_parent(parent, path=file_path, suite=suite) if suite else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        """Installed suites hang straight off the session, so `-k` sees no folder's name."""
        if not (isinstance(collector, pytest.Session) and self._setup.installed):
            return None
        files: list[pytest.Item | pytest.Collector] = [
            SuiteFile.from_parent(
                collector, name=path.name, path=path, suite=self._setup.suites[path]
            )
            for path in self._setup.installed
        ]
        return pytest.CollectReport(collector.nodeid, "passed", None, files)
