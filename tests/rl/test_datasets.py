"""Demonstrations and preferences: every stated fact is checked against the rules."""

import json
import re
import runpy
from itertools import product
from types import SimpleNamespace

import chess
import pytest

from puzzlebench import rl
from puzzlebench.api import SearchOptions
from tests.support.commands import cli
from tests.support.examples import EXAMPLES

STEP = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}
SQUARE = r"\((\d+), (\d+)\)"
PUSH = re.compile(
    rf"(?:Walk (\w+) to|From) {SQUARE}, (?:then )?push (\w): "
    rf"the player goes to {SQUARE}, and the box to {SQUARE}(, a target)?\."
)


@pytest.fixture(autouse=True)
def no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown(game, tier, n, **keys):
    """Each level's data, the steps of its demonstration, and its answer."""
    records = rl.dataset(game, tier, n, reward="progress", **keys)
    for record, one in zip(records, rl.demonstrations(game, tier, n, **keys), strict=True):
        assert one["prompt"] == record["prompt"]
        [message] = one["completion"]
        steps, _, answer = message["content"].rpartition("\n\n")
        yield json.loads(record["level"])["data"], steps.splitlines(), json.loads(answer)


def moved(square, letter):
    return square[0] + STEP[letter][0], square[1] + STEP[letter][1]


@pytest.mark.parametrize("keys", [{}, {"size": 6, "boxes": 2, "length": [4, 12]}])
def test_each_push_of_sokoban_is_true(keys):
    for data, steps, answer in shown("sokoban", "fresh-short", 20, **keys):
        cells = {(r, c): x for r, row in enumerate(data["rows"]) for c, x in enumerate(row)}
        [player], boxes, targets, walls = (
            {square for square in cells if cells[square] in kinds}
            for kinds in ("@+", "$*", ".*+", "#")
        )
        plan = ""
        for step in steps:
            walk, r0, c0, letter, r1, c1, r2, c2, on_target = PUSH.fullmatch(step).groups("")
            for one in walk:
                player = moved(player, one)
                assert player not in boxes | walls
            assert player == (int(r0), int(c0))
            player, beyond = moved(player, letter), moved(moved(player, letter), letter)
            assert (player, beyond) == ((int(r1), int(c1)), (int(r2), int(c2)))
            assert player in boxes
            assert beyond not in boxes | walls
            assert bool(on_target) == (beyond in targets)
            boxes, plan = boxes - {player} | {beyond}, plan + walk + letter
        assert (boxes, answer) == (targets, {"moves": plan})


def test_each_deduction_of_a_nonogram_is_forced():
    for data, steps, answer in shown("nonogram", "5x5", 10):
        known = dict.fromkeys(product(range(5), repeat=2), "?")
        for step in steps:
            found = re.fullmatch(r"(\w+) (\d) has the clue ([\d ]+), so (\S+) becomes (\S+)", step)
            kind, number, clue, before, after = found.groups()
            places = [cell for cell in known if cell[kind == "Column"] == int(number) - 1]
            fitting = [
                line
                for line in map("".join, product("#.", repeat=5))
                if re.fullmatch(re.escape(before).replace(r"\?", "."), line)
                and (" ".join(str(len(run)) for run in line.split(".") if run) or "0") == clue
            ]
            forced = [set(cells) for cells in zip(*fitting, strict=True)]
            assert before == "".join(map(known.get, places))
            assert after == "".join(one.pop() if len(one) == 1 else "?" for one in forced)
            known.update(zip(places, after, strict=True))
        assert "".join(known.values()) == "".join(answer["grid"]) == "".join(data["solution"])


def test_where_line_logic_stalls_a_demonstration_says_so():
    [(data, steps, _)] = shown("nonogram", "beyond", 1)
    found = re.findall(r"At row (\d+), column (\d+), only (.)", "\n".join(steps))
    assert found
    assert all(data["solution"][int(r) - 1][int(c) - 1] == cell for r, c, cell in found)


@pytest.mark.parametrize("tier", ["mate-in-1", "krk"])
def test_the_position_after_a_chess_move_is_true(tier):
    for data, (move, verdict), answer in shown("chess", tier, 5):
        board, (words, fen) = chess.Board(data["fen"]), move.split(": ")
        played = words.removeprefix("After ").split(" and the best defence ")
        for one in played:
            board.push_san(one)
        assert (board.board_fen(), played[0]) == (fen.split()[0], answer["move"])
        assert board.is_checkmate() == (verdict == "That is checkmate.")


def test_any_game_with_a_distance_shows_each_move_and_the_state_after_it():
    game = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "hanoi/conftest.py"))).Hanoi()
    state = game.start(game.levels("rungs", SearchOptions()).load(0), SearchOptions())
    position, expected = state.position, []
    for move in json.loads(game.reference(state))["moves"]:
        position = game.after(position, move)
        expected.append(f"After {move}:\n{game.show(position)}")
    assert list(game.explain(state)) == expected != []


SUMS = """
from puzzlebench import api

class Sums(api.SearchGame):
    name, rules = "sums", "Count down to 0."
    def first_position(self, rng): return rng.randrange(1000), 1
    def legal_moves(self, position): return ["down"] * position[1]
    def after(self, position, move): return position[0], 0
    def is_won(self, position): return not position[1]
    def show(self, position): return str(position)

@api.hookimpl
def puzzlebench_games(): return [Sums()]
"""


def test_a_benchmarks_position_is_left_out_by_whatever_seed_it_is_reached(tmp_path):
    (tmp_path / "conftest.py").write_text(SUMS)

    def prompts(**options):
        return {str(one["prompt"]) for one in rl.dataset("sums", "rungs", 200, **options)}

    assert not prompts() & prompts(benchmark_levels=True)


@pytest.mark.parametrize(
    ("game", "tier"), [("sokoban", "fresh-short"), ("chess", "krk"), ("nonogram", "5x5")]
)
def test_a_rejected_reply_is_readable_and_never_better(game, tier):
    pairs, records = rl.preferences(game, tier, 8), rl.dataset(game, tier, 8, reward="progress")
    assert [pair["prompt"] for pair in pairs] == [record["prompt"] for record in records]
    for pair, record in zip(pairs, records, strict=True):
        replies = [pair["chosen"], pair["rejected"]]
        best, worse = rl.reward(replies, [record["level"]] * 2)
        chosen, rejected = (json.loads(reply[0]["content"]) for reply in replies)
        assert chosen.keys() == rejected.keys()
        assert worse < best or len(rejected["moves"]) > len(chosen["moves"])


@pytest.mark.parametrize("kind", ["demonstrations", "preferences"])
def test_generate_writes_them_as_json_lines(tmp_path, kind):
    order = ("--option", "length=[4,8]", "--option", "size=7", "--levels", "5")
    cli(None, "generate", "sokoban", "fresh-short", "--as", kind, *order)
    lines = (tmp_path / f"fresh-short.{kind}.jsonl").read_text().splitlines()
    expected = getattr(rl, kind)("sokoban", "fresh-short", 5, length=[4, 8], size=7)
    assert list(map(json.loads, lines)) == expected
