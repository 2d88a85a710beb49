"""The step that all on-policy methods share: collect, estimate advantages, learn."""

from abc import abstractmethod
from collections import defaultdict
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from rlnb.envs.base import BatchedEnv, Episode, mean_measures
from rlnb.envs.observations import ALIVE, IMAGE_SIDE
from rlnb.envs.spaces import Spec, Team
from rlnb.envs.wrappers import Reweighted
from rlnb.method import Method, Policy, available_bytes
from rlnb.nn.devices import precision, read_back
from rlnb.nn.returns import advantages
from rlnb.onpolicy.acting import ActorPolicy, Collector
from rlnb.onpolicy.networks import ActorCritic, Batch, Body
from rlnb.onpolicy.roles import Role
from rlnb.onpolicy.settings import OnPolicySettings
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder

Metrics = dict[str, Tensor]
LEAST_LR = 0.02  # of the first rate, so that steps added to a finished run still teach something


def means_alive(terms: Metrics, batch: Batch) -> Metrics:
    """The mean of each term [T, N] over the rows in which an agent acted; 0 if there are none."""
    alive = batch[ALIVE].flatten().float()
    share = alive / alive.sum().clamp(min=1)
    return {name: term.flatten().dot(share) for name, term in terms.items()}


class OnPolicyMethod(Method):
    """A subclass says how one network should `learn` from its rollout."""

    Settings: ClassVar[type[OnPolicySettings]] = OnPolicySettings

    def __init__(self, settings: OnPolicySettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        try:
            networks = {name: self.make_network(role) for name, role in self.roles().items()}
        except BadInput:
            self.close()
            raise
        self._names, self._networks = list(networks), list(networks.values())
        self.networks = nn.ModuleList(self._networks).to(self.device)
        self.collector = Collector(self._networks, settings.envs, settings.compile)
        self.planned_steps, self.started, self.actor_frozen = settings.steps, False, False
        self.actor_from = settings.critic_warmup  # the step at which the actor starts to learn
        self.recent_returns: list[float] = []

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        weights = self.settings.reward_weights
        return Reweighted(env, weights) if weights else env

    def roles(self) -> dict[str, Role]:
        """One network is trained for each."""
        if isinstance(self.spec, Team):
            raise BadInput(f"This task has {len(self.spec.agents)} agents. Use the notebook mappo.")
        return {"agent": Role(self.spec, [0], hide=self.settings.hide)}

    def make_network(self, role: Role) -> ActorCritic:
        return ActorCritic(role, self.settings)

    @abstractmethod
    def learn(self, network: ActorCritic, rollout: Batch, lr: float) -> Metrics:
        """Update on a rollout [T, streams, ...], whose keys `prepare` lists."""

    def policy(self) -> Policy:
        return ActorPolicy(self._networks, self.spec, self.settings)

    # One iteration

    def iterate(self) -> dict[str, float]:
        return self.collect_and_learn(1)

    def collect_and_learn(self, rounds: int) -> dict[str, float]:
        """Metrics are the means over the rounds."""
        self.start()
        episodes: list[Episode] = []
        found: dict[str, list[Tensor]] = defaultdict(list)
        for done in range(rounds):
            if done and self.env_steps >= self.settings.steps:
                break
            for name, value in self._round(episodes).items():
                found[name].append(value.detach())
        return self.episode_metrics(episodes) | read_back(found)

    def _round(self, episodes: list[Episode]) -> Metrics:
        """One rollout and its updates. The episodes that end in it are added to `episodes`."""
        s, lr = self.settings, self.learning_rate()
        self.actor_frozen = self.env_steps < self.actor_from
        left = -((self.env_steps - s.steps) // (s.envs * s.action_repeat))
        decisions = left if 0 < left < s.rollout else s.rollout
        rollouts, ended, taken = self.collector.collect(self.env, decisions)
        self.env_steps += taken
        episodes += ended
        metrics: Metrics = {}
        for name, network, rollout in zip(self._names, self._networks, rollouts, strict=True):
            if not rollout[ALIVE].any():
                continue
            with precision(s.precision, self.device):
                learned = self.prepare(network, rollout) | self.learn(network, rollout, lr)
            suffix = f"/{name}" if len(rollouts) > 1 else ""
            metrics |= {key + suffix: value for key, value in learned.items()}
            # Only now: until here, the policy had to be the very one that collected.
            for part in [network.actor] * (not self.actor_frozen) + [network.critic]:
                for body in part.children():
                    if isinstance(body, Body) and s.normalise:
                        body.update_scales(rollout)
        return metrics

    def learning_rate(self) -> float:
        s = self.settings
        start = self.actor_from
        done = max(0, self.env_steps - start) / max(1, self.planned_steps - start)
        return s.lr * max(1 - done, LEAST_LR) if s.lr_decay else s.lr

    def episode_metrics(self, episodes: list[Episode]) -> dict[str, float]:
        scores, kept = [episode.score for episode in episodes], self.settings.solved_episodes
        self.recent_returns = (self.recent_returns + scores)[-kept:]
        found = {"return": float(np.mean(scores))} | mean_measures(episodes) if scores else {}
        return {f"train/{name}": value for name, value in found.items()}

    def prepare(self, network: ActorCritic, rollout: Batch) -> Metrics:
        """Add `advantage`, and the critic's `target` and `old_value` in its own units.

        A rollout also has the observations, `alive`, `first`, `memory`, `action`, `log_prob`,
        `reward`, `terminated`, `ended`, and `value` and `next_value` in the task's units.
        """
        s, head, alive = self.settings, network.critic.head, rollout[ALIVE]
        reward, value, following = (rollout[key] for key in ("reward", "value", "next_value"))
        terminated, ended = rollout["terminated"], rollout["ended"]
        advantage = advantages(reward, value, following, terminated, ended, s.discount, s.lam)
        returns, output = advantage + value, head.returns(value)
        if s.value_norm != "none":
            head.rescale(returns[alive], keep_outputs=s.value_norm == "popart")
        rollout["old_value"] = head.returns(value) if s.value_norm == "popart" else output
        rollout["advantage"], rollout["target"] = advantage, head.returns(returns)
        missed, spread = (x[alive].var(correction=0) for x in (advantage, returns))
        return {"value/explained_variance": (1 - missed / spread.clamp(min=1e-8)).clamp(min=-1)}

    def solved(self) -> bool:
        s, recent = self.settings, self.recent_returns
        enough = s.solved is not None and len(recent) == s.solved_episodes
        return enough and bool(np.mean(recent) >= s.solved)

    # Housekeeping

    def check_task(self) -> None:
        s, spec = self.settings, self.spec
        streams, images = s.envs * len(spec.agents), sum(spec.images.values())
        grids = s.net in ("cnn", "convlstm")
        seen = 8 * spec.vector_size * (1 + len(spec.agents)) + 3 * IMAGE_SIDE**2 * images
        kept = 24 * s.units * s.layers + 24 * spec.action_size + 3000 * s.channels * bool(images)
        kept += 4 * grids * spec.vector_size * s.channels * s.board_layers
        needed, ram = (
            streams * s.rollout * (seen + kept) + 32 * s.layers * s.units**2,
            available_bytes(),
        )
        if needed > ram:
            raise BadInput(
                f"These settings need about {needed / 1e9:,.1f} GB for one iteration, and this "
                f"machine has {ram / 1e9:,.1f} GB. Lower envs, rollout or the network sizes."
            )

    def start(self) -> None:
        if self.settings.start_from and not self.started:
            folder = RunFolder(self.settings.start_from)
            folder.summary()
            weights = Checkpoints(folder.path).load(only=["weights"])["weights"]
            try:
                self.networks.load_state_dict(weights["networks"])
            except (KeyError, RuntimeError):
                raise BadInput(
                    f"The networks in start_from = {folder.path} are not shaped like this run's. "
                    "Give this run the same kind of task, and the same network settings."
                ) from None
        self.started = True

    def restart_episodes(self) -> None:
        self.collector.obs = None
