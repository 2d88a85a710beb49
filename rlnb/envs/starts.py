"""Where an episode may begin. A task that says so can be given to a curriculum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Random = np.random.Generator


@dataclass(frozen=True)
class Starts:
    """A start is a vector [D] between `low` and `high`.

    `easy(count, random)` gives starts [count, D] from which a beginner finds the reward.
    `repair(starts, random)` gives legal starts near the ones given, which are within the bounds.
    """

    low: ArrayLike
    high: ArrayLike
    easy: Callable[[int, Random], np.ndarray]
    repair: Callable[[np.ndarray, Random], np.ndarray] | None = None

    def legal(self, starts: np.ndarray, random: Random) -> np.ndarray:
        starts = np.clip(starts, np.asarray(self.low), np.asarray(self.high))
        return self.repair(starts, random) if self.repair else starts


def plane_starts(
    reach: np.ndarray, gaps: np.ndarray, easy: Callable[[int, Random], np.ndarray]
) -> Starts:
    """Starts x, y, x, y, ... of points that lie within `reach` [points] of the origin, and at
    least `gaps` [points, points] from each other, both along either axis."""
    high, gaps = reach.repeat(2), np.tril(gaps, -1)

    def repair(starts: np.ndarray, random: Random) -> np.ndarray:
        points, nudge = starts.reshape(len(starts), -1, 2).copy(), 0.02
        while (clash := (abs(points[:, :, None] - points[:, None]).max(3) < gaps).any(2)).any():
            points[clash] += random.normal(0, nudge, (clash.sum(), 2))
            points, nudge = points.clip(-reach[:, None], reach[:, None]), min(1.3 * nudge, 1)
        return points.reshape(starts.shape)

    return Starts(-high, high, easy, repair)
