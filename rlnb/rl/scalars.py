"""Learning numbers whose size is not known beforehand: rewards, values and returns."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def symlog(x: Tensor) -> Tensor:
    """About x near zero, and ± ln |x| far from it."""
    return x.sign() * x.abs().log1p()


def symexp(x: Tensor) -> Tensor:
    return x.sign() * x.abs().expm1()


class TwoHot(nn.Module):
    """A number as a softmax over `bins`, which lie evenly from −`reach` to `reach` in symlog.

    The gradient of its cross-entropy is never larger than 1, however large the number.
    """

    bins: Tensor

    def __init__(self, bins: int, reach: float):
        super().__init__()
        self.outputs, self.reach = bins, reach
        self.register_buffer("bins", torch.linspace(-reach, reach, bins), persistent=False)

    def mean(self, logits: Tensor) -> Tensor:
        """[..., bins] -> [...]"""
        return symexp(logits.softmax(-1) @ self.bins)

    def target(self, value: Tensor) -> Tensor:
        """[...] -> [..., bins]: the two nearest bins share a weight of 1, the nearer the more."""
        share = (symlog(value.detach()) / self.reach).clamp(-1, 1)
        place = (share[..., None] + 1) / 2 * (self.outputs - 1)  # counted in bins
        return (1 - (place - torch.arange(self.outputs, device=place.device)).abs()).clamp(min=0)

    def loss(self, logits: Tensor, value: Tensor) -> Tensor:
        return -(self.target(value) * logits.log_softmax(-1)).sum(-1)


class Regression(nn.Module):
    """The plain way, with the same methods: one output, and half its squared error."""

    outputs = 1

    def mean(self, output: Tensor) -> Tensor:
        return output.squeeze(-1)

    def loss(self, output: Tensor, value: Tensor) -> Tensor:
        return F.mse_loss(self.mean(output), value.detach(), reduction="none") / 2


class PercentileRange(nn.Module):
    """A moving average of the range that holds the middle nine tenths of some values."""

    range: Tensor

    def __init__(self, rate: float = 0.01):
        super().__init__()
        self.rate = rate
        self.register_buffer("range", torch.zeros(()))

    def update(self, values: Tensor) -> Tensor:
        """Gives the range, but at least 1: dividing by less would blow noise up."""
        ordered = values.detach().flatten().sort().values
        tail = round(0.05 * (len(ordered) - 1))
        self.range.lerp_(ordered[-1 - tail] - ordered[tail], self.rate)
        return self.range.clamp(min=1)
