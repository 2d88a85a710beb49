"""K-FAC (Martens and Grosse, 2015): a natural gradient from two small matrices for each layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.nn.devices import eigh

Layer = nn.Linear | nn.Conv2d
Trace = dict[Layer, tuple[Tensor, Tensor]]  # what went into each layer, and what came out
DECAY = 0.99  # of the factors' running averages
MOMENTUM = 0.9


def _inputs(layer: Layer, x: Tensor) -> Tensor:
    """[samples · positions, inputs + 1]: a convolution is a linear layer on each patch."""
    if isinstance(layer, nn.Conv2d):
        padding: Any = layer.padding
        x = F.unfold(x, layer.kernel_size, layer.dilation, padding, layer.stride).mT
    return F.pad(x.flatten(0, -2), (0, 1), value=1)


def _joined(weight: Any, bias: Any) -> Tensor:
    """[outputs, inputs + 1]"""
    return torch.cat([weight.flatten(1), bias[:, None]], 1)


class KFAC:
    """Each layer's Fisher matrix is taken to be A ⊗ G: its inputs' second moments, times those of
    the gradients at its outputs. A parameter of any other kind follows its plain gradient.
    """

    def __init__(self, network: nn.Module, damping: float, kl: float, refresh: int, lr: float):
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        layers = (layer for layer in network.modules() if isinstance(layer, Layer))
        self.layers = [layer for layer in layers if layer.weight.requires_grad]
        self.damping, self.kl, self.refresh = damping, kl, refresh
        self.lr, self.updates = torch.tensor(lr, dtype=torch.float64), 0
        self.factors: list[list[Tensor]] = []  # A and G for each layer
        self.eigen: list[list[Tensor]] = []  # A's values and vectors, then G's
        self.velocity = [torch.zeros_like(p) for p in self.parameters]

    @contextmanager
    def tracing(self) -> Iterator[Trace]:
        trace: Trace = {}

        def note(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            trace[layer] = inputs[0].detach(), output
            return output.clone()  # an activation may overwrite what it is given

        hooks = [layer.register_forward_hook(note) for layer in self.layers]
        try:
            yield trace
        finally:
            for hook in hooks:
                hook.remove()

    def measure(self, trace: Trace, log_likelihood: Tensor) -> None:
        """Update the factors. `log_likelihood` [samples] is of targets that the model drew."""
        outputs = [trace[layer][1] for layer in self.layers]
        slopes = torch.autograd.grad(log_likelihood.sum(), outputs, retain_graph=True)
        found = []
        for layer, slope in zip(self.layers, slopes, strict=True):
            x = _inputs(layer, trace[layer][0]).to(layer.weight.dtype)
            g = slope.movedim(1, -1) if isinstance(layer, nn.Conv2d) else slope
            g = g.reshape(len(x), -1).to(x.dtype)
            found.append([x.T @ x / len(x), g.T @ g / len(log_likelihood)])
        self.updates += 1
        share = max(1 - DECAY, 1 / self.updates)  # a plain mean, until there are enough batches
        for kept, new in zip(self.factors, found, strict=False):
            for factor, measured in zip(kept, new, strict=True):
                factor.lerp_(measured, share)
        self.factors = self.factors or found
        if self.updates < self.refresh or self.updates % self.refresh == 0:  # at first, all shifts
            self.eigen = [[*_eigen(a), *_eigen(g)] for a, g in self.factors]

    @torch.no_grad()
    def natural(self) -> dict[Tensor, Tensor]:
        """Each parameter's part of (A ⊗ G + damping · I)⁻¹ times the gradient in `.grad`."""
        found: dict[Any, Any] = {p: p.grad for p in self.parameters}
        for layer, (a, qa, g, qg) in zip(self.layers, self.eigen, strict=True):
            turned = qg.T @ _joined(found[layer.weight], found[layer.bias]) @ qa
            direction = qg @ (turned / (g[:, None] * a + self.damping)) @ qa.T
            found[layer.weight] = direction[:, :-1].reshape(layer.weight.shape)
            found[layer.bias] = direction[:, -1]
        return found

    def step(self, loss: Tensor) -> Tensor:
        """Descend on `loss`. Returns the share of the step that the trust region allowed."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        lr = self.lr.item()
        directions = list(self.natural().values())
        pairs = zip(directions, gradients, strict=True)
        length = torch.stack([(direction * gradient).sum() for direction, gradient in pairs]).sum()
        allowed = (self.kl / (lr**2 * length).clamp(min=self.kl)).sqrt()
        with torch.no_grad():
            for p, velocity, direction in zip(
                self.parameters, self.velocity, directions, strict=True
            ):
                p.sub_(velocity.lerp_(allowed * direction, 1 - MOMENTUM), alpha=lr)
        return allowed

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("updates", "factors", "eigen", "velocity")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.updates, device = state["updates"], self.parameters[0].device
        self.factors, self.eigen = (
            [[x.to(device, copy=True) for x in row] for row in state[name]]
            for name in ("factors", "eigen")
        )
        for own, stored in zip(self.velocity, state["velocity"], strict=True):
            own.copy_(stored)


def _eigen(matrix: Tensor) -> tuple[Tensor, Tensor]:
    # Dead units give many equal eigenvalues, on which the solver can fail to converge.
    apart = 1e-6 * torch.linspace(0, 1, len(matrix), device=matrix.device)
    values, vectors = eigh(matrix + apart.to(matrix.dtype).diag())
    return values * (values > 2e-6), vectors.contiguous()
