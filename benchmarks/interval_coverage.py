"""How often do the comparison's 95% intervals hold the truth, on scores whose truth is known?"""

import numpy as np

from rlnb.views import statistics
from rlnb.views.tables import as_markdown

TRIALS = 1_000
random = np.random.default_rng(0)
KINDS = {
    "bell-shaped": lambda shape: random.normal(800, 50, shape),
    "one run in five fails": lambda shape: random.normal(
        np.where(random.random(shape) < 0.2, 200, 800), 50
    ),
}


def coverage(draw, runs: int, statistic, variants: int = 1) -> str:
    truth = 0.5 if variants == 2 else statistic([draw(2_000_000)])
    trials = (
        statistics.interval(statistic, *map(list, draw((variants, 1, runs))), seed=i)
        for i in range(TRIALS)
    )
    return f"{np.mean([low <= truth <= high for _, low, high in trials]):.0%}"


rows = [["Scores", "Seeds", "Mean", "Median", "IQM", "Chance of beating an equal"]]
for kind, draw in KINDS.items():
    for runs in (3, 5, 10, 20):
        each = (statistics.mean, statistics.median, statistics.interquartile_mean)
        found = [coverage(draw, runs, statistic) for statistic in each]
        rows.append([kind, runs, *found, coverage(draw, runs, statistics.chance_of_beating, 2)])
print(as_markdown(rows))
