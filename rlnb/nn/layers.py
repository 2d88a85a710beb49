"""Fully connected networks, alone or as a stack of independent copies."""

from itertools import pairwise

import torch
from torch import Tensor, nn

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}


class StackedLinear(nn.Module):
    """Independent linear layers in one product: [copies, ..., inputs] -> [copies, ..., outputs]."""

    def __init__(self, inputs: int, outputs: int, copies: int):
        super().__init__()
        bound = inputs**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(copies, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(copies, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(len(x), -1, x.shape[-1])
        return torch.baddbmm(self.bias, rows, self.weight).view(*x.shape[:-1], -1)


def mlp(
    inputs: int, units: int, layers: int, outputs: int, activation: str, copies: int | None = None
) -> nn.Sequential:
    """`layers` hidden layers and a linear output. With `copies`, inputs lead with that axis."""
    modules: list[nn.Module] = []
    for sides in pairwise([inputs, *[units] * layers, outputs]):
        modules += [StackedLinear(*sides, copies) if copies else nn.Linear(*sides)]
        modules += [ACTIVATIONS[activation]()]
    return nn.Sequential(*modules[:-1])
