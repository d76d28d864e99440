"""Simulates studies through the real tables, headlines, diagnoses and gate, with no database.

`python -m tests.results.simulation` prints the figures of docs/statistics.md.
"""

from random import Random
from statistics import fmean
from types import SimpleNamespace

from puzzlebench.api import Column, Diagnosis, Skill
from puzzlebench.play.scoring import SOLVED
from puzzlebench.report.headline import answers
from puzzlebench.report.tables import compared_pairs
from puzzlebench.results import Figure, GameResults, Row, StoredEpisode, StoredLevel
from puzzlebench.results.claims import compare, pairs_of
from puzzlebench.results.compare import GameComparison, RowComparison, TierComparison, gate
from puzzlebench.results.diagnosis import diagnoses
from puzzlebench.results.tiers import tier_table
from puzzlebench.results.warnings import backlogs

DIAGNOSIS = Diagnosis(
    skills=[Skill(tier="see", ability="see", defect="is blind", chance=0, levels=20)],
    planning_game="maze",
    planning_tier="t0",
    planning_levels=20,
    cause_of_loss=lambda outcome, metrics: outcome,
)
GAMES = {"quiz": SimpleNamespace(diagnosis=DIAGNOSIS, suite=None)}


def row(number):
    """Make one model's row under its numbered condition."""
    return Row(
        key=f"{number:08}",
        game="maze",
        game_version=1,
        rules={},
        model="m",
        condition=f"c{number}" if number else "standard",
        kind="local",
        provider="p",
        model_id="m",
        weights=None,
        settings={},
        notes=[],
        prompt={"name": "standard"},
        options={},
        created=-number,
    )


def episodes(player, values, tier="t0"):
    """Make an episode for each value of `solved`. None is an aborted one."""
    return [
        StoredEpisode(
            key="",
            row=player,
            level=StoredLevel(key=f"{tier}-{k}", tier=tier, position=k, name="", title=""),
            repeat=1,
            status="aborted" if value is None else "done",
            outcome=None,
            problem=None,
            metrics={} if value is None else {"solved": value},
            updated=0,
        )
        for k, value in enumerate(values)
    ]


def study(rng, rows, levels, tiers=1, aborts=0.0):
    """Play equal rows on levels of mixed difficulty. Odd rows abort that share of their losses."""
    played, players = {}, [row(number) for number in range(rows)]
    for tier in (f"t{k}" for k in range(tiers)):
        chances = [rng.betavariate(2, 2) for _ in range(levels)]
        played[tier] = []
        for number, player in enumerate(players):
            wins = [rng.random() < chance for chance in chances]
            lost = aborts * (number % 2)
            values = [None if not won and rng.random() < lost else won for won in wins]
            played[tier] += episodes(player, values, tier)
    everything = [episode for own in played.values() for episode in own]
    backlog = backlogs(everything, {})
    game = GameResults(
        name="maze",
        description="",
        win="solved",
        anchor_descriptions={},
        columns=[SOLVED],
        tiers=[tier_table(tier, [SOLVED], own, backlog, ()) for tier, own in played.items()],
        episodes=everything,
        backlog=backlog,
        stopped=(),
    )
    return game.narrowed(everything, backlog, rank_mocks=False)


def claims(game):
    """Return whether the first tier's table, the headlines and the diagnosis claim a difference."""
    [answer] = answers(SimpleNamespace(games=[game]))
    [diagnosis] = diagnoses([game], GAMES, unasked=True)
    return (
        any(pair.winner for pair in compared_pairs(game.tiers[0]).values()),
        any("beyond noise" in each.noise or each.claim == "is best" for each in answer.headlines),
        any(effect.winner for effect in diagnosis.effects),
    )


def false_claims(studies, rows, levels, **options):
    rng = Random(rows)
    found = [claims(study(rng, rows, levels, **options)) for _ in range(studies)]
    return [fmean(each) for each in zip(*found, strict=True)]


def difference(a, b, among=1):
    return compare(*(Figure.of(SOLVED, episodes(row(0), own)) for own in (a, b)), among=among)


def power(studies, rows, levels, gap):
    """Return how often a row that is `gap` ahead, at rates around 50%, is shown to be better."""
    rng, shown = Random(0), 0
    for _ in range(studies):
        a, b = ([rng.random() < 0.5 + s * gap / 2 for _ in range(levels)] for s in (1, -1))
        found = difference(a, b, pairs_of(rows)).difference
        shown += found.test.significant and found.a_is_ahead
    return shown / studies


def passes(studies, levels, loses, gains):
    """Return how often the gate passes a B that loses and gains these shares of the levels."""
    rng, passed = Random(0), 0
    for _ in range(studies):
        pairs = rng.choices([(1, 0), (0, 1), (1, 1)], [loses, gains, 1 - loses - gains], k=levels)
        tiers = [TierComparison("t0", difference(*zip(*pairs, strict=True)), decides=True)]
        found = RowComparison([GameComparison("maze", None, None, tiers)], [])
        passed += gate(found, margin=10).verdict == "not worse"
    return passed / studies


# A column, a way to draw a level's value, and the true mean.
MEANS = {
    "a rate of 85%": ({"kind": "rate"}, lambda rng: rng.random() < 0.85, 0.85),
    "a Brier score": (
        {"lowest": 0, "highest": 1},
        lambda rng: 0.81 if rng.random() < 0.1 else 0.01,
        0.09,
    ),
    "a symmetric mean": ({"lowest": 0}, lambda rng: rng.gauss(300, 50), 300),
    "a skewed mean": ({"lowest": 1}, lambda rng: 1 + rng.expovariate(4), 1.25),
}


def intervals(studies, name, levels):
    """Return the intervals of those studies that have one."""
    fields, draw, _ = MEANS[name]
    column, rng = Column(name="solved", label="", description="", **fields), Random(0)
    samples = ([draw(rng) for _ in range(levels)] for _ in range(studies))
    return list(filter(None, (Figure(column, episodes(row(0), s)).interval for s in samples)))


def coverage(studies, name, levels):
    found = intervals(studies, name, levels)
    covered = [low <= MEANS[name][2] <= high for low, high in found]
    return fmean(covered or [1]), len(found) / studies


def main():
    print("False claims of a table, a headline and a diagnosis, on 90 levels")
    for rows, studies in ((2, 1000), (10, 400), (30, 200)):
        print(rows, "rows:", *(f"{share:.1%}" for share in false_claims(studies, rows, 90)))
    print("Power for a lead of 30 points, on 30, 100 and 200 levels")
    for rows in (2, 10, 30):
        print(rows, "rows:", *(f"{power(400, rows, n, 0.3):.0%}" for n in (30, 100, 200)))
    print("Passes of the gate, on 30, 100 and 400 levels")
    for loses, gains in ((0, 0), (0.05, 0.05), (0.1, 0), (0.2, 0.1)):
        shares = (f"{passes(500, n, loses, gains):.0%}" for n in (30, 100, 400))
        print(f"loses {loses:.0%}, gains {gains:.0%}:", *shares)
    print("Coverage, and the share that have an interval, on 3, 10 and 30 levels")
    for name in MEANS:
        print(name, *("{:.0%} ({:.0%})".format(*coverage(1000, name, n)) for n in (3, 10, 30)))


if __name__ == "__main__":
    main()
