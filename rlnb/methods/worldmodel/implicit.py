"""TD-MPC2's model. It has no decoder and no memory: a state is the code of one observation."""

from typing import Any

import torch
from torch import Tensor, nn

from rlnb.envs.observations import VECTOR
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.model import Batch, LatentModel
from rlnb.nn.layers import mlp, start_small
from rlnb.nn.normalisers import Normaliser
from rlnb.rl.scalars import TwoHot

REACH = 10  # of the bins, in symlog: about 22,000


class SimNorm(nn.Module):
    """A softmax within each `group` of entries. However long a dream, its states stay bounded."""

    def __init__(self, group: int):
        super().__init__()
        self.group = group

    def forward(self, x: Tensor) -> Tensor:
        # Not along the last axis, where torch is slow if that is short.
        return x.unflatten(-1, (self.group, -1)).softmax(-2).flatten(-2)


class ImplicitModel(LatentModel):
    """States are [..., latent] and actions [..., A]. `scalar` reads rewards and values."""

    def __init__(self, spec: Spec, s: Any):
        super().__init__()

        def network(inputs: int, layers: int, outputs: int, copies: int | None = None) -> Any:
            return mlp(inputs, s.units, layers, outputs, s.activation, copies, layer_norm=True)

        def to_state(inputs: int, layers: int) -> nn.Module:
            layer = network(inputs, layers, s.latent)
            return nn.Sequential(layer, nn.LayerNorm(s.latent), SimNorm(s.group))

        self.size, both = s.latent, s.latent + spec.action_size
        self.plan_length = s.plan_horizon if s.keeps_plan else 0
        self.normaliser = Normaliser(spec.vector_size, any_units=True)
        self.encoder, self.dynamics = to_state(spec.vector_size, 1), to_state(both, 2)
        self.reward_head = start_small(network(both, 2, s.bins))
        self.critics = start_small(network(both, 2, s.bins, s.critics))
        self.continuation_head = network(s.latent, 2, 1) if s.continuation_weight else None
        self.scalar = TwoHot(s.bins, REACH)

    def update_scales(self, rows: Batch) -> None:
        self.normaliser.update(rows[VECTOR])

    def prepare(self, obs: Batch) -> Batch:
        return {VECTOR: self.normaliser(obs[VECTOR])}

    def encode(self, obs: Batch) -> Tensor:
        return self.encoder(self.prepare(obs)[VECTOR])

    def observe(self, seen: Batch, *_: Any, **__: Any) -> tuple[Tensor, None]:
        return self.encoder(seen[VECTOR]), None

    def next(self, z: Tensor, action: Tensor) -> Tensor:
        return self.dynamics(torch.cat([z, action], -1))

    def reward_logits(self, z: Tensor, action: Tensor) -> Tensor:
        return self.reward_head(torch.cat([z, action], -1))

    def continuation(self, z: Tensor) -> Tensor:
        """1 where the episode more likely goes on after `z` than not, and else 0."""
        if self.continuation_head is None:
            return z.new_ones(z.shape[:-1])
        return (self.continuation_head(z).squeeze(-1) > 0).float()
