"""Deep Q-learning (Mnih et al., 2015): learn what each action is worth, and take the best."""

import copy
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.envs.observations import LEGAL
from rlnb.envs.spaces import Spec
from rlnb.methods.offpolicy.loop import Batch, OffPolicyMethod, Tensors
from rlnb.methods.offpolicy.settings import OffPolicySettings
from rlnb.nn.encoder import SMALLEST_IMAGE
from rlnb.nn.layers import mlp
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.targets import soft_update
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class DQN(OffPolicyMethod):
    """Values are [B, A]. An action is [B, factors]: an index for each choice that it is made of."""

    notebook = "dqn"

    def update(self, batch: Batch) -> Tensors:
        """One gradient step of Algorithm 1. Now and then, the target network follows."""
        s, metrics = self.settings, self._update_q(batch)
        if self.updates_done % s.target_every == 0:
            soft_update(self.target_encoder, self.encoder, s.target_rate)
            soft_update(self.target_q, self.q, s.target_rate)
        return metrics

    def update_q(self, batch: Batch) -> Tensors:
        with torch.no_grad():
            target = batch["reward"] + batch["discount"] * self.next_value(batch["next_obs"])
        q = self.q.of(self.values(batch["obs"]), batch["action"])
        loss = self.td_loss(q, target)
        self.optimiser.step(loss)
        return {"loss/td": loss.detach(), "value/q": q.detach().mean()}

    def next_value(self, obs: Tensors) -> Tensor:
        """[B]: the target network's value of the best action.

        With `double`, the learning network says which that is (van Hasselt et al., equation 4).
        """
        values = self.target_q(self.target_encoder(obs))
        ranking = self.values(obs) if self.settings.double else values
        return self.q.of(values, self.greedy(ranking, obs))

    def td_loss(self, q: Tensor, target: Tensor) -> Tensor:
        """Both are [B]. Errors beyond 1 count linearly, which the paper calls clipping them."""
        return F.huber_loss(q, target)

    # Acting

    def values(self, obs: Tensors) -> Tensor:
        return self.q(self.encoder(obs))

    def greedy(self, values: Tensor, obs: Tensors) -> Tensor:
        """The legal action with the highest of `values`."""
        if LEGAL in obs:
            values = torch.where(obs[LEGAL], values, -torch.inf)
        return torch.stack([part.argmax(-1) for part in values.split(self.spec.classes, -1)], -1)

    def choose(self, obs: Tensors) -> Tensor:
        return self.greedy(self.values(obs), obs)

    def explore(self, obs: Tensors) -> Tensor:
        self._epsilon.fill_(self.epsilon())
        return self._epsilon_greedy(obs)

    def epsilon_greedy(self, obs: Tensors) -> Tensor:
        """With chance ε, the values are replaced by luck."""
        values = self.values(obs)
        explores = torch.rand_like(values[:, :1]) < self._epsilon
        return self.greedy(torch.where(explores, torch.rand_like(values), values), obs)

    def epsilon(self) -> float:
        s = self.settings
        falling = np.interp(self.progress, [0, s.explore_share], [1, s.epsilon])
        return 1 if self.env_steps < s.seed_steps else float(falling)

    # Networks and settings

    def __init__(self, settings: "DQN.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        self.q = QHead(settings, self.encoder.size, self.spec.classes).to(self.device)
        self.target_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        self.target_q = copy.deepcopy(self.q).requires_grad_(False)
        parameters = [*self.encoder.parameters(), *self.q.parameters()]
        self.optimiser = Optimiser(parameters, lr=settings.lr, clip=settings.clip, eps=1e-5)
        self._epsilon = torch.ones((), device=self.device)  # a tensor, so that it may be compiled
        self._update_q = self.compiled(self.update_q)
        self._epsilon_greedy = self.compiled(self.epsilon_greedy)

    def check_task(self) -> None:
        super().check_task()
        if not self.spec.discrete:
            raise BadInput("DQN takes discrete actions, unlike these. Use the notebook sac.")

    class Settings(OffPolicySettings):
        presets = "dqn"

        double: bool = setting(True, "One network picks the next action, and the other values it")
        duelling: bool = setting(True, "Q is a state's value plus each action's advantage")
        epsilon: float = setting(0.05, "ε at the end: the chance of a random action", ge=0, le=1)
        explore_share: float = setting(
            0.1, "Share of the steps in which ε falls from 1", gt=0, le=1
        )
        layers: int = setting(2, "Fully connected hidden layers", ge=1, le=32)
        layer_norm: bool = setting(True, "Normalise each of those layers, before its activation")
        image_side: int = setting(64, "Images are resized to this side", ge=SMALLEST_IMAGE, le=1024)

        @property
        def frame_side(self) -> int:
            return self.image_side

        def has_schedule(self) -> bool:
            return True


class QHead(nn.Module):
    """Features [B, F] -> values [B, A]. Of several choices, each has its own part of those."""

    offsets: Tensor

    def __init__(self, s: DQN.Settings, features: int, classes: list[int]):
        super().__init__()
        self.classes, self.duelling = classes, s.duelling
        outputs = sum(classes) + s.duelling
        self.layers = mlp(features, s.units, s.layers, outputs, "relu", layer_norm=s.layer_norm)
        self.register_buffer("offsets", torch.tensor([0, *accumulate(classes[:-1])]))

    def forward(self, features: Tensor) -> Tensor:
        """Duelling is equation 9 of Wang et al. (2016)."""
        if not self.duelling:
            return self.layers(features)
        value, *advantages = self.layers(features).split([1, *self.classes], -1)
        return value + torch.cat([each - each.mean(-1, keepdim=True) for each in advantages], -1)

    def of(self, values: Tensor, action: Tensor) -> Tensor:
        """Q(o, a) [B]. For several choices, it is the mean of their values."""
        return values.gather(-1, action + self.offsets).mean(-1)
