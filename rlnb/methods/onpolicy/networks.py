"""The actor and the critic: each an encoder, called its `body`, and a linear `head`."""

import math

import torch
from torch import Tensor, nn

from rlnb.envs.observations import LEGAL
from rlnb.methods.onpolicy.encoders import Encoder, TeamEncoder
from rlnb.methods.onpolicy.roles import Role
from rlnb.methods.onpolicy.settings import OnPolicySettings
from rlnb.nn.normalisers import ValueHead
from rlnb.rl.distributions import Gaussian, MultiCategorical
from rlnb.rl.minibatches import Batch


class Actor(nn.Module):
    def __init__(self, role: Role, s: OnPolicySettings):
        super().__init__()
        self.body, self.classes = Encoder(role.inputs, s), role.classes
        self.head = nn.Linear(s.units, sum(role.classes) or role.width)
        if not role.classes:
            self.log_std = nn.Parameter(torch.full((role.width,), math.log(s.start_std)))

    def update_scales(self, batch: Batch) -> None:
        self.body.update_scales(batch)

    def distribution(self, features: Tensor, batch: Batch) -> MultiCategorical | Gaussian:
        if self.classes:
            return MultiCategorical(self.head(features), self.classes, batch.get(LEGAL))
        return Gaussian(self.head(features).tanh(), self.log_std.exp())


class Critic(nn.Module):
    def __init__(self, role: Role, s: OnPolicySettings):
        super().__init__()
        self.inputs = inputs = role.critic_inputs or role.inputs
        self.body = (
            None if s.shared_body else (TeamEncoder if inputs.streams > 1 else Encoder)(inputs, s)
        )
        self.head = ValueHead(s.units, inputs.streams)


class ActorCritic(nn.Module):
    """The networks of one role. A stream's memory is the actor's, then the critic's."""

    def __init__(self, role: Role, s: OnPolicySettings, actor: Actor | None = None):
        super().__init__()
        self.role, self.actor, self.critic = role, actor or Actor(role, s), Critic(role, s)
        bodies = self.actor.body, self.critic.body
        self.memory_sizes = [sum(body.memory_sizes) if body else 0 for body in bodies]
        # On a few rows, a small critic is much faster on a whole rollout than step by step.
        rows = s.envs * len(role.agents) // self.critic.inputs.streams
        small = self.critic.body and not self.critic.body.grids and rows <= 256
        self.values_later = bool(small) and not any(self.memory_sizes)
        start = nn.init.orthogonal_ if s.orthogonal else nn.init.xavier_uniform_
        # Small last weights make every action about as likely at first.
        gains: dict[nn.Module, float] = {self.actor.head: 0.01, self.critic.head: 1}
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                start(layer.weight, gains.get(layer, 2**0.5))
                nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, batch: Batch, memory: Tensor
    ) -> tuple[MultiCategorical | Gaussian, Tensor, Tensor]:
        """The policy and the standardised values [T, N], and the memory after the last row."""
        own, critics = memory.split(self.memory_sizes, -1)
        features, own = self.actor.body(batch, own)
        policy = self.actor.distribution(features, batch)
        if self.critic.body:
            features, critics = self.critic.body(batch, critics)
        return policy, self.critic.head(features), torch.cat([own, critics], -1)
