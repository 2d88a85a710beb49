"""Adam and RMSprop with gradient clipping, each as one call."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """Each of `groups` is clipped by itself. So is each copy, if they are `stacked` networks."""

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
        self.adam = torch.optim.Adam(
            self.parameters, lr, eps=eps, weight_decay=weight_decay, fused=True
        )
        self.lr, self.clip, self.warmup, self.stacked = lr, clip, warmup, stacked
        self.steps = 0

    def step(self, loss: Tensor, keep_graph: bool = False) -> None:
        """Descend on `loss`. It may pass through other modules, which get no gradient."""
        self.adam.zero_grad()
        loss.backward(inputs=self.parameters, retain_graph=keep_graph)
        for group in self.groups:
            self._clip(group)
        self.steps += 1
        self.adam.param_groups[0]["lr"] = self.lr * min(1, self.steps / max(1, self.warmup))
        self.adam.step()

    def _clip(self, group: list[nn.Parameter]) -> None:
        if not self.stacked:
            nn.utils.clip_grad_norm_(group, self.clip, foreach=True)
            return
        gradients = [parameter.grad for parameter in group if parameter.grad is not None]
        norms = torch.cat([gradient.flatten(1) for gradient in gradients], 1).norm(dim=1)
        factor = (self.clip / (norms + 1e-6)).clamp(max=1).view(-1, 1, 1)
        for gradient in gradients:
            gradient.mul_(factor)

    def state_dict(self) -> dict[str, Any]:
        # Moments alone: torch's own options change between its versions.
        return {"steps": self.steps, "moments": self.adam.state_dict()["state"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state["moments"]})
        # The fused step pairs entries by their place in memory, which a checkpoint does not keep.
        for parameter, moments in self.adam.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                moments[name] = torch.empty_like(parameter).copy_(moments[name])


class RMSprop:
    """Divides each gradient by the root of a running mean of its square.

    That mean starts at zero, which is corrected for as in Adam. Otherwise the first steps would be
    ten times too long, and kill ReLU units for good.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], clip: float):
        self.parameters, self.clip = list(parameters), clip
        self.inner = torch.optim.RMSprop(self.parameters, alpha=0.99, eps=1e-5, foreach=True)
        self.steps = 0

    def step(self, loss: Tensor, lr: float) -> None:
        self.inner.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        self.steps += 1
        self.inner.param_groups[0]["lr"] = lr * (1 - 0.99**self.steps) ** 0.5
        self.inner.step()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "moments": self.inner.state_dict()["state"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state["moments"]})
