from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlnb.views import statistics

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


def test_intervals_equal_rliables_up_to_resampling_noise():
    np.random.seed(0)
    x, y = np.random.lognormal(size=(2, 8, 3)) + np.array([0, 5, 10])

    def everything(scores):
        return np.array([theirs(scores) for _, theirs in PAIRS])

    _, ends = library.get_interval_estimates({"x": x}, everything, reps=4000)
    for (ours, _), (low, high) in zip(PAIRS, ends["x"].T, strict=True):
        assert statistics.interval(ours, list(x.T))[1:] == pytest.approx(
            (low, high), abs=(high - low) / 12
        )
    _, ends = library.get_interval_estimates(
        {"x": (x, y)}, metrics.probability_of_improvement, reps=600
    )
    ours = statistics.interval(statistics.chance_of_beating, list(x.T), list(y.T))
    assert ours[1:] == pytest.approx(ends["x"].ravel(), abs=0.03)


def test_a_band_is_the_interval_of_the_mean_at_each_point():
    curves = np.random.default_rng(0).normal(size=(100, 3)) * [1, 2, 3]
    half = 1.96 * curves.std(0) / 10
    want = np.array([curves.mean(0) - half, curves.mean(0) + half])
    assert statistics.band(curves) == pytest.approx(want, abs=0.04)
