"""Aggregate scores with bootstrap intervals, after Agarwal et al. (2021).

`scores` has one array of runs for each task, and tasks may differ in their number of runs. Each
statistic takes arrays [..., runs] and keeps the leading axes, so that resamples go through at once.
"""

from collections.abc import Callable, Sequence

import numpy as np

Scores = Sequence[np.ndarray]
RESAMPLES = 2_000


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


def resample(scores: Scores, random: np.random.Generator, count: int = RESAMPLES) -> Scores:
    """Draw each task's runs again, with replacement: [count, runs] for each."""
    return [task[random.integers(len(task), size=(count, len(task)))] for task in scores]


def interval(
    statistic: Callable[..., np.ndarray], *variants: Scores, seed: int = 0
) -> tuple[float, float, float]:
    """The estimate, and the ends of its 95% stratified percentile-bootstrap interval."""
    random = np.random.default_rng(seed)
    again = statistic(*(resample(scores, random) for scores in variants))
    low, high = np.percentile(again, [2.5, 97.5])
    return float(statistic(*variants)), float(low), float(high)


def band(curves: np.ndarray) -> np.ndarray:
    """The 95% interval [2, points] of the mean of `curves` [runs, points]."""
    runs = len(curves)
    shares = np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), RESAMPLES) / runs
    return np.percentile(shares @ curves, [2.5, 97.5], axis=0)
