"""Exploration noise that lasts. Fresh noise at every step mostly cancels itself."""

import math

import torch
from torch import Tensor, nn


class LastingNoise(nn.Module):
    """Standard normal draws, each with the given `correlation` to the one before."""

    last: Tensor

    def __init__(self, correlation: float, *shape: int):
        super().__init__()
        self.correlation = correlation
        self.register_buffer("last", torch.zeros(shape))

    def next(self) -> Tensor:
        fresh = math.sqrt(1 - self.correlation**2) * torch.randn_like(self.last)
        return self.last.mul_(self.correlation).add_(fresh).clone()

    def uniform(self) -> Tensor:
        """The next draw, spread evenly over (−1, 1)."""
        return torch.erf(self.next() / math.sqrt(2))
