from random import Random
from statistics import fmean

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from puzzlebench.stats.intervals import mean_interval, rate_interval, tier_score
from tests.support.reach import reached, reaches


def outcomes(solved, levels):
    return [1] * solved + [0] * (levels - solved)


@pytest.mark.parametrize("levels", [1, 2, 6, 10, 100])
def test_wins_and_losses_give_agresti_coull(levels):
    for solved in range(levels + 1):
        expected = proportion_confint(solved, levels, method="agresti_coull")
        assert rate_interval(outcomes(solved, levels)) == pytest.approx(expected)


@reaches(many_levels=0.05, extreme=0.15, between=0.15)
@given(
    st.sampled_from([st.floats(0, 1), st.floats(0, 1), st.just(0), st.just(1)]).flatmap(
        lambda rates: st.lists(st.tuples(rates, st.integers(1, 300)), min_size=1, max_size=40)
    )
)
def test_a_rate_lies_in_an_interval_of_some_width(levels):
    amounts, sizes = [rate * size for rate, size in levels], [size for _, size in levels]
    low, high = rate_interval(amounts, sizes)
    reached("many_levels", len(levels) >= 10)
    reached("between", 0 < sum(amounts) < sum(sizes))
    reached("extreme", sum(amounts) in (0, sum(sizes)))
    assert 0 <= low <= sum(amounts) / sum(sizes) <= high <= 1
    assert high - low > 0.05


def test_more_turns_in_the_same_levels_do_not_narrow_a_rate():
    assert rate_interval([0] * 10, [200] * 10) == pytest.approx(rate_interval([0] * 10))
    assert rate_interval([20] * 3 + [0] * 7, [20] * 10) == pytest.approx(
        rate_interval(outcomes(3, 10))
    )


def test_one_long_level_among_short_ones_counts_as_little_more_than_one():
    assert rate_interval([0] * 10, [300] + [1] * 9).high > rate_interval([0] * 2).high


@pytest.mark.parametrize("chances", [(0.3, 3), (0.5, 0.5), (5, 2)])
def test_a_per_turn_rate_covers_the_truth_when_turns_of_a_level_agree(chances):
    rng, truth, covered = Random(1), chances[0] / sum(chances), []
    for _ in range(400):
        sizes = [rng.choice([1, 2, 5, 20]) for _ in range(10)]
        own = [rng.betavariate(*chances) for _ in sizes]
        amounts = [sum(rng.random() < p for _ in range(n)) for p, n in zip(own, sizes, strict=True)]
        low, high = rate_interval(amounts, sizes)
        covered.append(low <= truth <= high)
    assert fmean(covered) >= 0.94


def test_a_mean_has_students_interval():
    values = [3.0, 9.5, 4.0, 12.0, 7.25]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values) == pytest.approx(tuple(expected))


def test_a_ratio_has_the_interval_of_a_regression_clustered_by_level():
    calls = [[120, 90, 300], [80], [400, 380], [55, 60, 70, 65], [210, 20]]
    tokens = np.concatenate(calls)
    level = np.repeat(range(len(calls)), list(map(len, calls)))
    fit = sm.OLS(tokens, np.ones(len(tokens))).fit(
        cov_type="cluster", cov_kwds={"groups": level}, use_t=True
    )
    interval = mean_interval(list(map(sum, calls)), list(map(len, calls)))
    assert interval == pytest.approx(fit.conf_int()[0])


def test_a_mean_with_no_spread_has_no_interval():
    assert mean_interval([4.0]) is None
    assert mean_interval([0.1] * 7) is None
    assert mean_interval([400, 1200], [1, 3]) is None


@pytest.mark.parametrize(
    ("solved", "answered", "score", "half_width"),
    [
        ([6, 5, 3, 1, 0, 0], [6] * 6, 41.67, 11.11),
        ([0] * 6, [6] * 6, 0.00, 10.11),
        ([20, 18, 9, 2, 1, 0], [20, 20, 15, 10, 8, 6], 47.08, 8.53),
    ],
)
def test_the_worked_scores(solved, answered, score, half_width):
    found = tier_score(list(map(outcomes, solved, answered)))
    assert found == pytest.approx((score, half_width), abs=0.005)
    assert found.interval == pytest.approx(
        (max(score - half_width, 0), score + half_width), abs=0.01
    )
