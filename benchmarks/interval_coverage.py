"""How often do the comparison's 95% intervals hold the truth, on scores whose truth is known?"""

import numpy as np

from rlnb.analysis import statistics
from rlnb.analysis.tables import as_markdown

TRIALS = 2_000
random = np.random.default_rng(0)
KINDS = {
    "bell-shaped": lambda shape: random.normal(800, 50, shape),
    "one run in five fails": lambda shape: random.normal(
        np.where(random.random(shape) < 0.2, 200, 800), 50
    ),
}


def held(intervals, truth: float) -> str:
    return f"{np.mean([low <= truth <= high for _, low, high in intervals]):.0%}"


def coverage(draw, runs: int, statistic, tasks: int = 1) -> str:
    truth = statistic(list(draw((tasks, 1_000_000))))
    trials = (statistics.interval(statistic, list(draw((tasks, runs))), i) for i in range(TRIALS))
    return held(trials, truth)


def chance_coverage(draw, runs: int, gap: float) -> str:
    truth = np.mean(draw(1_000_000) + gap > draw(1_000_000))
    trials = (statistics.chance_interval([draw(runs) + gap], [draw(runs)]) for _ in range(TRIALS))
    return held(trials, truth)


each = (statistics.mean, statistics.median, statistics.interquartile_mean)
rows = [["Scores", "Seeds", "Mean", "Median", "IQM", "The three over 5 tasks"]]
rows[0] += ["Chance of beating an equal", "Of beating a worse one"]
for kind, draw in KINDS.items():
    for runs in (3, 5, 10, 20):
        found = [coverage(draw, runs, statistic) for statistic in each]
        pooled = "; ".join(coverage(draw, runs, statistic, tasks=5) for statistic in each)
        chances = [chance_coverage(draw, runs, gap) for gap in (0, 75)]
        rows.append([kind, runs, *found, pooled, *chances])
print(as_markdown(rows))
