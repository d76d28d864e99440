import hashlib
import json
from functools import cache
from itertools import pairwise
from math import log
from statistics import mean

import pytest

from benchmarks.sokoban_solver import effort, read_boxoban
from puzzlebench.api import UserError
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.fresh import LENGTHS, generate
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.options import SokobanOptions
from tests.plugins.sokoban import plain
from tests.plugins.sokoban.playing import GAME, load, start

# Published results depend on these levels. If a hash changes, mend the code and not the hash.
PINNED = {
    "fresh-short": "df637c280f1973fa",
    "fresh-long": "38dd5d7c21ab5ec0",
    "fresh-deep": "8aaf0b2791eb0019",
    "ladder": "2f545a10aa787cdb",
}


@cache
def first(tier, count=30):
    return [load(tier, index) for index in range(count)]


def canonical(rows):
    """The same for a level moved, turned or mirrored."""
    pieces = [
        (r, c, held) for r, row in enumerate(rows) for c, held in enumerate(row) if held != "#"
    ]
    forms = []
    for _ in range(4):
        pieces = [(c, -r, held) for r, c, held in pieces]
        for form in (pieces, [(c, r, held) for r, c, held in pieces]):
            top, left = min(piece[0] for piece in form), min(piece[1] for piece in form)
            forms.append(tuple(sorted((r - top, c - left, held) for r, c, held in form)))
    return min(forms)


@pytest.mark.parametrize("tier", PINNED)
def test_levels_never_change(tier):
    text = json.dumps([level.data for level in first(tier)])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == PINNED[tier]


@pytest.mark.parametrize("tier", PINNED)
def test_levels_have_their_length_and_shape(tier):
    for index, level in enumerate(first(tier)):
        rows = level.data["rows"]
        assert start(level).distance == LENGTHS[tier][index % len(LENGTHS[tier])]
        assert list(map(len, rows)) == [10] * 10
        assert len(plain.cells(rows, "$*")) == 4
        assert tier == "ladder" or not plain.cells(rows, "*")


def test_tiers_cover_their_ranges():
    ranges = {"fresh-short": (11, 30), "fresh-long": (33, 60), "fresh-deep": (61, 100)}
    for tier, (shortest, longest) in ranges.items():
        assert sorted(LENGTHS[tier]) == list(range(shortest, longest + 1))


def test_any_first_levels_of_the_ladder_span_it():
    ladder = LENGTHS["ladder"]
    assert GAME.levels("ladder", SokobanOptions()).default == 30
    assert sorted(ladder) == [round(4 * 32 ** (rung / 29)) for rung in range(30)]
    for count in range(2, 31):
        places = sorted(log(length / 4, 32) for length in ladder[:count])
        assert (places[0], places[-1]) == (0, pytest.approx(1))
        assert max(b - a for a, b in pairwise(places)) < 2.3 / (count - 1)


def test_no_two_levels_or_rooms_are_alike():
    levels = [level for tier in PINNED for level in first(tier)]
    levels += [load("fresh-short", index, set=name) for name in "ab" for index in range(300)]
    levels += [load("ladder", 30 * index) for index in range(1, 200)]
    rooms = [
        [row.translate(str.maketrans("$@*+", "  ..")) for row in level.data["rows"]]
        for level in levels
    ]
    assert len(set(map(canonical, rooms))) == len(levels)
    assert canonical(rooms[0]) == canonical(rooms[0][::-1])


@pytest.mark.parametrize("tier", ["fresh-short", "fresh-long", "fresh-deep"])
def test_levels_are_as_busy_as_boxobans_of_the_same_length(boxoban, tier):
    theirs = boxoban_efforts(boxoban)
    ours = [effort(level.data["rows"]) for level in first(tier)]
    for measure in ("pushes", "changes"):
        matched = [
            mean(getattr(other, measure) for other in theirs if abs(other.moves - one.moves) <= 2)
            for one in ours
        ]
        assert mean(getattr(one, measure) for one in ours) == pytest.approx(mean(matched), rel=0.12)


@cache
def boxoban_efforts(folder):
    return [effort(rows) for path in folder.rglob("000.txt") for rows in read_boxoban(path)]


@pytest.mark.parametrize("length", [3, 129])
def test_a_length_out_of_range_is_refused(length):
    with pytest.raises(ValueError, match=str(length)):
        generate(0, length)


@pytest.mark.parametrize("size", range(6, 13))
@pytest.mark.parametrize("boxes", range(1, 5))
def test_an_order_is_filled_exactly(size, boxes):
    game, options = Sokoban(), SokobanOptions(size=size, boxes=boxes, length=[4, 9])
    levels = [game.levels("fresh-short", options).load(k) for k in range(6)]
    boards = [Board.from_rows(level.data["rows"]) for level in levels]
    lengths = [game.start(level, options).distance for level in levels]
    assert {(board.width, len(board.cells), len(board.targets)) for board in boards} == {
        (size, size * size, boxes)
    }
    assert {len(board.start.boxes) for board in boards} == {boxes}
    assert set(lengths) == set(range(4, 10)) if size <= 10 else set(lengths) <= set(range(4, 10))


def test_ordered_levels_never_change():
    options = SokobanOptions(size=6, boxes=2, length=[4, 12])
    rows = Sokoban().levels("fresh-short", options).load(0).data["rows"]
    assert rows == ["######", "#    #", "##@# #", "#   $#", "#.$ .#", "######"]


def test_only_a_generated_tier_takes_an_order():
    with pytest.raises(UserError, match="are generated by `set`, `length`"):
        Sokoban().levels("micro", SokobanOptions(boxes=2))
