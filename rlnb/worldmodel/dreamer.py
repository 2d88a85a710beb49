"""Dreamer (Hafner et al., 2020): an actor and a critic that practise inside the world model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.nn.distributions import OneHot, TanhNormal
from rlnb.nn.layers import mlp
from rlnb.nn.returns import lambda_return
from rlnb.runs.settings import setting
from rlnb.worldmodel.method import Metrics, WorldModelMethod
from rlnb.worldmodel.model import Batch
from rlnb.worldmodel.settings import WorldModelSettings

SLOW_CRITIC_RATE = 0.1
LOG_BARRIER = 0.3
Reward = Callable[[Tensor, Tensor], Tensor]  # states [H + 1, ...], actions [H, ...] -> [H, ...]


class DreamingSettings(WorldModelSettings):
    """Of every method that trains actors in dreams."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        # With a weaker bonus, tanh can saturate in a corner before the first catch, and stay there.
        "laptop dmc:ball_in_cup-* *": {"actor_lr": 3e-4, "entropy": 0.1},
        "laptop dmc:walker-* *": {"actor_lr": 3e-4, "starts": 128},
        "laptop CartPole-v1": {"horizon": 15, "discount": 0.98},
        "smoke": {"horizon": 4, "starts": 16},
        "paper *": {
            "horizon": 15,
            "starts": 2_500,
            "discount": 0.99,
            "actor_layers": 4,
            "critic_layers": 3,
            "actor_lr": 8e-5,
            "critic_lr": 8e-5,
            "start_std": 5,
            "entropy": 0,
            "actor_gradient": "dynamics",
        },
    }

    horizon: int = setting(12, "Decisions in one dream", ge=1)
    starts: int = setting(64, "Most states of a batch that dreams start from", ge=1)
    discount: float = setting(0.97, "γ, per decision", ge=0, le=1)
    lam: float = setting(0.95, "λ: 0 trusts the critic at once, 1 only at the horizon", ge=0, le=1)
    critics: int = setting(1, "2 takes the lower of twin critics, with slow targets", ge=1, le=2)
    actor_layers: int = setting(2, "Hidden layers of the actor", ge=1, le=32)
    critic_layers: int = setting(2, "Hidden layers of the critic", ge=1, le=32)
    actor_lr: float = setting(5e-4, "Learning rate of the actor", gt=0)
    critic_lr: float = setting(1e-3, "Learning rate of the critic", gt=0)
    start_std: float = setting(1, "The untrained actor's spread, before tanh", gt=0, le=20)
    entropy: float = setting(0.01, "Weight of the actor's entropy bonus", ge=0)
    actor_gradient: Literal["auto", "dynamics", "reinforce"] = setting(
        "auto", "Through the model, or by REINFORCE; auto takes that for discrete actions"
    )


class DreamerSettings(DreamingSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        # Fewer, bolder updates, tuned for the time to swing up.
        "laptop dmc:cartpole-swingup state *": {
            "seed_steps": 2_000,
            "updates": 10,
            "batch": 24,
            "sequence": 12,
            "starts": 96,
            "kl_weight": 0.1,
            "discount": 0.95,
            "start_std": 2,
            "entropy": 0.03,
            "model_lr": 8e-3,
            "actor_lr": 2e-3,
            "critic_lr": 5e-3,
            "clip": 1,
        },
    }


@dataclass
class Dream:
    """H imagined steps from N starts. Row t of the other fields belongs to the action in z[t]."""

    z: Tensor  # [H + 1, N, Z]
    policy: TanhNormal | OneHot  # over [H, N, A]
    draw: Tensor  # [H, N, A], what `policy.log_prob` scores
    decided: Tensor  # [H, N], false where an earlier action is still held
    value: Tensor  # [critics, H, N]
    returns: Tensor  # [H, N], the λ-returns
    weight: Tensor  # [H, N], the discounted chance of getting this far


class ActorCritic(nn.Module):
    """With `copies`, a stack of independent pairs, whose states are [..., copies, N, Z]."""

    def __init__(self, method: "Dreamer", copies: int | None = None, extra_inputs: int = 0):
        super().__init__()
        s, size, spec = method.settings, method.model.size, method.spec
        self.discrete, self.start_std, self.copies = spec.discrete, s.start_std, copies
        outputs = spec.action_size * (1 if spec.discrete else 2)
        self.actor = mlp(
            size + extra_inputs, s.units, s.actor_layers, outputs, s.activation, copies
        )
        self.critics = nn.ModuleList(
            mlp(size, s.units, s.critic_layers, 1, s.activation, copies) for _ in range(s.critics)
        )
        self.slow_critics = copy.deepcopy(self.critics) if s.critics > 1 else None
        self.to(method.device)
        self.actor_optimiser = method.optimiser(self.actor, lr=s.actor_lr, stacked=bool(copies))
        self.critic_optimiser = method.optimiser(self.critics, lr=s.critic_lr, stacked=bool(copies))

    def outputs(self, z: Tensor) -> Tensor:
        return self.actor(z)

    def distribution(self, outputs: Tensor) -> TanhNormal | OneHot:
        return OneHot(outputs) if self.discrete else TanhNormal(outputs, self.start_std)

    def decides(self, t: int, z: Tensor) -> Tensor | None:
        """Which states draw a new action at step `t` of a dream; None is all of them."""
        return None

    def act(self, z: Tensor, sample: bool = False) -> Tensor:
        policy = self.distribution(self.outputs(z))
        return policy.action(policy.draw()) if sample else policy.greedy()

    def values(self, critics: nn.ModuleList, z: Tensor) -> Tensor:
        """Each critic's values [critics, T, ...] of the states [T, ..., Z]."""
        if self.copies:
            return torch.stack([net(z.transpose(0, 1)).transpose(0, 1) for net in critics])[..., 0]
        return torch.stack([net(z) for net in critics])[..., 0]


class Dreamer(WorldModelMethod):
    Settings: ClassVar[type[DreamingSettings]] = DreamerSettings
    notebook = "dreamer"

    def __init__(self, settings: DreamingSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        chosen = settings.actor_gradient
        self._reinforce = self.spec.discrete if chosen == "auto" else chosen == "reinforce"
        self.agent = self.make_agent()

    def make_agent(self) -> ActorCritic:
        return ActorCritic(self)

    def choose(self, z: Tensor) -> Tensor:
        return self.agent.act(z)

    def explore(self, z: Tensor) -> Tensor:
        return self.agent.act(z, sample=True)

    def improve(self, z: Tensor, batch: Batch) -> Metrics:
        return self.practise(self.agent, *self.dream_starts(z, batch), self.task_reward)

    def dream_starts(self, z: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """States [N, Z] from the batch, and whether an episode goes on from each [N]."""
        count = -(-self.settings.starts // len(self.settings.devices))  # this device's share
        chosen = torch.randperm(z.shape[0] * z.shape[1], device=z.device)[:count]
        return z.flatten(0, 1)[chosen], ~batch["terminal"].flatten()[chosen]

    def task_reward(self, z: Tensor, action: Tensor) -> Tensor:
        return self.model.reward(z[1:])

    def imagine(self, agent: ActorCritic, start: Tensor) -> tuple[Tensor, ...]:
        """States [H + 1, ...], then for each step the actor's outputs, draw, action and say."""
        states = [start]
        steps: list[tuple[Tensor, ...]] = []
        everyone = torch.ones_like(start[..., :1], dtype=torch.bool)
        for t in range(self.settings.horizon):
            outputs = agent.outputs(states[-1].detach())
            policy = agent.distribution(outputs)
            draw = policy.draw()
            action, decides = policy.action(draw), agent.decides(t, start)
            if decides is not None and steps:
                action = torch.where(decides, action, steps[-1][2])
            steps.append((outputs, draw, action, everyone if decides is None else decides))
            with torch.set_grad_enabled(torch.is_grad_enabled() and not self._reinforce):
                states.append(self.model.rssm.imagine(states[-1], action))
        return torch.stack(states), *(torch.stack(column) for column in zip(*steps, strict=True))

    def practise(self, agent: ActorCritic, start: Tensor, alive: Tensor, reward: Reward) -> Metrics:
        """Dream once from `start`, and take one step on the actor and one on the critic."""
        s = self.settings
        z, outputs, draw, action, decided = self.imagine(agent, start)
        rewards = reward(z, action)
        discount = s.discount * self.model.continuation(z[1:])
        value = agent.values(agent.critics, z)
        returns = target = lambda_return(rewards, value[:, 1:].amin(0), discount, s.lam)
        weight = torch.cat([alive[None], discount[:-1].detach()]).cumprod(0)
        if agent.slow_critics is not None:
            with torch.no_grad():
                slow_value = agent.values(agent.slow_critics, z[1:]).amin(0)
                target = lambda_return(rewards, slow_value, discount, s.lam)
        policy = agent.distribution(outputs)
        dream = Dream(z, policy, draw.detach(), decided[..., 0], value[:, :-1], returns, weight)

        actor_loss, critic_loss = self.actor_loss(dream), self.critic_loss(dream, target.detach())
        # Losses are means, and each copy in a stack should learn as it would alone.
        agent.actor_optimiser.step(actor_loss * (agent.copies or 1), keep_graph=True)
        agent.critic_optimiser.step(critic_loss * (agent.copies or 1))
        if agent.slow_critics is not None:
            pairs = zip(agent.slow_critics.parameters(), agent.critics.parameters(), strict=True)
            for slow, fast in pairs:
                slow.data.lerp_(fast.data, SLOW_CRITIC_RATE)
        return {
            "loss/actor": actor_loss,
            "loss/critic": critic_loss,
            "dream/reward": rewards.mean(),
        }

    def actor_loss(self, dream: Dream) -> Tensor:
        gain = dream.returns
        if self._reinforce:
            advantage = (dream.returns - dream.value.amin(0)).detach()
            # A critic that lags would otherwise praise whatever was drawn.
            advantage = advantage - advantage.mean(-1, keepdim=True)
            gain = dream.decided * dream.policy.log_prob(dream.draw) * advantage
        if self.settings.entropy:
            bonus = dream.policy.entropy()
            if isinstance(dream.policy, OneHot):
                # Entropy has no slope where a chance is near zero, so an action that an early,
                # wrong model ruled out would never come back. Its logarithm keeps pulling.
                bonus = bonus + LOG_BARRIER * dream.policy.logits.mean(-1)
            gain = gain + self.settings.entropy * dream.decided * bonus
        return -(dream.weight * gain).mean()

    def critic_loss(self, dream: Dream, target: Tensor) -> Tensor:
        return (dream.weight * (dream.value - target) ** 2 / 2).sum(0).mean()

    def imagined_states(self) -> int:
        s = self.settings
        return min(s.starts, s.batch * s.sequence) * s.horizon
