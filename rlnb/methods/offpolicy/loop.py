"""The loop that all off-policy methods share: play a little, then learn from all that is stored."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from rlnb.envs.base import Episode
from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.base import Method
from rlnb.methods.offpolicy.settings import OffPolicySettings
from rlnb.nn.devices import precision, read_back
from rlnb.nn.encoder import Encoder
from rlnb.nn.optimiser import Optimiser
from rlnb.rl.policies import Policy, ReactivePolicy, one_agent
from rlnb.rl.rollouts import Collector, Transition, episode_metrics
from rlnb.rl.transitions import TransitionReplay
from rlnb.runs.clock import timed
from rlnb.runs.errors import BadInput

Batch = dict[str, Any]  # as `TransitionReplay.sample` gives it
Tensors = dict[str, Tensor]
BATCHES_AT_ONCE = 32  # drawing one takes about as long as drawing this many


class OffPolicyMethod(Method):
    """A subclass says how to `choose` an action, how to `explore`, and how to `update`."""

    Settings: ClassVar[type[OffPolicySettings]] = OffPolicySettings
    running_return: np.ndarray  # [envs]: each open episode's rewards, the older ones discounted
    largest_return: float

    def iterate(self) -> dict[str, float]:
        """Rounds of collecting and updating, until it is time to log or to evaluate."""
        s, episodes, found = self.settings, [], defaultdict(list)
        goal = min(self.next_multiple(s.log_every), self.next_multiple(s.eval_every))
        while self.env_steps < goal:
            episodes += self.collect()
            if self.env_steps < s.seed_steps:
                continue
            self.set_learning_rate()
            with precision(s.precision, self.device):
                for batch in self.batches():
                    self.updates_done += 1
                    for name, value in self.update(batch).items():
                        found[name].append(value)
        return episode_metrics(episodes) | read_back(found)

    @abstractmethod
    def update(self, batch: Batch) -> Tensors:
        """Learn from one batch, and return detached numbers to log."""

    @abstractmethod
    def choose(self, obs: Tensors) -> Tensor:
        """The best actions [envs, width]."""

    @abstractmethod
    def explore(self, obs: Tensors) -> Tensor:
        """The actions [envs, width] to collect with. They are random for the first `seed_steps`."""

    def policy(self) -> Policy:
        return ReactivePolicy(self.choose, self.spec, self.settings, self.device)

    # Collecting

    @timed("acting")
    def collect(self) -> list[Episode]:
        s = self.settings
        steps = self.next_multiple(s.collect_steps) - self.env_steps
        decisions = math.ceil(steps / (s.envs * s.action_repeat))
        playing = islice(self.collector.play(self.env, self._act), decisions)
        played = [transition.copy() for transition in playing]
        self.env_steps += sum(each.step.env_steps for each in played)
        self.replay.add(played)
        self.update_scales(played)
        return [episode for each in played for episode in each.step.episodes]

    def _act(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        action = self.explore(one_agent(obs, self.spec, self.device))
        return self.spec.for_agent(action.cpu().numpy())

    def next_multiple(self, period: int) -> int:
        """Or the run's last step, if that comes first."""
        goal, last = (self.env_steps // period + 1) * period, self.settings.steps
        return min(goal, last) if self.env_steps < last else goal

    # Scales and schedules

    def update_scales(self, played: list[Transition]) -> None:
        for each in played:
            kept = self.settings.discount * ~each.first
            self.running_return = kept * self.running_return + each.step.reward[:, 0]
            self.largest_return = max(self.largest_return, float(abs(self.running_return).max()))
        if self.settings.normalise:
            seen = {
                key: np.concatenate([each.obs[key] for each in played]) for key in played[0].obs
            }
            for _, part in self.parts():
                if isinstance(part, Encoder):
                    part.update(one_agent(seen, self.spec, self.device))

    @property
    def reward_unit(self) -> float:
        """Rewards are divided by it, so that no task's units matter."""
        is_scaled = self.settings.value_range and self.largest_return
        return self.largest_return / self.settings.value_range if is_scaled else 1

    @property
    def progress(self) -> float:
        return min(self.env_steps / self.planned_steps, 1)

    def set_learning_rate(self) -> None:
        s = self.settings
        for _, part in self.parts():
            if isinstance(part, Optimiser):
                part.lr.fill_(s.lr * (1 - self.progress * (1 - s.final_lr_share)))

    # Replay and housekeeping

    def batches(self) -> Iterator[Batch]:
        s = self.settings
        is_large = self.spec.images or self.spec.vector_size > 256
        at_once = 1 if is_large else BATCHES_AT_ONCE
        for done in range(0, s.updates, at_once):
            count = min(at_once, s.updates - done)
            drawn = self.replay.sample(count * s.batch, s.discount, s.n_step)
            drawn["reward"] /= self.reward_unit
            yield from _split(drawn, s.batch)

    def __init__(self, settings: OffPolicySettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self.encoder = Encoder(self.spec, settings.channels, settings.normalise).to(self.device)
        self.replay = TransitionReplay(self.spec, settings.replay_rows, self.device)
        self.collector = Collector(self.device)
        self.running_return, self.largest_return = np.zeros(settings.envs), 0.0
        self.planned_steps, self.updates_done = settings.steps, 0

    def check_task(self) -> None:
        if isinstance(self.spec, Team):
            raise BadInput(f"{type(self).__name__} takes one agent. Use the notebook mappo.")


def _split(nest: Any, size: int) -> Any:
    """Tensors [N · size, ...] in dicts, as N such dicts."""
    if isinstance(nest, Tensor):
        return nest.split(size)
    columns = [_split(value, size) for value in nest.values()]
    return [dict(zip(nest, row, strict=True)) for row in zip(*columns, strict=True)]
