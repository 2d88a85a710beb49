"""The one interface through which every method meets its task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.envs.starts import Starts
from rlnb.runs.errors import BadInput


class CannotRender(RuntimeError):
    """There is no picture to be had. The message says how to get one."""


@dataclass
class Episode:
    """The record of an episode that has just ended."""

    env: int
    score: float  # the return, in the task's own units; for a team, the mean over agents
    length: int  # in environment steps
    measures: dict[str, float] = field(default_factory=dict)  # such as success_rate: 0 or 1


@dataclass
class Step:
    """What one batch of actions led to. All arrays lead with [envs, agents]."""

    obs: Observation  # where an episode ended, the first observation of the next
    reward: np.ndarray
    terminated: np.ndarray  # the task ended: nothing follows
    truncated: np.ndarray  # time ran out: more would have followed
    final_obs: Observation  # what the action led to, before any reset
    env_steps: int  # steps taken by all environments together, repeats included
    episodes: list[Episode] = field(default_factory=list)
    events: np.ndarray | None = None  # [envs, agents, kinds]: counts of `Spec.events`

    @property
    def ended(self) -> np.ndarray:
        """[envs]. An agent that leaves early keeps its flag up until the others are done."""
        return (self.terminated | self.truncated).all(1)


class BatchedEnv(ABC):
    """`count` copies of a task that step together and restart themselves.

    A subclass given as `env` is built as `Subclass(count, seed, **env_args)`, and sets `spec`.
    """

    spec: Spec
    starts: Starts | None = None  # with `start`, it lets a curriculum choose where episodes begin
    on_ending: Callable[[], None] | None = None  # called while `render` still shows an ending

    def __init__(self, count: int, seed: int):
        self.count, self.seed = count, seed

    @abstractmethod
    def reset(self) -> Observation:
        """Start an episode in every environment."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step:
        """Apply a choice [envs, agents], or several choices or numbers [envs, agents, width]."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Arrays and plain values from which `load_state_dict` carries on exactly."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> bool | None:
        """Carry on from `state`. Return False if that failed and a `reset` is needed."""

    def start(self, worlds: np.ndarray, starts: np.ndarray) -> Observation:
        """Begin new episodes in these environments, from `starts` [worlds, D]. Observe them all."""
        raise NotImplementedError(f"{type(self).__name__} has starts, but no start method")

    def render(self) -> np.ndarray:
        """A picture [height, width, 3] of the first environment."""
        raise CannotRender(f"{type(self).__name__} has no render method.")

    def _before_restart(self) -> None:
        if self.on_ending:
            self.on_ending()

    def close(self) -> None:  # noqa: B027 (most simulators hold nothing to free)
        """Free processes and other resources."""


def stack(observations: list[Observation]) -> Observation:
    """Observations [agents, ...] as a batch [envs, agents, ...]."""
    return {key: np.array([obs[key] for obs in observations]) for key in observations[0]}


def mean_measures(episodes: list[Episode]) -> dict[str, float]:
    """Each measure's mean over the episodes that have it."""
    found: dict[str, list[float]] = {}
    for episode in episodes:
        for name, value in episode.measures.items():
            found.setdefault(name, []).append(value)
    return {name: sum(values) / len(values) for name, values in found.items()}


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """An entry of `env_args`, checked."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise BadInput(
            f"env_args has {name} = {value!r}. Give a whole number from {least} to {most}."
        )
    return value
