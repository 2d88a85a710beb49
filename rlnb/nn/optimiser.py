"""Adam and RMSprop with gradient clipping, each as one call."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """Adam. Each of `groups` is clipped by itself. So is each copy, if they are `stacked` networks.

    It calls torch's fused kernel itself: on small networks, `torch.optim` takes longer over its
    bookkeeping than over the step. A `step` can be compiled together with its loss.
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
        # A plain number would have to be compiled again whenever it changed.
        # The count is an integer, since the compiler drops changes to a lone float64.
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
        descend = self._descend if torch.compiler.is_compiling() else self._descend_fused
        with torch.no_grad():
            for group in self.groups:
                if reached := {p: gradients[p] for p in group if gradients[p] is not None}:
                    if self.combine:
                        self.combine(list(reached.values()))
                    descend(reached, rate)

    def _gradients(self, loss: Tensor, keep_graph: bool) -> dict[nn.Parameter, Any]:
        if torch.compiler.is_compiling():
            # The compiler refuses a second loss through weights whose graph has been freed.
            found = torch.autograd.grad(loss, self.parameters, retain_graph=True, allow_unused=True)
            return dict(zip(self.parameters, found, strict=True))
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward(inputs=self.parameters, retain_graph=keep_graph)
        return {parameter: parameter.grad for parameter in self.parameters}

    def _descend(self, gradients: dict[nn.Parameter, Tensor], rate: Tensor) -> None:
        """The step written out, which the compiler merges with the work around it."""
        (first, second), axes = self.betas, (1, 2) if self.stacked else None
        squares = [g.square().sum(axes, keepdim=self.stacked) for g in gradients.values()]
        excess = (reduce(torch.add, squares).sqrt() / self.clip).clamp(min=1)
        for parameter, gradient in gradients.items():
            mean, square, age = self.moments[parameter]
            gradient = gradient / excess + self.weight_decay * parameter
            age.add_(1)
            mean.lerp_(gradient, 1 - first)
            square.lerp_(gradient**2, 1 - second)
            spread = (square / (1 - second**age)).sqrt() + self.eps
            parameter.sub_(rate.float() / (1 - first**age) * mean / spread)

    def _descend_fused(self, gradients: dict[Any, Tensor], rate: Tensor) -> None:
        means, squares, ages = map(list, zip(*(self.moments[p] for p in gradients), strict=True))
        torch._foreach_add_(ages, [torch.ones_like(ages[0])] * len(ages))  # faster than a plain 1
        torch._fused_adam_(
            *(list(gradients), list(gradients.values()), means, squares, [], ages),
            lr=rate.item(),
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=self.weight_decay,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
            grad_scale=self._excess(list(gradients.values())),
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
