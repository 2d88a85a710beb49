"""Adam and RMSprop with gradient clipping, each as one call."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """Adam. Each of `groups` is clipped by itself. So is each copy, if they are `stacked` networks.

    It calls torch's fused kernel itself: on small networks, `torch.optim` takes longer over its
    bookkeeping than over the step.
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
        self.lr, self.clip, self.warmup, self.stacked = lr, clip, warmup, stacked
        self.eps, self.weight_decay, self.steps = eps, weight_decay, 0
        self.combine: Callable[[list[Tensor]], None] | None = None  # with other devices' gradients

    def step(self, loss: Tensor, keep_graph: bool = False) -> None:
        """Descend on `loss`. It may pass through other modules, which get no gradient."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward(inputs=self.parameters, retain_graph=keep_graph)
        self.steps += 1
        for group in self.groups:
            if reached := [parameter for parameter in group if parameter.grad is not None]:
                self._descend(reached)

    @torch.no_grad()
    def _descend(self, parameters: list[Any]) -> None:
        gradients = [parameter.grad for parameter in parameters]
        if self.combine:
            self.combine(gradients)
        means, squares, ages = map(list, zip(*map(self.moments.get, parameters), strict=True))
        torch._foreach_add_(ages, [torch.ones_like(ages[0])] * len(ages))  # faster than a plain 1
        torch._fused_adam_(
            *(parameters, gradients, means, squares, [], ages),
            lr=self.lr * min(1, self.steps / max(1, self.warmup)),
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=self.weight_decay,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
            grad_scale=self._excess(gradients),
        )

    def _excess(self, gradients: list[Tensor]) -> Tensor | None:
        """What the gradients have to be divided by. Stacked ones are divided here."""
        if not self.stacked:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            return norm.div_(self.clip).clamp_(min=1)
        norms = torch.cat([gradient.flatten(1) for gradient in gradients], 1).norm(dim=1)
        excess = (norms / self.clip).clamp(min=1).view(-1, 1, 1)
        for gradient in gradients:
            gradient.div_(excess)
        return None

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "moments": list(self.moments.values())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Copies, since the kernel pairs entries by their place in memory."""
        self.steps = state["steps"]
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
