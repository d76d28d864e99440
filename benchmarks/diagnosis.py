"""How often the diagnosis names the defect planted in a mock, and one in a sound mock.

python benchmarks/diagnosis.py [--sets N] [--seeds N]

A trial is one mock with one seed on one set of questions, at the default number of levels. The
mock provider answers, the game reads and grades, and the product's own rules name the cause.
Only the database is left out.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from puzzlebench.api import Model, ModelFacts, Request, Settings
from puzzlebench.play.scripted import oracle_for
from puzzlebench.results import StoredEpisode, StoredLevel
from puzzlebench.results.diagnosis import ModelDiagnosis, SkillCheck
from puzzlebench_mock.provider import Mock, MockOptions
from puzzlebench_sokoban.skills.game import Skills, SkillsOptions, State
from puzzlebench_sokoban.skills.scorer import SkillsScorer

GAME = Skills()
HORIZON = next(column for column in SkillsScorer.columns if column.kind == "horizon")
NO_ROW: Any = None

# Each mock's options, and the tier that its diagnosis should name.
Mocks = Mapping[str, tuple[Mapping[str, Any], str | None]]

_SLIPS = 0.95  # a planted defect comes on top of one random answer in twenty
PLANTED: Mocks = {
    f"{key} = {str(value).lower()}": ({key: value, "skill": _SLIPS}, tier)
    for key, values, tier in (
        ("misreads", (0.05, 0.1, 0.2, 0.3), "read"),
        ("loses_track_after", (2, 4, 8, 16, 32), "simulate"),
        ("blind_to_dead_ends", (True,), "judge"),
        ("lookahead", (1, 2, 3), "choose"),
    )
    for value in values
}
SOUND: Mocks = {f"skill = {skill}": ({"skill": skill}, None) for skill in (1, 0.95, 0.9, 0.8)}
GUESSING: Mocks = {f"skill = {skill}": ({"skill": skill}, None) for skill in (0.7, 0.5, 0.2)}


def simulate(mocks: Mocks, sets: int, seeds: int) -> dict[str, Counter[str | None]]:
    """For each mock, how often each tier was named as the cause. None: no cause was named."""
    named: dict[str, Counter[str | None]] = {name: Counter() for name in mocks}
    models = [
        Model(name=name, id="mock", options=MockOptions(**options, seed=seed))
        for name, (options, _) in mocks.items()
        for seed in range(seeds)
    ]
    for number in range(1, sets + 1):
        played: dict[int, list[StoredEpisode]] = defaultdict(list)
        for serial, (level, state) in enumerate(_levels(f"v{number}")):
            for index, model in enumerate(models):
                played[index].append(_episode(model, level, state, 1000 * number + serial))
        for index, model in enumerate(models):
            named[model.name][_cause(played[index])] += 1
    return named


def _levels(set_name: str) -> Iterator[tuple[StoredLevel, State]]:
    options = SkillsOptions(set=set_name)
    for tier in GAME.tiers:
        levels = GAME.levels(tier, options)
        for k in range(levels.default):
            level = StoredLevel(key=f"{tier}-{k}", tier=tier, position=k, name="", title="")
            yield level, GAME.start(levels.load(k), options)


def _episode(model: Model, level: StoredLevel, state: State, seed: int) -> StoredEpisode:
    request = Request(
        model=model,
        facts=ModelFacts(),
        messages=[],
        settings=Settings(),
        seed=seed,
        oracle=oracle_for(GAME, state),
    )
    answer = GAME.read(state, Mock().call(request).text)
    outcome = GAME.outcome(GAME.play(state, answer))
    metrics = {"solved": outcome == GAME.win, "calls": 1, "unreadable_calls": 0}
    return StoredEpisode(
        key="",
        row=NO_ROW,
        level=level,
        repeat=1,
        status="done",
        outcome=outcome,
        problem=None,
        metrics={**metrics, **state.question.metrics(answer)},
        updated=0,
    )


def _cause(episodes: list[StoredEpisode]) -> str | None:
    checks = [
        SkillCheck(
            skill,
            [episode for episode in episodes if episode.level.tier == skill.tier],
            HORIZON if skill.tier in HORIZON.tiers else None,
        )
        for skill in GAME.diagnosis.skills
    ]
    cause = ModelDiagnosis(
        declared=GAME.diagnosis,
        skills_game=GAME.name,
        row=NO_ROW,
        flags=[],
        checks=checks,
        planning=None,
        effects=[],
        suites={},
    ).cause
    return cause.skill.tier if cause else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=5, help="sets of questions")
    parser.add_argument("--seeds", type=int, default=20, help="for each mock on each set")
    arguments = parser.parse_args()
    causes = [*GAME.tiers, None]
    print(f"{'mock':26}" + "".join(f"{cause or 'no cause':>10}" for cause in causes))
    mocks = {**PLANTED, **SOUND, **GUESSING}
    for name, counts in simulate(mocks, arguments.sets, arguments.seeds).items():
        print(f"{name:26}" + "".join(f"{counts[c] / counts.total():10.1%}" for c in causes))


if __name__ == "__main__":
    main()
