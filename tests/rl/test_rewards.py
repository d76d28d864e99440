"""`progress` cannot be gamed, by lazy or cheating play, in any built-in game."""

import json
from functools import cache
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from puzzlebench import rl
from tests.support.parts import load_registry

TIERS = [
    ("sokoban", "fresh-short"),
    ("chess", "krk"),
    ("nonogram", "10x10"),
    ("skills", "choose"),
    ("pddl", "stacking"),
]
ILLEGAL = {"chess": '{"move": "Bh1"}', "pddl": '{"plan": ["(pick-up nothing)"]}'}


@cache
def environment(game, tier):
    return rl.Env(game, tier, reward="progress", benchmark_levels=True, config={})


def total(env, level, policy):
    """`policy(state, turn)` gives a reply."""
    env.reset(seed=0, options={"level": level})
    earned, done = [], False
    while not done:
        _, reward, *ends, _ = env.step(policy(env._current.play.state, len(earned)))
        earned.append(reward)
        done = any(ends)
    assert min(earned) >= 0
    return sum(earned)


@pytest.mark.parametrize(("name", "tier"), TIERS)
@pytest.mark.parametrize("level", range(3))
def test_a_win_is_clearly_best_and_nothing_lazy_beats_a_try(name, tier, level):
    game, env, rng = load_registry().games[name], environment(name, tier), Random(level)
    assert total(env, level, lambda state, _: game.reference(state)) == pytest.approx(1)
    assert total(env, level, lambda state, _: "I pass.") == 0
    assert total(env, level, lambda state, _: ILLEGAL.get(name, "{}")) == 0
    guessing = total(env, level, lambda state, _: game.random(state, rng))
    has_won = env._current.play.episode().outcome == game.win
    assert guessing == pytest.approx(1) if has_won else 0 <= guessing < 0.5


def plan_for(level):
    env = environment("sokoban", "fresh-short")
    env.reset(options={"level": level})
    state = env._current.play.state
    return state.rules.solver.best.moves


def in_turns(level, plans):
    replies = [json.dumps({"moves": plan}) for plan in plans if plan]
    env = environment("sokoban", "fresh-short")
    env.reset(options={"level": level})
    earned = 0
    for reply in replies:
        _, reward, *ends, _ = env.step(reply)
        earned += reward
        if any(ends):
            break
    return earned


@given(
    st.integers(0, 9), st.integers(0, 10), st.integers(), st.lists(st.integers(0, 20), max_size=4)
)
@settings(max_examples=40)
def test_going_on_never_loses_and_the_split_into_turns_does_not_matter(level, right, seed, cuts):
    plan, rng = plan_for(level)[:right], Random(seed)
    state = environment("sokoban", "fresh-short")._current.play.state
    board, position = state.rules.board, state.position
    for letter in plan:
        position = board.move(position, letter)
    while len(plan) < 20:
        plan += rng.choice(board.legal_moves(position))
        position = board.move(position, plan[-1])

    whole, cuts = in_turns(level, [plan]), [0, *sorted(cuts), 20]
    assert in_turns(level, map(plan.__getitem__, map(slice, cuts, cuts[1:]))) == pytest.approx(
        whole
    )
    assert whole >= in_turns(level, [plan[:right]])


@pytest.mark.parametrize("level", range(5))
def test_one_move_short_earns_under_half_of_a_win(level):
    plan = plan_for(level)[:-1]
    assert 0.45 < in_turns(level, [plan[:20], plan[20:]]) < 0.5


def test_guessing_at_a_nonogram_earns_next_to_nothing_and_deduction_pays():
    records = rl.dataset("nonogram", "10x10", 30, reward="progress", config={})
    levels = [record["level"] for record in records]
    solutions = [json.loads(level)["data"]["solution"] for level in levels]

    def mean(answer):
        return fmean(rl.reward([json.dumps({"grid": answer(one)}) for one in solutions], levels))

    def packed_left(grid):
        return [".".join(row.replace(".", " ").split()).ljust(10, ".") for row in grid]

    assert mean(lambda grid: [*grid[:9], "?" * 10]) == pytest.approx(0.45)
    one_row = mean(lambda grid: [grid[0], *["?" * 10] * 9])
    assert max(mean(packed_left), mean(lambda grid: ["#" * 10] * 10)) < one_row


@pytest.mark.parametrize(
    ("game", "tier"),
    [("sokoban", "fresh-short"), ("sokoban", "fresh-long"), ("chess", "mate-in-1"), *TIERS[2:]],
)
def test_every_level_given_can_be_won(game, tier):
    levels = [record["level"] for record in rl.dataset(game, tier, 6, config={})]
    best = [one["completion"] for one in rl.demonstrations(game, tier, 6, config={})]
    assert rl.reward(best, levels) == [1] * 6


DRAFT = 'Let me try {"move": "Ra8#"}. But wait, can the king go to'


@pytest.mark.parametrize(
    ("condition", "texts", "ids", "expected"),
    [
        ("think-2k", [DRAFT], None, [0]),
        ("think-2k", [f'{DRAFT} g8?</think>{{"move": "Ra8#"}}', "Move: Ra8#"], None, [1, 1]),
        ("think-2k", ['I try {"move": "Ra8#"}', '{"move": "Ra8#"}'], [[5, 6, 7], [5, 2]], [0, 1]),
        ("think-2k", ['I say {"move": "Ra8#"}', '{"move": "Ra8#"}'], [[5, 6, 2], [5, 2]], [1, 1]),
        ("standard", ['{"move": "Ra8#"} since the king cannot go to'], None, [1]),
        ("standard", ["Move: Ra8", "Move: Ra8"], [[5, 6, 7], [5, 2]], [0, 1]),
    ],
)
def test_a_completion_that_was_cut_off_is_read_as_the_benchmark_reads_it(
    tmp_path, condition, texts, ids, expected
):
    (tmp_path / "one.fen").write_text("7k/8/6K1/8/8/8/8/R7 w - - 0 1\n")
    [record] = rl.dataset("chess", "mine", 1, condition, file=tmp_path / "one.fen", config={})
    assert rl.reward(texts, [record["level"]] * len(texts), completion_ids=ids) == expected
