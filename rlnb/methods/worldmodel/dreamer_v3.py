"""DreamerV3 (Hafner et al., 2023): Dreamer, made to work on any task without tuning.

Equations have their numbers in the first version of the paper, arXiv 2301.04104v1.
"""

import copy
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.observations import VECTOR
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.categorical import CategoricalModel
from rlnb.methods.worldmodel.loop import Metrics
from rlnb.methods.worldmodel.model import Batch, network
from rlnb.methods.worldmodel.recurrent import RecurrentMethod
from rlnb.methods.worldmodel.settings import RecurrentSettings
from rlnb.nn.layers import start_small
from rlnb.rl.distributions import (
    ILLEGAL,
    ClippedNormal,
    OneHot,
    categorical_kl,
    each_factor,
    kl,
    unimix,
)
from rlnb.rl.returns import lambda_return
from rlnb.rl.scalars import PercentileRange
from rlnb.rl.targets import soft_update
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class DreamerV3(RecurrentMethod):
    notebook = "dreamer_v3"
    model: CategoricalModel

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        """Dream from states [T, B, Z] of the batch, and take a step on the actor and the critic."""
        s, model = self.settings, self.model
        start, alive = self.dream_starts(z, batch)
        dream, policy, sample = self.imagine(start)

        logits = self.critic(dream)
        reward, value = model.reward(dream[1:]), model.scalar.mean(logits)
        discount = s.discount * model.continuation(dream[1:])
        returns = lambda_return(reward, value[1:], discount, s.lam)  # equation 7
        weight = torch.cat([alive[None], discount[:-1].detach()]).cumprod(0)

        scale = self.return_range.update(returns) if s.scale_returns else 1
        advantage = (returns - value[:-1]) / scale
        actor_loss = (weight * self.actor_loss(policy, sample, advantage)).mean()
        critic_loss = (weight * self.critic_loss(dream[:-1], logits[:-1], returns)).mean()
        self.actor_optimiser.step(actor_loss, keep_graph=True)
        self.critic_optimiser.step(critic_loss)
        soft_update(self.slow_critic, self.critic, s.slow_rate)
        losses = {"loss/actor": actor_loss, "loss/critic": critic_loss}
        return losses | {"dream/reward": reward.mean(), "policy/entropy": policy.entropy().mean()}

    def imagine(self, start: Tensor) -> tuple[Tensor, ClippedNormal | OneHot, Tensor]:
        """States [H + 1, N, Z], the policy in all but the last, and its samples [H, N, A]."""
        states, outputs, samples = [start], [], []
        for _ in range(self.settings.horizon):
            outputs.append(self.actor_outputs(states[-1].detach()))
            policy = self.distribution(outputs[-1])
            samples.append(policy.sample())
            with torch.set_grad_enabled(not self.uses_reinforce):
                states.append(self.model.rssm.imagine(states[-1], policy.action(samples[-1])))
        return torch.stack(states), self.distribution(torch.stack(outputs)), torch.stack(samples)

    def model_losses(self, batch: Batch, seen: Batch, z: Tensor, posterior: Any) -> Metrics:
        """The weighted terms of equation 4. The model descends on their sum."""
        s, model = self.settings, self.model
        losses = self.observation_losses(seen, z)
        reward = batch["reward"] / model.reward_scale
        losses["reward"] = s.reward_weight * model.scalar.loss(model.reward_head(z), reward).mean()
        prior = model.rssm.prior(model.rssm.belief(z))
        losses["kl"] = s.kl_weight * self.kl_loss(posterior, prior)
        return losses | self.continuation_losses(batch, z)

    def observation_losses(self, seen: Batch, z: Tensor) -> Metrics:
        """Squared errors, but for `binary` numbers, whose loss is their log-likelihood."""
        if not self.settings.binary:
            return super().observation_losses(seen, z)
        logits, others = self.model.senses[VECTOR].decode(z), dict(seen)
        error = F.binary_cross_entropy_with_logits(logits, others.pop(VECTOR), reduction="none")
        return super().observation_losses(others, z) | {VECTOR: error.sum(-1).mean()}

    def kl_loss(self, posterior: Any, prior: Any) -> Tensor:
        """Equation 5: the prior learns the posterior, and the posterior gives way a little."""
        s, divergence = self.settings, categorical_kl if self.settings.classes else kl
        fixed_posterior, fixed_prior = (
            type(each)(*(part.detach() for part in each)) for each in (posterior, prior)
        )
        dynamics = divergence(fixed_posterior, prior).clamp(min=s.free_nats)
        representation = divergence(posterior, fixed_prior).clamp(min=s.free_nats)
        return (dynamics + s.kl_balance * representation).mean()

    def actor_loss(self, policy: Any, sample: Tensor, advantage: Tensor) -> Tensor:
        """Equation 11 at each step [H, N], from advantages that are already scaled."""
        objective = advantage
        if self.uses_reinforce:
            objective = policy.log_prob(sample.detach()) * advantage.detach()
        return -objective - self.settings.entropy * policy.entropy()

    def critic_loss(self, z: Tensor, logits: Tensor, returns: Tensor) -> Tensor:
        """Equation 10 at each step [H, N], and the same loss towards the slow critic's value."""
        scalar = self.model.scalar
        with torch.no_grad():
            slow_value = scalar.mean(self.slow_critic(z))
        return scalar.loss(logits, returns) + scalar.loss(logits, slow_value)

    # Acting

    def choose(self, z: Tensor) -> Tensor:
        return self.distribution(self.actor_outputs(z)).mode()

    def explore(self, z: Tensor) -> Tensor:
        policy = self.distribution(self.actor_outputs(z))
        if self.lasting_noise:
            return policy.action(policy.sample_with(self.lasting_noise.next()))
        return policy.action(policy.sample())

    def actor_outputs(self, z: Tensor) -> Tensor:
        """The logits of the legal actions, or each number's raw mean and spread."""
        if not self.spec.discrete:
            return self.actor(z)
        logits = each_factor(unimix, self.actor(z), self.spec.classes).log()
        legal = self.model.legal(z)
        return logits if legal is None else torch.where(legal, logits, ILLEGAL)

    def distribution(self, outputs: Tensor) -> ClippedNormal | OneHot:
        return OneHot(outputs, self.spec.classes) if self.spec.discrete else ClippedNormal(outputs)

    # Networks and settings

    def __init__(self, settings: "DreamerV3.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        s, size = settings, self.model.size
        outputs = self.spec.action_size * (1 if self.spec.discrete else 2)
        self.actor = start_small(network(s, size, 2, outputs), 0.01).to(self.device)
        self.critic = start_small(network(s, size, 2, self.model.scalar.outputs)).to(self.device)
        self.slow_critic = copy.deepcopy(self.critic)
        self.return_range = PercentileRange().to(self.device)
        self.actor_optimiser = self.optimiser(self.actor, lr=s.actor_lr)
        self.critic_optimiser = self.optimiser(self.critic, lr=s.critic_lr)

    def make_model(self) -> CategoricalModel:
        return CategoricalModel(self.spec, self.settings)

    def check_task(self) -> None:
        super().check_task()
        if self.settings.binary and not self.spec.vector_size:
            raise BadInput("binary is for numbers, and this task has only images. Set it to false.")

    class Settings(RecurrentSettings):
        presets = "dreamer_v3"

        state_size: int = setting(16, "Variables of the stochastic state s", ge=1)
        classes: int = setting(8, "Values that each can take; 0 makes them Gaussian", ge=0)
        symlog: bool = setting(True, "Symlog observations, and two-hot rewards and values")
        bins: int = setting(255, "Of a two-hot number", ge=2)
        scale_returns: bool = setting(True, "Divide advantages by the range of the returns")
        normalise: bool = setting(True, "Standardise observations. Rewards are never scaled")
        binary: bool = setting(False, "The observation's numbers are all 0 or 1: predict chances")
        reward_multiplier: float = setting(1, "Learn from rewards so many times as large", gt=0)
        horizon: int = setting(8, "Decisions in one dream", ge=1)
        starts: int = setting(64, "Most states of a batch that dreams start from", ge=1)
        discount: float = setting(0.98, "γ, per decision", ge=0, le=1)
        lam: float = setting(0.95, "λ: 0 trusts the critic at once, 1 at the horizon", ge=0, le=1)
        entropy: float = setting(0.01, "Weight η of the actor's entropy bonus", ge=0)
        slow_rate: float = setting(0.1, "How fast the slow critic follows", gt=0, le=1)
        actor_lr: float = setting(1e-3, "Learning rate of the actor", gt=0)
        critic_lr: float = setting(2e-3, "Learning rate of the critic", gt=0)
        actor_gradient: Literal["auto", "dynamics", "reinforce"] = setting(
            "auto", "Through the model, or by REINFORCE; auto takes that for discrete actions"
        )

        def check(self) -> None:
            super().check()
            if self.classes == 1:
                raise BadInput("With classes = 1, a state says nothing. Use 2 or more, or 0.")
            if self.binary and self.normalise:
                raise BadInput("binary observations are not standardised. Set normalise to false.")

        @property
        def stochastic_size(self) -> int:
            return self.state_size * max(self.classes, 1)

        def imagined_states(self) -> int:
            return min(self.starts, self.batch * self.sequence) * self.horizon
