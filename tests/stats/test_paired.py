from itertools import product
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from puzzlebench.stats.paired import PairedTest, sign_flip_p
from tests.support.reach import reached, reaches


def paired(differences, span=1, bounded=True):
    ends = {"least": differences, "most": differences}
    return PairedTest(differences=differences, span=span, bounded=bounded, **ends)


def scipy_p(differences, resamples=np.inf):
    return stats.permutation_test(
        (np.array(differences, dtype=float),),
        np.mean,
        permutation_type="samples",
        n_resamples=resamples,
        random_state=1,
    ).pvalue


@pytest.mark.parametrize(("won", "lost"), [(1, 0), (5, 0), (6, 0), (3, 3), (9, 2), (540, 470)])
def test_wins_and_losses_give_the_sign_test(won, lost):
    differences = [1] * won + [-1] * lost + [0] * 4
    assert sign_flip_p(differences) == pytest.approx(stats.binomtest(won, won + lost).pvalue)


@reaches(fractions=0.3)
@settings(max_examples=40)
@given(st.lists(st.integers(-21, 21), min_size=2, max_size=8), st.sampled_from([1, 3, 7, 23]))
def test_fractions_give_the_exact_permutation_test(wins, repeats):
    reached("fractions", repeats > 1 and scipy_p(wins) < 1)
    assert sign_flip_p([won / repeats for won in wins]) == pytest.approx(scipy_p(wins))


def test_many_distinct_differences_are_sampled_the_same_way_each_time():
    rng = Random(3)
    differences = [rng.gauss(0.2, 1) for _ in range(40)]
    p = sign_flip_p(differences)
    assert p == pytest.approx(scipy_p(differences, 20_000), abs=0.015)
    assert p == sign_flip_p([-difference for difference in reversed(differences)])


def test_a_difference_of_means_has_the_paired_t_interval():
    a, b = [30, 42, 51, 38, 45, 60, 33, 47], [25, 40, 44, 39, 36, 51, 30, 41]
    interval = paired(list(np.subtract(a, b)), 35, bounded=False).interval
    assert interval == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()))


def test_a_difference_of_rates_has_bonett_and_prices_interval():
    only_a, only_b = 13 / 42, 3 / 42
    error = ((only_a + only_b - (only_a - only_b) ** 2) / 42) ** 0.5
    interval = paired([1] * 12 + [-1] * 2 + [0] * 26).interval
    assert interval == pytest.approx(stats.norm.interval(0.95, only_a - only_b, error))


def test_rows_that_agree_on_every_level_may_still_differ():
    assert sign_flip_p([0] * 10) == 1
    assert paired([0] * 10).interval == pytest.approx((-0.231, 0.231), abs=0.001)
    assert paired([0] * 10).levels_to_show() is None
    assert paired([1, -1]).levels_to_show() is None


@reaches(significant=0.15, not_significant=0.15)
@given(st.integers(0, 30), st.integers(0, 10), st.integers(1, 20), st.sampled_from([1, -1]))
def test_the_interval_of_wins_and_losses_leaves_out_0_just_when_the_test_does(
    wins, losses, ties, side
):
    differences = [side] * wins + [-side] * losses + [0] * (ties - bool(wins))
    low, high = paired(differences).interval
    assert low <= fmean(differences) <= high
    reached("significant", sign_flip_p(differences) < 0.05)
    reached("not_significant", sign_flip_p(differences) >= 0.05)
    assert (not low <= 0 <= high) == (sign_flip_p(differences) < 0.05)


@pytest.mark.parametrize(
    "seen", [[1, 1, 1, -1] + [0] * 6, [1] + [0] * 9, [1, 1, 1, 0], [2 / 3, 1 / 3, -1 / 3, 0]]
)
def test_the_levels_needed_show_the_difference_about_four_times_in_five(seen):
    rng, needed = Random(5), paired(seen).levels_to_show()

    def power(levels):
        return fmean(sign_flip_p(rng.choices(seen, k=levels)) < 0.05 for _ in range(300))

    assert power(needed // 2) < 0.7 < 0.75 < power(needed)


@reaches(claimed=0.1, withheld=0.1)
@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([1, 1, 1, 1, 0.5, 0, -0.5]), min_size=6, max_size=16),
    st.lists(st.sampled_from([(-1, 0), (0, 1), (-0.5, 0.5), (-1, 1)]), min_size=1, max_size=3),
)
def test_p_is_the_worst_that_any_ending_of_the_unfinished_levels_gives(finished, open_levels):
    least, most = ([*finished, *ends] for ends in zip(*open_levels, strict=True))
    test = PairedTest(differences=finished, least=least, most=most, span=1, bounded=True)
    endings = product(*((low, (low + high) / 2, high) for low, high in open_levels))
    worst = max(sign_flip_p([*finished, *ending]) for ending in endings)
    reached("claimed", test.significant)
    reached("withheld", not test.significant)
    assert test.p >= worst
    assert test.significant == (worst < 0.05)


def test_a_sampled_test_can_pass_the_bar_of_a_large_table():
    rng = Random(1)
    assert sign_flip_p([rng.uniform(1, 2) for _ in range(60)]) < 0.05 / 19_900
