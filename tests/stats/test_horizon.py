from math import inf, log
from random import Random
from statistics import fmean

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import horizon as simulation
from puzzlebench.stats.horizon import fit_horizon
from tests.support.reach import reached, reaches

LADDER = [round(4 * 32 ** (k / 29)) for k in range(30)]


def play(horizon, steepness, rng, lengths=LADDER):
    return [rng.random() < 1 / (1 + (length / horizon) ** steepness) for length in lengths]


def statsmodels_likelihood(solved):
    model = sm.Logit(np.array(solved, dtype=float), sm.add_constant(np.log(LADDER)))
    return lambda *curve: model.loglike(curve) + np.linalg.slogdet(-model.hessian(curve))[1] / 2


@pytest.mark.parametrize("solved", [play(20, 2, Random(1)), [x < 30 for x in LADDER]])
def test_the_curve_is_the_fixed_point_of_firths_adjusted_fit(solved):
    """Firth's fit is the plain fit of the data with half a leverage of wins and losses added."""
    curve = fit_horizon(LADDER, solved, lapses=False).curve
    design = sm.add_constant(np.log(LADDER))
    rates = np.array([curve.rate_at(length) for length in LADDER])
    weighted = design * np.sqrt(rates * (1 - rates))[:, None]
    leverage = np.diag(weighted @ np.linalg.pinv(weighted))
    adjusted = (np.array(solved) + leverage / 2) / (1 + leverage)
    fit = sm.GLM(adjusted, design, sm.families.Binomial(), var_weights=1 + leverage).fit()
    assert (curve.intercept, curve.slope) == pytest.approx(fit.params, rel=1e-3)


def test_the_intervals_ends_lose_just_the_chi_squared_cutoff():
    solved = play(20, 2, Random(1))
    fit, likelihood = fit_horizon(LADDER, solved, lapses=False), statsmodels_likelihood(solved)
    best = likelihood(fit.curve.intercept, fit.curve.slope)
    assert fit.curve.rate_at(fit.length) == pytest.approx(0.5)
    for end in fit.interval:
        profile = max(likelihood(s * log(end), -s) for s in np.linspace(0.1, 8, 400))
        assert 2 * (best - profile) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.03)


def test_perfect_separation_gives_a_finite_horizon_in_the_gap():
    fit = fit_horizon(LADDER, [length < 30 for length in LADDER])
    assert fit.kind == "within"
    assert 4 < fit.interval.low < 27 < fit.length < 31 < fit.interval.high < 128


def test_all_or_none_solved_gives_a_bound():
    everything, nothing = fit_horizon(LADDER, [1] * 30), fit_horizon(LADDER, [0] * 30)
    assert (everything.kind, everything.length) == ("above", 128)
    assert everything.interval == pytest.approx((128, inf))
    assert (nothing.kind, nothing.length) == ("below", 4)
    assert nothing.interval == pytest.approx((0, 4), abs=0.1)


def test_a_bound_on_few_levels_is_not_a_sure_one():
    fit = fit_horizon([4, 23, 128], [1, 1, 1])
    assert (fit.kind, fit.length, fit.interval) == ("above", 128, (0, inf))


def test_a_crossing_beyond_the_lengths_played_is_not_extrapolated():
    fit = fit_horizon(LADDER, [k not in (14, 22, 27) for k in range(30)])
    assert (fit.kind, fit.length, fit.interval.high) == ("above", 128, inf)
    assert fit.curve.slope < 0
    assert 30 < fit.interval.low < 128


def test_a_rising_or_flat_curve_has_no_horizon():
    rising = fit_horizon(LADDER, [length > 23 for length in LADDER])
    flat = fit_horizon(LADDER, [0.5] * 30)
    for fit in (rising, flat):
        assert (fit.kind, fit.length, fit.interval) == ("unclear", None, (0, inf))


@pytest.mark.parametrize(
    ("rates", "kind"), [([1], "above"), ([0, 0], "below"), ([0, 1], "unclear")]
)
def test_one_length_gives_no_curve(rates, kind):
    fit = fit_horizon([12] * len(rates), rates)
    assert (fit.kind, fit.curve, fit.interval) == (kind, None, (0, inf))


@reaches(fitted=0.2)
@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 200), st.sampled_from([0, 1, 1 / 3])), min_size=1))
def test_any_results_give_a_figure_within_its_interval_and_the_lengths_played(levels):
    fit = fit_horizon(*zip(*levels, strict=True))
    assert fit.interval.low < fit.interval.high
    if reached("fitted", fit.length is not None):
        assert fit.played.low <= fit.length <= fit.played.high
        assert fit.interval.low <= fit.length * (1 + 1e-9)
        assert fit.interval.high >= fit.length * (1 - 1e-9)


def test_a_lapse_is_found_and_the_horizon_is_still_where_half_are_solved():
    lengths = LADDER * 200
    fit = fit_horizon(lengths, simulation.play(lengths, 23, 4, 0.2, Random(0)))
    assert fit.curve.lapse == pytest.approx(0.2, abs=0.03)
    assert fit.curve.rate_at(fit.length) == pytest.approx(0.5)
    assert 21.5 < fit.interval.low < 23 < fit.interval.high < 24.5


def test_thousands_of_distinct_lengths_are_fitted():
    lengths = [4 * 32 ** (k / 4999) for k in range(5000)]
    low, high = fit_horizon(lengths, play(23, 3, Random(0), lengths)).interval
    assert 21 < low < 23 < high < 25


@pytest.mark.slow
@pytest.mark.parametrize(("levels", "lapse"), [(30, 0), (30, 0.1), (240, 0.2)])
def test_the_interval_covers_a_known_horizon_about_95_times_in_100(levels, lapse):
    assert 0.93 <= fmean(simulation.coverage(simulation.simulate(levels, lapse, 20))) <= 0.995


@pytest.mark.slow
def test_a_curve_with_no_lapse_rate_misses_the_horizon_of_a_player_who_slips():
    assert fmean(simulation.coverage(simulation.simulate(240, 0.2, 10, plain=True))) < 0.85
