from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rlnb.analysis import statistics

# rliable needs an `arch` that calls this private pandas decorator as it was before pandas 3.
with mock.patch("pandas.util._decorators.deprecate_kwarg", lambda *_, **__: lambda f: f):
    from rliable import library, metrics

PAIRS = [
    (statistics.mean, metrics.aggregate_mean),
    (statistics.median, metrics.aggregate_median),
    (statistics.interquartile_mean, metrics.aggregate_iqm),
]


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(2, 5))
def test_estimates_equal_rliables(seed, runs, tasks):
    x, y = np.random.default_rng(seed).normal(size=(2, runs, tasks)).round(1)  # with ties
    for ours, theirs in PAIRS:
        assert ours(list(x.T)) == pytest.approx(theirs(x))
    chance = statistics.chance_of_beating(list(x.T), list(y.T))
    assert chance == pytest.approx(metrics.probability_of_improvement(x, y))


def test_with_many_runs_intervals_equal_rliables():
    np.random.seed(0)
    x, y = np.random.normal(size=(2, 60, 3)) + np.array([0, 0.3, 0.6])

    def everything(scores):
        return np.array([theirs(scores) for _, theirs in PAIRS])

    _, ends = library.get_interval_estimates({"x": x}, everything, reps=2000)
    for (ours, _), (low, high) in zip(PAIRS, ends["x"].T, strict=True):
        assert statistics.interval(ours, list(x.T))[1:] == pytest.approx(
            (low, high), abs=(high - low) / 7
        )
    _, ends = library.get_interval_estimates(
        {"x": (x, y)}, metrics.probability_of_improvement, reps=400
    )
    ours = statistics.chance_interval(list(x.T), list(y.T))
    assert ours[1:] == pytest.approx(ends["x"].ravel(), abs=0.015)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_the_interval_and_the_band_of_a_mean_are_students(seed, runs):
    curves = np.random.default_rng(seed).normal(size=(runs, 3))
    low, high = stats.ttest_1samp(curves, 0).confidence_interval()
    assert statistics.band(curves) == pytest.approx(np.array([low, high]))
    ends = statistics.interval(statistics.mean, [curves[:, 0]])[1:]
    assert ends == pytest.approx((low[0], high[0]), abs=(high[0] - low[0]) / 30)


@pytest.mark.parametrize("runs", [3, 5, 10])
@pytest.mark.parametrize("statistic", [ours for ours, _ in PAIRS])
def test_intervals_hold_the_truth_of_bell_shaped_scores(statistic, runs):
    trials = np.random.default_rng(0).normal(size=(400, 1, runs))
    ends = [statistics.interval(statistic, list(scores))[1:] for scores in trials]
    assert 0.9 <= np.mean([low <= 0 <= high for low, high in ends]) < 1


def test_a_few_runs_never_give_certainty():
    assert np.isnan(statistics.interval(statistics.mean, [np.full(3, 500.0)])[1:]).all()
    chance, low, high = statistics.chance_interval([np.arange(5) + 10], [np.arange(5)])
    assert chance == high == 1 and 0.5 < low < 0.7


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 99))
def test_the_profile_is_rliables(runs, tasks, seed):
    scores, bars = np.random.default_rng(seed).integers(5, size=(runs, tasks)) / 4, np.arange(6) / 4
    expected = library.score_distributions(scores, bars)
    np.testing.assert_allclose(statistics.profile(list(scores.T), bars), expected)


def test_the_profiles_band_is_rliables():
    scores, bars = np.random.default_rng(0).random((10, 5)), np.linspace(0, 1, 6)
    np.random.seed(0)
    _, bands = library.create_performance_profile({"x": scores}, bars, reps=2000)
    np.testing.assert_allclose(
        statistics.profile_band(list(scores.T), bars), bands["x"], atol=0.021
    )
