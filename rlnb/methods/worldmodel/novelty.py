"""A small made-up reward for the unfamiliar, so that an actor has somewhere to go before it has
seen any real one. It is Plan2Explore's idea, without an explorer of its own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.methods.worldmodel.model import Batch
from rlnb.nn.layers import mlp

MEMBERS, UNITS, LR = 4, 48, 1e-3
USUAL_RATE = 0.02


class Novelty(nn.Module):
    """An ensemble that predicts the next state, and disagrees where it has no data.

    `state_of` picks the `size` entries that it predicts.
    """

    usual: Tensor  # the running mean of that disagreement

    def __init__(self, method: Any, size: int, state_of: Callable[[Tensor], Tensor]):
        super().__init__()
        s, inputs = method.settings, method.model.size + method.spec.action_size
        self.weight, self.state_of = s.ensemble_bonus, state_of
        self.members = mlp(inputs, UNITS, 1, size, "relu", MEMBERS)
        self.register_buffer("usual", torch.ones(()))
        self.optimiser = method.optimiser(self.to(method.device), lr=LR, stacked=True)

    def guesses(self, z: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([z, action], -1)
        return self.members(x.expand(MEMBERS, *x.shape))

    def forward(self, z: Tensor, action: Tensor) -> Tensor:
        """The bonus [...]: 0 where they disagree as much as usual, and its weight at twice that."""
        guesses = self.guesses(z, action)
        spread = ((guesses - guesses.mean(0)).square().mean(0).mean(-1) + 1e-12).sqrt()
        self.usual.lerp_(spread.detach().mean(), USUAL_RATE)
        return self.weight * (spread / self.usual.clone() - 1)

    def fit(self, z: Tensor, batch: Batch) -> Tensor:
        """One step on (z_t, a_t) → s_{t+1}, over sequences [T, B, ...]."""
        error = self.guesses(z[:-1], batch["action"][1:]) - self.state_of(z[1:])
        loss = (error.square().sum(-1) * ~batch["first"][1:]).mean()
        self.optimiser.step(loss * MEMBERS)
        return loss
