"""Generated levels."""

import hashlib

import chess
import pytest

from puzzlebench_chess.fen import read_fen
from puzzlebench_chess.levels import TIERS, generated
from puzzlebench_chess.solver import material, value
from tests.plugins.chess.playing import least_image


def fens(tier, count=None, set_name="v1"):
    levels = generated(tier, set_name)
    return [levels.load(index).data["fen"] for index in range(count or levels.available)]


@pytest.mark.parametrize("tier", TIERS)
def test_a_tier_has_its_depths_in_both_colours(tier):
    pools = TIERS[tier].pools
    positions = list(map(read_fen, fens(tier, 2 * len(pools))))
    assert [(material(each), value(each)) for each in positions] == [
        (ending, ("win", moves)) for ending, moves in pools * 2
    ]
    assert len(set(pools)) == len(pools)
    assert [each.white_to_move for each in positions[:2]] == [True, False]
    assert positions[0].white_to_move != positions[len(pools)].white_to_move


def test_depths_has_each_depth_from_1_to_35():
    levels = fens("depths", generated("depths", "v1").default)
    assert sorted(value(read_fen(fen)).mate_in for fen in levels) == list(range(1, 36))


def test_the_levels_of_a_set_never_change():
    first = [fen for tier in TIERS for fen in fens(tier, 12)]
    assert hashlib.sha256("\n".join(first).encode()).hexdigest()[:16] == "08a6f9fd3f64aa95"


def test_another_set_gives_other_levels():
    ours, theirs = (set(map(least_image, fens("kbnk", 10, name))) for name in ("v1", "mine"))
    assert len(ours | theirs) == 20


def test_only_the_public_set_is_named_in_a_title():
    titles = [generated("kqk", name).load(0).title for name in ("v1", "mine")]
    assert titles == ["KQK, set v1", "KQK, private set"]


def test_a_pool_that_is_used_up_has_no_mirror_images():
    pawn_mates = fens("mate-in-1")[2::6]
    assert len(set(map(least_image, pawn_mates))) == len(pawn_mates) == 40


@pytest.mark.slow
def test_every_level_of_every_tier_is_sound_and_distinct():
    everything = [fen for tier in TIERS for fen in fens(tier)]
    assert [fen for fen in everything if not chess.Board(fen).is_valid()] == []
    assert len(set(map(least_image, everything))) == len(everything)
