"""Soft actor-critic (Haarnoja et al., 2018): earn much, and stay as random as that allows.

Equations are those of "Soft Actor-Critic Algorithms and Applications".
"""

import copy
import math
from typing import Any, Literal

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.methods.offpolicy.loop import Batch, OffPolicyMethod, Tensors
from rlnb.methods.offpolicy.settings import OffPolicySettings
from rlnb.nn.layers import mlp, residual_mlp
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.distributions import TanhNormal
from rlnb.rl.noise import LastingNoise
from rlnb.rl.targets import soft_update
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class SAC(OffPolicyMethod):
    """Action values are [critics, B], and every loss is one number."""

    notebook = "sac"

    def update(self, batch: Batch) -> Tensors:
        """One gradient step of Algorithm 1."""
        s, metrics = self.settings, self._update_critic(batch)
        if self.updates_done % s.actor_every == 0:
            metrics |= self._update_actor(batch)
        if self.updates_done % s.target_every == 0:
            soft_update(self.target_critic, self.critic, s.target_rate)
        return metrics

    def update_critic(self, batch: Batch) -> Tensors:
        with torch.no_grad():
            target = batch["reward"] + batch["discount"] * self.soft_value(batch["next_obs"])
        q = self.critic(self.encoder(batch["obs"]), batch["action"])
        loss = self.critic_loss(q, target)
        self.critic_optimiser.step(loss)
        return {"loss/critic": loss.detach(), "value/q": q.detach().mean()}

    def update_actor(self, batch: Batch) -> Tensors:
        with torch.no_grad():  # only the critic teaches the encoder
            features = self.encoder(batch["obs"])
        action, log_prob = self.sample(features)
        loss = self.actor_loss(self.critic(features, action), log_prob)
        entropy, alpha = -log_prob.detach().mean(), self.alpha.detach()
        self.actor_optimiser.step(loss + self.temperature_loss(entropy))
        return {"loss/actor": loss.detach(), "policy/entropy": entropy, "policy/temperature": alpha}

    def soft_value(self, obs: Tensors) -> Tensor:
        """Equation 3, from one fresh action and the lower of the target critics."""
        features = self.encoder(obs)
        action, log_prob = self.sample(features)
        return self.target_critic(features, action).amin(0) - self.alpha * log_prob

    def critic_loss(self, q: Tensor, target: Tensor) -> Tensor:
        """Equation 5. `target` is [B]."""
        return 0.5 * (q - target).square().mean()

    def actor_loss(self, q: Tensor, log_prob: Tensor) -> Tensor:
        """Equation 9. Its gradient reaches the actor through the action."""
        return (self.alpha.detach() * log_prob - q.amin(0)).mean()

    def temperature_loss(self, entropy: Tensor) -> Tensor:
        """Equation 18: α falls while the entropy is above its target, and rises while below."""
        return self.alpha * (entropy - self.settings.target_entropy * self.spec.action_size)

    # Acting

    def distribution(self, features: Tensor) -> TanhNormal:
        return TanhNormal(self.actor(features), start_std=1)

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A] that carry a gradient, and their log-probabilities [B]."""
        policy = self.distribution(features)
        unsquashed = policy.sample()
        return policy.action(unsquashed), policy.log_prob(unsquashed)

    def choose(self, obs: Tensors) -> Tensor:
        return self.distribution(self.encoder(obs)).mode()

    def explore(self, obs: Tensors) -> Tensor:
        if self.env_steps < self.settings.seed_steps:
            return self.noise.uniform()
        return self._noisy_action(obs)

    def noisy_action(self, obs: Tensors) -> Tensor:
        """A sample of the policy, whose noise may last from the decision before."""
        mean, std = self.distribution(self.encoder(obs)).inner
        return torch.tanh(mean + std * self.noise.next())

    # Networks and settings

    @property
    def alpha(self) -> Tensor:
        return self.log_alpha.exp()

    def __init__(self, settings: "SAC.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        s, features, actions = settings, self.encoder.size, self.spec.action_size
        self.actor = network(s, features, s.actor_units, 2 * actions).to(self.device)
        with torch.no_grad():  # so that it starts out the same in every state
            for parameter in self.actor[-1].parameters():
                parameter.mul_(0.01)
        self.critic = Critics(s, features + actions).to(self.device)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.log_alpha = nn.Parameter(torch.full((), math.log(s.temperature), device=self.device))
        self.noise = LastingNoise(s.noise_correlation, s.envs, actions).to(self.device)

        judging = [*self.encoder.parameters(), *self.critic.parameters()]
        acting = self.actor.parameters(), [self.log_alpha]
        self.critic_optimiser = Optimiser(judging, lr=s.lr, clip=s.clip)
        self.actor_optimiser = Optimiser(*acting, lr=s.lr, clip=s.clip)
        self._update_critic = self.compiled(self.update_critic)
        self._update_actor = self.compiled(self.update_actor)
        self._noisy_action = self.compiled(self.noisy_action)

    def check_task(self) -> None:
        super().check_task()
        if self.spec.discrete:
            raise BadInput("SAC takes continuous actions, unlike these. Use the notebook dqn.")

    class Settings(OffPolicySettings):
        presets = "sac"

        env: Any = setting("dmc:cartpole-swingup", "The task: a name, or an environment class")
        obs: Literal["state", "pixels"] = setting("state", "See the task's numbers, or pictures")
        critics: int = setting(2, "2 takes the lower of twin critics", ge=1, le=2)
        residual: bool = setting(True, "Networks are a normalised residual block, or two layers")
        actor_units: int = setting(64, "Width of the actor", ge=1)
        actor_every: int = setting(2, "Updates of the critic for each of the actor", ge=1)
        temperature: float = setting(0.01, "α at the start: what a nat of entropy is worth", gt=0)
        target_entropy: float = setting(-0.5, "Nats to keep in each number of an action", lt=0.69)
        noise_correlation: float = setting(
            0, "Share of an action's noise that lasts into the next, in collecting", ge=0, lt=1
        )

        def for_probe(self) -> dict[str, Any]:
            return super().for_probe() | {"actor_every": 1}


class Critics(nn.Module):
    """Q(o, a): features [B, F] and actions [B, A] -> [critics, B]."""

    def __init__(self, s: SAC.Settings, inputs: int):
        super().__init__()
        self.count, self.layers = s.critics, network(s, inputs, s.units, 1, s.critics)

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([features, action], -1)
        return self.layers(x.expand(self.count, *x.shape)).squeeze(-1)


def network(
    s: SAC.Settings, inputs: int, units: int, outputs: int, copies: int | None = None
) -> nn.Sequential:
    if s.residual:
        return residual_mlp(inputs, units, 1, outputs, copies)
    return mlp(inputs, units, 2, outputs, "relu", copies)
