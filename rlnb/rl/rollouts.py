"""Playing the training environments, and what comes of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.base import BatchedEnv, Episode, Step, mean_measures
from rlnb.envs.observations import VECTOR, Observation
from rlnb.rl.policies import refuse_all_but_vectors
from rlnb.runs.clock import timed

Act = Callable[[Observation, np.ndarray], np.ndarray]  # observations and `first` -> actions


class Transition(NamedTuple):
    """One decision in every environment. `first` [envs] marks the episodes that began with it."""

    obs: Observation
    first: np.ndarray
    actions: np.ndarray
    step: Step

    def copy(self) -> "Transition":
        """One to keep: a simulator may write into its arrays again."""
        step, final_obs = self.step, {key: x.copy() for key, x in self.step.final_obs.items()}
        outcome = step.reward.copy(), step.terminated.copy(), step.truncated.copy()
        kept = Step(step.obs, *outcome, final_obs, step.env_steps, step.episodes)
        return Transition(self.obs, self.first, self.actions, kept)


@dataclass
class Rollout:
    """Tensors [T, envs, ...]. `next_obs` is what the action led to, before any reset."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminated: Tensor  # the task ended, so nothing follows
    ended: Tensor  # it ended, or its time ran out
    first: Tensor
    episodes: list[Episode]
    env_steps: int

    def rows(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def metrics(self) -> dict[str, float]:
        return episode_metrics(self.episodes)


def return_metrics(episodes: list[Episode]) -> dict[str, float]:
    """The mean return of training episodes, and the spread of several."""
    scores = [episode.score for episode in episodes]
    mean = {"train/return": float(np.mean(scores))} if scores else {}
    return mean | ({"train/return_std": float(np.std(scores))} if len(scores) > 1 else {})


def episode_metrics(episodes: list[Episode]) -> dict[str, float]:
    """Those and the mean measures, under the names that plots look for."""
    means = {f"train/{name}": value for name, value in mean_measures(episodes).items()}
    return return_metrics(episodes) | means


class Collector:
    """Plays a batch of environments, picking up wherever it last stopped."""

    def __init__(self, device: torch.device | str = "cpu"):
        self.device = device
        self.obs: Observation | None = None
        self.first = np.ones(0, bool)

    def play(self, env: BatchedEnv, act: Act) -> Iterator[Transition]:
        """As many decisions as are taken from it, on any task."""
        while True:
            if self.obs is None:
                self.obs, self.first = env.reset(), np.ones(env.count, bool)
            # A copy, since the step may write its observation over this one.
            obs, first = {key: array.copy() for key, array in self.obs.items()}, self.first
            with torch.no_grad():
                actions = act(obs, first)
            with timed("environment"):
                step = env.step(actions)
            self.obs, self.first = step.obs, step.ended
            yield Transition(obs, first, actions, step)

    @timed("acting")
    def collect(
        self, env: BatchedEnv, choose: Callable[[Tensor], Tensor], decisions: int
    ) -> Rollout:
        """For one agent that sees numbers. `choose` takes [envs, D], and gives [envs, width]."""
        refuse_all_but_vectors(env.spec, "Collector.collect", "Use Collector.play.")
        rows: list[list[Tensor]] = []

        def own(array: np.ndarray) -> Tensor:  # a copy, since a simulator may write into it again
            return torch.tensor(array, device=self.device)

        def act(obs: Observation, first: np.ndarray) -> np.ndarray:
            seen = own(obs[VECTOR][:, 0])
            rows.append([seen, action := choose(seen)])
            return env.spec.for_agent(action.cpu().numpy())

        episodes, env_steps = [], 0
        for _, first, _, step in islice(self.play(env, act), decisions):
            outcome = step.reward[:, 0], step.final_obs[VECTOR][:, 0], step.terminated[:, 0]
            rows[-1] += map(own, (*outcome, step.ended, first))
            episodes += step.episodes
            env_steps += step.env_steps
        columns: list[Any] = [torch.stack(column) for column in zip(*rows, strict=True)]
        return Rollout(*columns + [episodes, env_steps])

    def restart(self) -> None:
        """The open episodes are lost, so the next decision begins new ones."""
        self.obs = None

    def state_dict(self) -> dict[str, Any]:
        return {"obs": self.obs, "first": self.first}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.obs, self.first = state["obs"], state["first"]
