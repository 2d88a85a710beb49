"""Variational automatic curriculum learning (Chen et al., 2021): starts are particles, and each
one that is solved has children further from all that are."""

from typing import Any

import numpy as np

from rlnb.methods.onpolicy.curriculum.teachers import Teacher, apart

NEIGHBOURS = 5
WIDTH = 1 / 9  # h, of the kernel exp(-‖x - y‖² / h)
CHILDREN = 0.3  # for each start of a round


class VACL(Teacher):
    def __init__(self, easy: np.ndarray, settings: Any, random: np.random.Generator):
        super().__init__(easy, settings, random)
        self.active, self.solved = easy[: min(settings.round_starts, settings.capacity)], easy[:0]

    def propose(self, count: int) -> np.ndarray:
        old = round(self.settings.remembered * count) if len(self.solved) else 0
        return np.concatenate(
            [self.sample(self.active, count - old), self.sample(self.solved, old)]
        )

    def learn(self, starts: np.ndarray, success: np.ndarray) -> None:
        s = self.settings
        won = self._among(starts[success >= s.too_easy])
        lost = self._among(starts[success <= s.too_hard]) & (len(self.active) >= s.capacity)
        parents = self.active[won]
        self.solved = self.thin(np.concatenate([self.solved, parents]))
        if not len(parents):  # the frontier is too hard, or has not been reached: try others
            parents = self.solved if len(self.solved) else self.easy
        children = self.sample(parents, max(1, round(CHILDREN * len(starts))))
        children = self.spread(children) if len(self.solved) else children
        self.active = self.thin(np.concatenate([self.active[~won & ~lost], children]))

    def _among(self, starts: np.ndarray) -> np.ndarray:
        known = {start.tobytes() for start in starts}
        return np.array([start.tobytes() in known for start in self.active], bool)

    def spread(self, parents: np.ndarray) -> np.ndarray:
        """A step down the density of solved starts, and some noise."""
        s, kernel = self.settings, np.exp(-np.square(apart(parents, self.solved)) / WIDTH)
        away = parents * kernel.sum(1, keepdims=True) - kernel @ self.solved
        away /= np.linalg.norm(away, axis=1, keepdims=True).clip(1e-9)
        noise = self.random.uniform(-s.start_noise, s.start_noise, parents.shape)
        return (parents + s.stride * away + noise).clip(-1, 1)

    def thin(self, starts: np.ndarray) -> np.ndarray:
        """If there are too many, those with the closest neighbours go."""
        if len(starts) <= self.settings.capacity:
            return starts
        nearest = np.partition(apart(starts, starts), NEIGHBOURS, 1)[:, : NEIGHBOURS + 1]
        return starts[np.argsort(nearest.sum(1), kind="stable")[-self.settings.capacity :]]
