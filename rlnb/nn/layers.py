"""Fully connected networks, alone or as a stack of independent copies."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.nn.devices import Layers

# MKL, which computes torch's tanh, keeps its fast code for Intel's processors.
_SLOW_TANH = "Intel" not in torch.cpu.get_capabilities().get("cpu_name", "")


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(y := (2 * x).sigmoid_().mul_(2).sub_(1))
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *context.saved_tensors)


class Tanh(nn.Module):
    """Where torch's own is slow, 2σ(2x) − 1 is several times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        if _SLOW_TANH and x.numel() > 8192 and x.is_cpu and x.dtype == torch.float32:
            return _Tanh.apply(x)
        # A layer's output is not needed again. With more axes it is a view, and slow to overwrite.
        return x.tanh_() if x.dim() == 2 else x.tanh()


ACTIVATIONS: dict[str, Any] = {"relu": nn.ReLU, "silu": nn.SiLU, "tanh": Tanh}
ACTIVATIONS["elu"] = partial(nn.ELU, inplace=True)  # its slope then comes from its result, cheaply
ACTIVATIONS["mish"] = nn.Mish
ACTIVATIONS["leaky_relu"] = partial(nn.LeakyReLU, 0.2)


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


class Rows(Layers):
    """Takes any leading axes, and flattens them once rather than in every layer."""

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 2:
            return super().forward(x)
        y = super().forward(x.reshape(-1, x.shape[-1]))
        return y.view(*x.shape[:-1], y.shape[-1])


def mlp(
    inputs: int,
    units: int,
    layers: int,
    outputs: int,
    activation: str,
    copies: int | None = None,
    layer_norm: bool = False,
) -> nn.Sequential:
    """`layers` hidden layers and a linear output. With `copies`, inputs lead with that axis."""
    linear = partial(StackedLinear, copies=copies) if copies else nn.Linear
    sizes, modules = [inputs, *[units] * layers], list[nn.Module]()
    for sides in pairwise(sizes):
        modules.append(linear(*sides))
        if layer_norm:  # copies would share its gain and bias, so they get none
            modules.append(nn.LayerNorm(units, elementwise_affine=not copies))
        modules.append(ACTIVATIONS[activation]())
    return (Layers if copies else Rows)(*modules, linear(sizes[-1], outputs))


def start_small(network: Any, factor: float = 0) -> Any:
    """Shrink the last layer of an `mlp`, so that its first outputs say nothing."""
    with torch.no_grad():
        for parameter in network[-1].parameters():
            parameter.mul_(factor)
    return network


class ResidualBlock(nn.Module):
    """x + MLP(LayerNorm(x)), as in SimBa (Lee et al., 2025). Its MLP is twice as wide inside."""

    def __init__(self, units: int, linear: Any):
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(units, elementwise_affine=False),  # the next layer can scale and shift
            linear(units, 2 * units),
            nn.ReLU(),
            linear(2 * units, units),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


def residual_mlp(
    inputs: int, units: int, blocks: int, outputs: int, copies: int | None = None
) -> nn.Sequential:
    """Its last features are normalised, so no input, however new, gives a wild output."""
    linear = partial(StackedLinear, copies=copies) if copies else nn.Linear
    return (Layers if copies else Rows)(
        linear(inputs, units),
        *(ResidualBlock(units, linear) for _ in range(blocks)),
        nn.LayerNorm(units, elementwise_affine=False),
        linear(units, outputs),
    )
