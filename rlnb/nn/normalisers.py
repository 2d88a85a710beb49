"""Running statistics that bring inputs to a common scale. They are saved with the weights."""

import torch
from torch import Tensor, nn


class Normaliser(nn.Module):
    """Subtracts each entry's mean and divides by its spread. It is the identity until updated.

    With `one_scale`, all entries share one spread: a pixel that never changes has none.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor
    std: Tensor

    def __init__(self, *shape: int, one_scale: bool = False):
        super().__init__()
        self.one_scale = one_scale
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.zeros(shape))
        self.register_buffer("std", torch.ones(() if one_scale else shape))

    def update(self, rows: Tensor) -> None:
        """Take in `rows` [N, *shape]."""
        self.count += len(rows)
        share, shift = len(rows) / self.count, rows.mean(0) - self.mean
        self.mean += share * shift
        self.variance.lerp_(rows.var(0, correction=0) + (1 - share) * shift**2, share)
        variance = self.variance.mean() if self.one_scale else self.variance
        self.std.copy_(variance.sqrt().clamp(min=1e-2))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).div_(self.std)

    def undo(self, x: Tensor) -> Tensor:
        return x * self.std + self.mean
