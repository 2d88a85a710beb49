"""The loop that all on-policy methods share: collect, estimate advantages, learn."""

import inspect
import math
from abc import abstractmethod
from collections import defaultdict
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from rlnb.envs.base import BatchedEnv, Episode
from rlnb.envs.spaces import Spec, Team
from rlnb.envs.wrappers import Reweighted
from rlnb.methods.base import Method
from rlnb.methods.onpolicy.acting import RolePolicy, RolloutCollector, decide
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.methods.onpolicy.roles import Role
from rlnb.methods.onpolicy.settings import OnPolicySettings
from rlnb.nn.devices import precision, read_back
from rlnb.rl.minibatches import Batch
from rlnb.rl.policies import Policy
from rlnb.rl.returns import advantages
from rlnb.rl.rollouts import episode_metrics
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder

Metrics = dict[str, Tensor]
LEAST_LR = 0.02  # of the first rate, so that steps added to a finished run still teach something
USUAL_REWARDS = 0.02, 1000


class OnPolicyMethod(Method):
    """A subclass says how one network should `learn` from its rollout."""

    Settings: ClassVar[type[OnPolicySettings]] = OnPolicySettings
    actor_from: int  # the step at which the actor starts to learn
    recent_returns: list[float]
    reward_unit: float | None

    def iterate(self) -> dict[str, float]:
        return self.collect_and_learn(1)

    def collect_and_learn(self, rounds: int) -> dict[str, float]:
        """In each round, every network learns from a new rollout. Metrics are means over them."""
        self.start()
        episodes: list[Episode] = []
        found: dict[str, list[Tensor]] = defaultdict(list)
        for _ in range(rounds):
            lr, self.actor_frozen = self.learning_rate(), self.env_steps < self.actor_from
            self.collector.noise_correlation = self.noise_correlation()
            rollouts, ended, taken = self.collector.rollouts(self.env, self.next_rollout_length())
            self.env_steps += taken
            episodes += ended
            for index, rollout in enumerate(rollouts):
                suffix = f"/{self._names[index]}" if len(rollouts) > 1 else ""
                for name, value in self.train_network(index, rollout, lr).items():
                    found[name + suffix].append(value.detach())
            if self.env_steps >= self.settings.steps:
                break
        returns = self.recent_returns + [episode.score for episode in episodes]
        self.recent_returns = returns[-self.settings.solved_episodes :]
        return episode_metrics(episodes) | read_back(found)

    def train_network(self, index: int, rollout: Batch, lr: float) -> Metrics:
        """Estimate the advantages, learn from them, and then let the normalisers catch up."""
        s, network = self.settings, self._networks[index]
        if not rollout["alive"].any():
            return {}
        optimiser = getattr(self, f"optimiser_{index}")
        optimiser.lr.fill_(lr)
        with precision(s.precision, self.device):
            rollout["reward"] = self.in_reward_units(rollout["reward"])
            metrics = self.prepare(network, rollout)
            metrics |= self.learn(network, optimiser, rollout)
        if s.normalise:  # only now: until here, the policy had to be the very one that collected
            if not self.actor_frozen:
                network.actor.update_scales(rollout)
            if network.critic.body:
                network.critic.body.update_scales(rollout)
        return metrics

    def prepare(self, network: ActorCritic, rollout: Batch) -> Metrics:
        """Add `advantage`, and the critic's `target` and `old_value` in its standard units.

        A rollout also has the observations, `alive`, `first`, `memory`, `action`, `log_prob`,
        `reward`, `terminated`, `ended`, and `value` and `next_value` in the task's units.
        """
        s, alive, value = self.settings, rollout["alive"], rollout["value"]
        advantage = advantages(
            rollout["reward"],
            value,
            rollout["next_value"],
            rollout["terminated"],
            rollout["ended"],
            s.discount,
            s.lam,
        )
        returns = advantage + value

        # The critic predicts returns less their running mean, over their running spread.
        head, standardised = network.critic.head, network.critic.head.returns
        old_value = standardised(value)
        if s.value_norm != "none":
            head.rescale(returns[alive], keep_outputs=s.value_norm == "popart")
        if s.value_norm == "popart":  # which has rescaled the critic's outputs too
            old_value = standardised(value)
        rollout |= {"advantage": advantage, "target": standardised(returns), "old_value": old_value}

        variance = returns[alive].var(correction=0).clamp(min=1e-8)
        explained = 1 - advantage[alive].var(correction=0) / variance
        return {"value/explained_variance": explained.clamp(min=-1)}

    @abstractmethod
    def learn(self, network: ActorCritic, optimiser: Any, rollout: Batch) -> Metrics:
        """Update on a rollout [T, streams, ...], whose keys `prepare` lists."""

    def in_reward_units(self, reward: Tensor) -> Tensor:
        """An untrained critic's guesses would drown tiny rewards, so the first ones set a unit."""
        if self.reward_unit is None and (largest := reward.abs().max().item()):
            self.reward_unit = 1.0 if USUAL_REWARDS[0] <= largest <= USUAL_REWARDS[1] else largest
        return reward / (self.reward_unit or 1)

    def learning_rate(self) -> float:
        """With `lr_decay`, it falls in a straight line over the steps in which the actor learns."""
        s, start = self.settings, self.actor_from
        done = max(0, self.env_steps - start) / max(1, self.planned_steps - start)
        return s.lr * max(1 - done, LEAST_LR) if s.lr_decay else s.lr

    def noise_correlation(self) -> float:
        """It fades, since the loss takes each action for a fresh sample, and is biased by it."""
        s = self.settings
        return s.noise_correlation * max(0, 1 - self.env_steps / s.correlated_steps)

    def next_rollout_length(self) -> int:
        """A run's last rollout stops at its `steps`."""
        s = self.settings
        left = math.ceil((s.steps - self.env_steps) / (s.envs * s.action_repeat))
        return left if 0 < left < s.rollout else s.rollout

    # Networks and housekeeping

    def __init__(self, settings: OnPolicySettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        try:
            networks = {name: self.make_network(role) for name, role in self.roles().items()}
        except BadInput:
            self.close()
            raise
        self._names, self._networks = list(networks), list(networks.values())
        self.networks = nn.ModuleList(self._networks).to(self.device)
        self.collector = RolloutCollector(self._networks, settings.envs, self.compiled(decide))
        for index, network in enumerate(self._networks):  # as attributes, they are checkpointed
            setattr(self, f"optimiser_{index}", self.make_optimiser(network))
        self.planned_steps, self.started, self.actor_frozen = settings.steps, False, False
        self.actor_from = settings.critic_warmup
        self.recent_returns = []
        scales_rewards = settings.reading_rules > 1 and settings.value_norm != "none"
        self.reward_unit = None if scales_rewards else 1.0
        if inspect.isfunction(getattr(type(self), "update", None)):
            self.update: Any = self.compiled(self._update)

    def _update(self, *args: Any, **named: Any) -> Any:
        """The class's `update` as it is now, which a notebook's cell may have replaced."""
        return type(self).update(self, *args, **named)  # type: ignore[misc]

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        weights = self.settings.reward_weights
        return Reweighted(env, weights) if weights else env

    def roles(self) -> dict[str, Role]:
        """One network is trained for each."""
        if isinstance(self.spec, Team):
            raise BadInput(
                f"This task has {len(self.spec.agents)} agents. Use the notebook mappo, or "
                "self_play if two take turns against each other."
            )
        return {"agent": Role(self.spec, [0], hide=self.settings.hide)}

    def make_network(self, role: Role) -> ActorCritic:
        return ActorCritic(role, self.settings)

    @abstractmethod
    def make_optimiser(self, network: ActorCritic) -> Any:
        """It has a tensor `lr`, and `step(loss)`."""

    def policy(self) -> Policy:
        return RolePolicy(self._networks, self.spec, self.settings)

    def solved(self) -> bool:
        s, recent = self.settings, self.recent_returns
        enough = s.solved is not None and len(recent) == s.solved_episodes
        return enough and bool(np.mean(recent) >= s.solved)

    def start(self) -> None:
        if self.settings.start_from and not self.started:
            folder = RunFolder(self.settings.start_from)
            folder.summary()
            state = Checkpoints(folder.path).load(only=["weights", "values"])
            weights, self.reward_unit = state["weights"], state["values"].get("reward_unit", 1.0)
            try:
                self.networks.load_state_dict(weights["networks"])
            except (KeyError, RuntimeError):
                raise BadInput(
                    f"The networks in start_from = {folder.path} are not shaped like this run's. "
                    "Give this run the same kind of task, and the same network settings."
                ) from None
        self.started = True
