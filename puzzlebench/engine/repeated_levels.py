"""Keeps a level that stands twice in a user's file from counting as a case not begun.

A run's plan counts positions, since loading every level beforehand can be slow, but equal levels
share one episode. So the count is corrected once all of a row's cases on the tier have a result.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from puzzlebench.engine.assignment import Result
from puzzlebench.engine.lanes import Job
from puzzlebench.engine.plan import Plan
from puzzlebench.store.database import Database, StoreFailed
from puzzlebench.store.rows import correct_plans
from puzzlebench.study.cases import Case

_MEASURED = ("won", "lost", "played", "recorded")


class RepeatedLevels:
    def __init__(
        self, database: Database, plan: Plan, cases: Sequence[Case | None], jobs: Iterable[Job]
    ) -> None:
        self._database = database
        in_files = {n: case for n, case in enumerate(cases) if case and case.tier.from_file}
        self._parts = {(x["row"], x["tier"]): x for x in plan.planned(list(in_files.values()))}
        self._places = {n: (plan.row_key(case), case.tier.name) for n, case in in_files.items()}
        self._left: dict[tuple[str, str], set[int]] = {place: set() for place in self._parts}
        for index, place in self._places.items():
            self._left.get(place, set()).add(index)
        for job in jobs:
            self.note(job, job.assignment.verdict)

    def note(self, job: Job, result: Result | None) -> None:
        place = self._places.get(job.index)
        if place in self._left and place and result and result.status in _MEASURED:
            self._left[place].discard(job.index)
            if not self._left[place]:
                del self._left[place]
                with suppress(StoreFailed):
                    correct_plans(self._database, self._parts[place])
