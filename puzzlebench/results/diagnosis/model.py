"""The figures of one model's diagnosis."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from puzzlebench.api import Column, Diagnosis
from puzzlebench.play.scoring import SOLVED
from puzzlebench.results.diagnosis.checks import Finding, SkillCheck, horizon_of
from puzzlebench.results.figures import Figure
from puzzlebench.results.flags import Flag
from puzzlebench.results.game_figures import HorizonFigure
from puzzlebench.results.pairs import Comparison
from puzzlebench.results.records import Row, StoredEpisode


@dataclass(frozen=True, kw_only=True, eq=False)
class Planning:
    """A row's play of the tier that the skills are meant to explain."""

    row: Row
    episodes: Sequence[StoredEpisode]
    floor: Figure | None  # the weakest anchor, on the same levels
    horizon_column: Column | None

    @cached_property
    def figure(self) -> Figure:
        return Figure(SOLVED, self.episodes)

    @cached_property
    def horizon(self) -> HorizonFigure | None:
        return horizon_of(self.horizon_column, self.episodes)


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelDiagnosis:
    """One model under one condition."""

    declared: Diagnosis
    skills_game: str
    row: Row  # of the skills game, or of the planning game if it has answered no question
    flags: Sequence[Flag]
    checks: Sequence[SkillCheck]
    planning: Planning | None
    effects: Sequence[Comparison]  # each other condition (A) against its baseline (B), in any game
    suites: Mapping[str, str]  # the file name of each installed game's suite

    @property
    def played(self) -> Sequence[SkillCheck]:
        return [check for check in self.checks if check.finding is not Finding.NOT_PLAYED]

    @property
    def near_chance(self) -> bool:
        """Whether it played several skills, and guessing could account for all its scores."""
        return len(self.played) > 1 and all(check.could_be_chance for check in self.played)

    @property
    def cause(self) -> SkillCheck | None:
        """The first skill that it fails, since the later ones rest on it."""
        failed = (check for check in self.checks if check.finding.is_failure)
        return None if self.near_chance else next(failed, None)

    @property
    def horizons(self) -> Sequence[tuple[str, HorizonFigure]]:
        """Each horizon that it has, with its label."""
        found = [(c.horizon.column.label, c.horizon) for c in self.checks if c.horizon]
        if self.planning and self.planning.horizon:
            found.append(("Planning horizon", self.planning.horizon))
        return found

    @cached_property
    def losses(self) -> Sequence[tuple[str, int]]:
        """What ended its lost episodes of the planning tier, and how many. Commonest first."""
        lost = (
            (e for e in self.planning.episodes if not e.metrics["solved"]) if self.planning else ()
        )
        causes = Counter(self.declared.cause_of_loss(e.outcome or "", e.metrics) for e in lost)
        return sorted(causes.items(), key=lambda pair: (-pair[1], pair[0]))
