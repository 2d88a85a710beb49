"""Adam and RMSprop with gradient clipping, each as one call."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.nn.speed import adam_step, total_norm


class Optimiser:
    """Adam. Each of `groups` is clipped by itself. So is each copy, if they are `stacked` networks.

    On small networks, `torch.optim.Adam` takes longer over its bookkeeping than over the step, so
    this keeps the moments itself. A `step` can be compiled together with its loss.
    """

    betas = 0.9, 0.999

    def __init__(
        self,
        *groups: Iterable[nn.Parameter],
        lr: float,
        clip: float,
        warmup: int = 0,
        eps: float = 1e-7,
        stacked: bool = False,
        weight_decay: float = 0,
    ):
        self.groups = [list(group) for group in groups]
        self.parameters = [parameter for group in self.groups for parameter in group]
        # For each parameter: the running means of its gradient and its square, and their age.
        self.moments = {
            p: (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in self.parameters
        }
        # A plain number would have to be recorded again whenever it changed.
        self.lr, self.steps = torch.tensor(lr, dtype=torch.float64), torch.tensor(0)
        self.clip, self.warmup, self.stacked = clip, warmup, stacked
        self.eps, self.weight_decay = eps, weight_decay
        self.combine: Callable[[list[Tensor]], None] | None = None  # with other devices' gradients

    def step(self, loss: Tensor, keep_graph: bool = False) -> None:
        """Descend on `loss`. It may pass through other modules, which get no gradient."""
        gradients = self._gradients(loss, keep_graph)
        self.steps.add_(1)
        rate = self.lr
        if self.warmup:
            rate = rate * (self.steps.double() / self.warmup).clamp(max=1)
        with torch.no_grad():
            for group in self.groups:
                if reached := [p for p in group if gradients[p] is not None]:
                    self._descend(reached, [gradients[p] for p in reached], rate)

    def _gradients(self, loss: Tensor, keep_graph: bool) -> dict[nn.Parameter, Any]:
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward(inputs=self.parameters, retain_graph=keep_graph)
        return {parameter: parameter.grad for parameter in self.parameters}

    def _descend(self, parameters: list[Any], gradients: list[Tensor], rate: Tensor) -> None:
        if self.combine:
            self.combine(gradients)
        excess = self._excess(gradients)
        moments = [self.moments[parameter] for parameter in parameters]
        adam_step(
            parameters, gradients, excess, moments, rate, self.betas, self.eps, self.weight_decay
        )

    def _excess(self, gradients: list[Tensor]) -> Tensor:
        """What the gradients have to be divided by: one number, or one for each stacked copy."""
        if self.stacked:
            rows = torch.cat([gradient.flatten(1) for gradient in gradients], 1)
            norm = rows.norm(dim=1).view(-1, 1, 1)
        else:
            norm = total_norm(gradients)
        return norm.div_(self.clip).clamp_(min=1)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": int(self.steps), "moments": list(self.moments.values())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Copies, since the kernel pairs entries by their place in memory."""
        self.steps.fill_(state["steps"])
        for own, stored in zip(self.moments.values(), state["moments"], strict=True):
            for moment, value in zip(own, stored, strict=True):
                moment.copy_(value)


class RMSprop(Optimiser):
    """Divides each gradient by the root of a running mean of its square: Adam with no momentum.

    That mean starts at zero, which Adam corrects for. Otherwise the first steps would be ten times
    too long, and kill ReLU units for good.
    """

    betas = 0, 0.99

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, clip: float):
        super().__init__(parameters, lr=lr, clip=clip, eps=1e-5)
