"""The training environment and the reward function, on real games."""

import json
import math
import pickle
import shutil
import sys
from contextlib import closing
from copy import deepcopy
from functools import partial
from random import Random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import puzzlebench
from puzzlebench import api, rl
from puzzlebench.api import UserError
from puzzlebench.rl.task import training_levels
from puzzlebench.study.suites import Tier
from tests.support.countdown import Countdown
from tests.support.examples import EXAMPLES, put_on_path
from tests.support.needs import needed_path
from tests.support.parts import load_registry

TIERS = [
    ("sokoban", "fresh-short"),
    ("nonogram", "5x5"),
    ("chess", "kqk"),
    pytest.param("skills", "read", marks=pytest.mark.slow),
]
CORRIDOR = "########\n#      #\n# @$ . #\n#      #\n########\n"


@pytest.fixture(autouse=True)
def no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corridor(tmp_path):
    (tmp_path / "one.xsb").write_text(CORRIDOR)
    return {"game": "sokoban", "tier": "mine", "file": tmp_path / "one.xsb"}


def moves(plan):
    return json.dumps({"moves": plan})


def play_best(env, seed=0):
    """The rewards, and the last step."""
    env.reset(seed=seed)
    steps = []
    while reply := env.reference():
        steps.append(env.step(reply))
    return [step[1] for step in steps], steps[-1]


def data_of(records):
    return [json.loads(record["level"])["data"] for record in records]


@pytest.mark.parametrize(("game", "tier"), TIERS)
def test_the_environment_passes_gymnasiums_checks_and_pays_for_a_win(game, tier):
    keys = {"game": game, "tier": tier, "levels": 3}
    env = gymnasium.make(gymnasium.envs.registration.EnvSpec("P-v0", rl.Env, kwargs=keys))
    check_env(env.unwrapped)
    rewards, (_, _, terminated, truncated, info) = play_best(env.unwrapped)
    assert (sum(rewards), rewards[-1], terminated, truncated) == (1, 1, True, False)
    assert info["outcome"] == "solved"
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.unwrapped.step("more")


def test_it_shows_the_prompts_that_the_benchmark_sends():
    replies, sent = ["nonsense", moves("U"), moves("LD")], []

    def model(messages):
        sent.append(messages)
        return replies[len(sent) - 1] if len(sent) <= len(replies) else moves("R")

    puzzlebench.run(model, game="sokoban", tier="fresh-short", levels=1, db="a.db", config={})
    env = rl.Env("sokoban", "fresh-short", benchmark_levels=True)
    observation, info = env.reset(options={"level": 0})
    assert observation == "\n\n".join(message["content"] for message in sent[0])
    assert [info["messages"], *(env.step(one)[4]["messages"] for one in replies[:2])] == sent[:3]
    assert (
        rl.dataset("sokoban", "fresh-short", 1, reward="progress", set="v1", max_plan=20)[0][
            "prompt"
        ]
        == sent[0]
    )


def test_in_a_conversation_the_observation_is_only_what_is_new(corridor):
    env = rl.Env(**corridor, condition="history")
    env.reset()
    observation, *_, info = env.step(moves("U"))
    assert [message["role"] for message in info["messages"][-3:]] == ["user", "assistant", "user"]
    assert observation == info["messages"][-1]["content"]


def test_progress_pays_for_coming_nearer_than_before_and_info_has_the_exact_fall(corridor):
    env = rl.Env(**corridor, reward="progress", max_turns=4)
    env.reset()
    steps = [env.step(reply) for reply in (moves("L"), "hm", moves("RR"), moves("L"), moves("L"))]
    assert [step[1] for step in steps] == [0, 0, 0.25, 0, 0]
    assert [step[4]["distance_fall"] for step in steps] == [-1, 0, 2, -1, -1]
    assert [step[2:4] for step in steps] == [(False, False)] * 4 + [(False, True)]
    env.reset()
    _, reward, terminated, _, info = env.step(moves("URD"))  # the box is against the wall
    assert (reward, terminated, info["distance_fall"]) == (0, True, -math.inf)


@pytest.mark.parametrize(
    ("kind", "expected"), [("win", [1, 0, 0, 0, 0]), ("progress", [1, 0.25, 0, 0, 0])]
)
def test_the_reward_function_takes_both_of_trls_shapes(corridor, kind, expected):
    [record] = rl.dataset(**corridor, n=1, reward=kind)
    texts = [moves("RR"), f"<think>{moves('RR')}</think>{moves('R')}", moves("L"), moves("URD"), ""]
    others = {"prompts": [record["prompt"]] * 5, "level": [record["level"]] * 5, "log_metric": id}
    chats = [[{"role": "assistant", "content": text}] for text in texts]
    assert rl.reward(completions=texts, **others) == expected
    assert rl.reward(completions=chats, **others) == expected


@pytest.mark.parametrize(("game", "tier"), TIERS)
def test_training_and_the_benchmark_share_no_level(game, tier):
    count = 110 if game == "nonogram" else 20  # more than one of its sets holds
    training = data_of(rl.dataset(game, tier, count, reward="progress"))
    benchmark = data_of(
        rl.dataset(game, tier, min(count, 100), reward="progress", benchmark_levels=True)
    )
    played = load_registry().games[game]
    assert benchmark[3] == played.levels(tier, played.options()).load(3).data
    assert [level for level in training if level in benchmark] == []
    assert len({json.dumps(level) for level in training}) > 0.9 * count


def test_chess_trains_on_no_mirror_image_of_a_benchmarks_position():
    def essence(level):
        """The same for every image of a position, and with the colours swapped."""
        board, side = level.data["fen"].split()[:2]
        board = board if side == "w" else board.swapcase()
        rows = ["".join("." * int(c) if c.isdigit() else c for c in r) for r in board.split("/")]
        turned = ["".join(column) for column in zip(*rows, strict=True)]
        return min(
            "".join(row[::across] for row in grid[::down])
            for grid in (rows, turned)
            for across in (1, -1)
            for down in (1, -1)
        )

    chess = load_registry().games["chess"]
    levels, other = (chess.levels("kqk", chess.options(set=name)) for name in ("v1", "training"))
    benchmark = {essence(levels.load(k)) for k in range(levels.available)}
    assert any(essence(other.load(k)) in benchmark for k in range(other.available))
    assert not any(essence(chess.training_level("kqk", k)) in benchmark for k in range(500))


@pytest.mark.slow
def test_a_strangers_games_work_too(bench):
    for game in ("sudoku", "tetris"):
        put_on_path(bench, game)
    bench.write(
        "train.py",
        """
        from gymnasium.utils.env_checker import check_env
        from puzzlebench import rl

        for game, tier in (("sudoku", "gentle"), ("tetris", "survival"), ("tetris", "heights")):
            env = rl.Env(game, tier, reward="progress")
            check_env(env, skip_render_check=True)
            env.reset(options={"level": 0})
            ours = [one["level"] for one in rl.dataset(game, tier, 10, reward="progress")]
            theirs = rl.dataset(game, tier, 10, reward="progress", benchmark_levels=True)
            assert not set(ours) & {one["level"] for one in theirs}
            best, nonsense = rl.reward([env.reference(), "?"], ours[:1] * 2)
            assert best > nonsense, (tier, best, nonsense)
        """,
    )
    bench.start(module="train").wait().ok()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "sokobn"}, "did you mean 'sokoban'"),
        ({"tier": "tiny"}, "no tier 'tiny'"),
        ({"tier": "micro"}, "pass benchmark_levels=True"),
        ({"condition": "nope"}, "condition 'nope'"),
        ({"reward": "score"}, "neither"),
        ({"max_turn": 3}, "max_turns"),
        ({"game": "chess", "tier": "kqk"}, "one reply cannot win"),
        ({"tier": "fresh-long", "max_plan": 20}, "one reply cannot win"),
        ({"size": 6, "boxes": 1, "length": [60, 70]}, "no level of 60 moves is found"),
        ({"n": 0}, "from 1 to 100,000"),
        ({"game": "nonogram", "tier": "5x5", "set": "v1", "n": 101}, "from 1 to 100$"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        rl.dataset(**{"game": "sokoban", "tier": "ladder", "n": 1} | arguments)


def test_only_the_environment_needs_gymnasium(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "puzzlebench.rl.environment", raising=False)
    assert rl.dataset("nonogram", "5x5", 1)
    with pytest.raises(ModuleNotFoundError, match="`rl` extra"):
        rl.Env("nonogram", "5x5")


def test_a_level_that_another_set_happens_to_repeat_is_drawn_again():
    class Sets(api.Options):
        set: str = "v1"

    class Dice(Countdown):
        options = Sets

        def levels(self, tier, options):
            return api.Levels(lambda k: api.Level(Random(f"{options.set}{k}").randrange(20)), 10)

    tier = Tier(Dice(), "easy", Sets())
    training = {training_levels(tier, [tier]).load(k).data for k in range(200)}
    assert training == set(range(20)) - {tier.level(k).data for k in range(10)}


def test_a_plugins_small_game_trains_on_none_of_the_benchmarks_first_thousand():
    class Dice(Countdown):
        def levels(self, tier, options):
            return api.Levels(lambda k: api.Level(Random(k).randrange(3000)))

    tier = Tier(Dice(), "easy", Dice.options())
    levels, benchmark = training_levels(tier, [tier]), {tier.level(k).data for k in range(1000)}
    assert not benchmark & {levels.load(k).data for k in range(200)}


@pytest.mark.parametrize("kind", ["SyncVectorEnv", "AsyncVectorEnv"])
def test_a_vector_environment_gives_the_prompts(kind):
    make = partial(rl.Env, "sokoban", "fresh-short", reward="progress")
    plain = [make(), make()]
    with closing(getattr(gymnasium.vector, kind)([make] * 2)) as vector:
        first, _ = vector.reset(seed=5)
        assert first == tuple(env.reset(seed=5 + k)[0] for k, env in enumerate(plain))
        later, *_ = vector.step([moves("U"), "?"])
    assert later == (plain[0].step(moves("U"))[0], plain[1].step("?")[0]) != first


@pytest.mark.parametrize("copied", [deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(copied):
    env = rl.Env("sokoban", "fresh-long", reward="progress", levels=np.int64(50))
    assert copied(env).reset(seed=3) == env.reset(seed=3)
    for reply in ("?", "?", "?", env.reference()):
        env.step(reply)
    other, reply = copied(env), env.reference() or "?"
    assert (other.step(reply), other.reset()) == (env.step(reply), env.reset())


def test_numpys_numbers_are_numbers(tmp_path):
    two = np.int64(2)
    assert len(rl.dataset("sokoban", "ladder", two, length=[two, np.int32(5)], boxes=two)) == 2
    env = rl.Env("sokoban", "fresh-short", length=np.array([2, 5]))
    assert env.reset(seed=two) == env.reset(seed=2)
    results = puzzlebench.run("mock/m", tier="5x5", levels=two, repeats=two, max_cost=np.float32(1))
    assert len(results.episodes(model="m")) == 4


@pytest.mark.slow
def test_a_few_steps_of_the_example_end_in_a_learning_curve(bench):
    needed_path("PUZZLEBENCH_TEST_HF", "PyTorch, which .ci/hf installs")
    shutil.copy(EXAMPLES / "training/from_scratch.py", bench.folder)
    bench.env["OMP_NUM_THREADS"] = "1"
    bench.start("--steps=16", "--levels=3", module="from_scratch").wait().ok()
    lines = puzzlebench.load(bench.db).summary(tier="fresh-short", condition="standard")
    assert sorted(int(line["model"].split("/")[1]) for line in lines) == [1, 2, 4, 8, 16]
    bench.cli("report").ok()
    pages = "".join(path.read_text() for path in (bench.folder / "reports").rglob("*.html"))
    assert "learning curve" in pages.lower()
