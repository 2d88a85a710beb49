"""Aggregate scores after Agarwal et al. (2021), with intervals that hold for a few seeds too.

`scores` has one array of runs for each task, and tasks may differ in their number of runs. Each
statistic takes arrays [..., runs] and keeps the leading axes, so that resamples go through at once.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

Scores = Sequence[np.ndarray]
RESAMPLES = 2_000
UPPER = 0.975  # the upper end of a 95% interval, as a quantile


def mean(scores: Scores) -> np.ndarray:
    return np.mean([task.mean(-1) for task in scores], 0)


def median(scores: Scores) -> np.ndarray:
    """The median over tasks of their means. With one task that would repeat `mean`, so it is
    then the median over runs."""
    if len(scores) == 1:
        return np.median(scores[0], -1)
    return np.median([task.mean(-1) for task in scores], 0)


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of all runs, without the lowest and the highest quarter."""
    ranked = np.sort(np.concatenate(scores, -1))
    cut = ranked.shape[-1] // 4
    return ranked[..., cut : ranked.shape[-1] - cut].mean(-1)


def chance_of_beating(scores: Scores, others: Scores) -> np.ndarray:
    """That a run of one variant beats a run of another on the same task; a tie counts half."""
    pairs = zip(scores, others, strict=True)
    signs = (np.sign(x[..., :, None] - y[..., None, :]).mean((-2, -1)) for x, y in pairs)
    return (1 + np.mean(list(signs), 0)) / 2


def profile(scores: Scores, bars: np.ndarray) -> np.ndarray:
    """The performance profile [..., bars]: the mean share of a task's runs above each bar."""
    return np.mean([(task[..., None] > bars).mean(-2) for task in scores], 0)


def profile_band(scores: Scores, bars: np.ndarray) -> np.ndarray:
    """Its 95% bootstrap interval [2, bars], at each bar alone."""
    random = np.random.default_rng(0)
    again = profile([resample(task, random) for task in scores], bars)
    return np.quantile(again, [1 - UPPER, UPPER], 0)


def resample(runs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw one task's runs again, with replacement: [RESAMPLES, runs]."""
    return runs[random.integers(len(runs), size=(RESAMPLES, len(runs)))]


def interval(
    statistic: Callable[[Scores], np.ndarray], scores: Scores, seed: int = 0
) -> tuple[float, float, float]:
    """The estimate, and the ends of its 95% interval: Student's t times a bootstrap's spread.

    For the mean of one task, this is the textbook t interval. The bootstrap's own percentiles
    would take the spread of three runs for the true one, and be half as wide as they should.
    Runs that show no spread say nothing of it, and then the ends are NaN.
    """
    estimate, counts = float(statistic(scores)), np.array([len(task) for task in scores])
    if counts.min() < 2 or not any(np.ptp(task) for task in scores):
        return estimate, np.nan, np.nan
    random = np.random.default_rng(seed)
    again = statistic([resample(task, random) for task in scores])
    error = again.std() * np.sqrt(counts.min() / (counts.min() - 1))  # Bessel's correction
    # Welch's degrees of freedom: few, if one task has most of the spread.
    variances = np.array([task.var(ddof=1) for task in scores]) / counts
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / (counts - 1)).sum()
    half = float(stdtrit(freedom, UPPER) * error)
    return estimate, estimate - half, estimate + half


def chance_interval(scores: Scores, others: Scores) -> tuple[float, float, float]:
    """`chance_of_beating`, and the ends of its 95% score interval (Newcombe, 2006).

    It holds every true chance under which the observed one would be no surprise. A bootstrap would
    claim certainty whenever all runs of one variant beat all of the other.
    """
    estimate, truth = float(chance_of_beating(scores, others)), np.linspace(0, 1, 2001)
    shape = (1 - truth) / (2 - truth) + truth / (1 + truth)
    variance = np.zeros_like(truth)
    for m, n in zip(map(len, scores), map(len, others), strict=True):
        variance += truth * (1 - truth) * (1 + ((m + n) / 2 - 1) * shape) / (m * n)
    error = np.sqrt(variance) / len(scores)
    plausible = truth[abs(truth - estimate) <= ndtri(UPPER) * error]
    return estimate, float(plausible.min()), float(plausible.max())


def shared_points(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Every point of these curves' rising `axes` that lies in the span of them all."""
    start, end = max(x[0] for x in axes), min(x[-1] for x in axes)
    points = np.unique(np.concatenate(axes))
    return points[(points >= start) & (points <= end)]


def band(curves: np.ndarray) -> np.ndarray:
    """The 95% t interval [2, points] of the mean of `curves` [runs, points]."""
    runs = len(curves)
    half = stdtrit(runs - 1, UPPER) * curves.std(0, ddof=1) / np.sqrt(runs)
    return np.array([curves.mean(0) - half, curves.mean(0) + half])
