"""Where exact policy gradient ends up in the one-round stag hunt.

`payoffs` are for stag together, stag alone, hare alone and hare together. A policy is one number:
its chance of hunting the stag.
"""

from collections.abc import Sequence

import numpy as np


def slope(partner: np.ndarray, payoffs: Sequence[float]) -> np.ndarray:
    """The gradient of an agent's expected reward with respect to its own chance."""
    together, alone, hare_alone, hare_together = payoffs
    return partner * (together - hare_alone) + (1 - partner) * (alone - hare_together)


def reaches_stag(starts: np.ndarray, payoffs: Sequence[float], rate: float = 0.01) -> np.ndarray:
    """Whether each pair of policies [N, 2] ends by hunting the stag, in small equal steps."""
    chances, moving = np.array(starts, float), np.arange(len(starts))
    size = rate / (slope(np.ones(()), payoffs) - slope(np.zeros(()), payoffs))
    for _ in range(round(40 / rate)):  # a gap of 1e-15 from the divide grows to 1 within these
        before = chances[moving]
        chances[moving] = after = (before + size * slope(before[:, ::-1], payoffs)).clip(0, 1)
        moving = moving[(after != before).any(1)]
    return (chances == 1).all(1)


def chance_of_stag(payoffs: Sequence[float]) -> float:
    """The area of the stag's basin, 2ε² / (1 + ε)², for ε ≤ 1."""
    together, alone, hare_alone, hare_together = payoffs
    epsilon = (together - hare_alone) / (hare_together - alone)
    return 2 * epsilon**2 / (1 + epsilon) ** 2
