"""Advantage actor-critic (Mnih et al., 2016), in its synchronous form: one gradient step on each
short rollout. ACKTR changes the step, A2T the policy, and Rarity of Events the reward."""

from contextlib import closing
from typing import Any, ClassVar

import torch
from torch import Tensor

from rlnb.envs.base import BatchedEnv
from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Spec
from rlnb.method import Plan
from rlnb.nn.kfac import KFAC
from rlnb.nn.optimiser import RMSprop
from rlnb.onpolicy.a2c_settings import A2CSettings
from rlnb.onpolicy.a2t import A2T, Mixture, check_source
from rlnb.onpolicy.acktr import acktr_update
from rlnb.onpolicy.method import Metrics, OnPolicyMethod
from rlnb.onpolicy.networks import ActorCritic, Batch
from rlnb.onpolicy.rarity import Rarity
from rlnb.onpolicy.roles import Role
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder


class A2C(OnPolicyMethod):
    Settings: ClassVar[type[A2CSettings]] = A2CSettings
    notebook = "doom_a2c"

    def __init__(self, settings: A2CSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        s, self._network = settings, self._networks[0]
        self.optimiser: KFAC | RMSprop = (
            KFAC(self._network, s.damping, s.trust, s.refresh)
            if s.algo == "acktr"
            else RMSprop(self._network.parameters(), s.lr, s.clip)
        )
        self.source_shapes: list[dict[str, Any]] = []

    def make_network(self, role: Role) -> ActorCritic:
        s = self.settings
        return A2T(role, s, len(s.sources) or 2) if s.net == "a2t" else ActorCritic(role, s)

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        s = self.settings
        rare = s.reward == "rarity"
        return Rarity(env, s.rarity_window, s.rarity_floor) if rare else super().wrap(env)

    def iterate(self) -> dict[str, float]:
        if self.members():
            raise BadInput("Its members come first. Use rlnb.train, and then run.restore().")
        metrics = self.collect_and_learn(self.settings.updates)
        return metrics | (self.env.metrics() if isinstance(self.env, Rarity) else {})

    def prepare(self, network: ActorCritic, rollout: Batch) -> Metrics:
        if self.settings.reward == "game":
            rollout["reward"] = rollout["reward"] * self.settings.reward_scale
        metrics = super().prepare(network, rollout)
        # In the critic's standard units, one learning rate suits rewards of any size.
        rollout["advantage"] = rollout["advantage"] / network.critic.head.returns.std
        return metrics

    def learn(self, network: ActorCritic, rollout: Batch, lr: float) -> Metrics:
        if isinstance(self.optimiser, KFAC):
            return acktr_update(network, self.optimiser, rollout, self.loss, lr)
        policy, value, _ = network(rollout, rollout["memory"][0])
        loss, metrics = self.loss(policy, value, rollout)
        self.optimiser.lr.fill_(lr)
        self.optimiser.step(loss)
        return metrics

    def loss(self, policy: Any, value: Tensor, rollout: Batch) -> tuple[Tensor, Metrics]:
        """What the network descends on, and the numbers to log. Tensors are [T, envs]."""
        s, action, advantage = self.settings, rollout["action"], rollout["advantage"]
        metrics = {
            "loss/policy": self.policy_loss(policy.log_prob(action), advantage).mean(),
            "loss/value": self.value_loss(value, rollout["target"]).mean(),
            "policy/entropy": policy.entropy().mean(),
        }
        actors = metrics["loss/policy"] - s.entropy * metrics["policy/entropy"]
        if isinstance(policy, Mixture):
            own = self.policy_loss(policy.base_log_prob(action), advantage)
            actors = actors + s.base_weight * own.mean() - s.doubt * policy.doubt.mean()
            names = [*(f"source {i + 1}" for i in range(len(self.source_shapes))), "base"]
            shares = zip(names, policy.weights.mean((0, 1)), strict=True)
            metrics |= {f"attention/{name}": share for name, share in shares}
        actors = actors.detach() if self.actor_frozen else actors
        return s.value_weight * metrics["loss/value"] + actors, metrics

    def policy_loss(self, log_prob: Tensor, advantage: Tensor) -> Tensor:
        """The loss of each row [T, envs]."""
        return -advantage * log_prob

    def value_loss(self, value: Tensor, target: Tensor) -> Tensor:
        """The loss of each row [T, envs], in the critic's standard units."""
        return torch.square(value - target)

    # A2T's sources: given, or trained as members. Either way the checkpoint holds a copy.

    def members(self) -> dict[str, Plan]:
        s = self.settings
        if s.net != "a2t" or s.sources or self.source_shapes:
            return {}
        steps = max(1, round(s.source_share * self.planned_steps))
        shared = {name: value for name, value in s if name in A2CSettings.model_fields}
        useful = A2CSettings.exactly(
            shared | {"net": "cnn", "env": s.source_env or s.env, "steps": steps}
        )
        # A run takes one step at least, and this one learns nothing from it.
        useless = useful.replace(steps=1, envs=1, lr=1e-30, seed=s.seed ^ 1, eval_episodes=10)
        return {"source-1": (A2C, useful), "source-2": (A2C, useless)}

    def adopt(self, members: dict[str, RunFolder]) -> dict[str, float]:
        assert isinstance(self._network, A2T)
        self.source_shapes = self._network.borrow(list(members.values()))
        self.env_steps += sum(folder.summary()["env_steps"] for folder in members.values())
        self.actor_from += self.env_steps
        return {}

    def start(self) -> None:
        s = self.settings
        if isinstance(self._network, A2T) and not self.started:
            if s.sources:
                self.source_shapes = self._network.borrow(list(map(RunFolder, s.sources)))
            elif s.source_env and not self.source_shapes:
                with closing(make_batch(s.replace(env=s.source_env, workers=0), 1, 0)) as env:
                    check_source(s.source_env, env.spec, self.spec)
        super().start()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if isinstance(self._network, A2T):
            with torch.random.fork_rng([]):
                self._network.make_sources(state["values"]["source_shapes"])
        super().load_state_dict(state)
