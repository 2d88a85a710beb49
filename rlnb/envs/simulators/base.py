"""The base of our own simulators: many worlds, held in arrays and stepped at once."""

from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from rlnb.envs.base import BatchedEnv, Episode, Step
from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec


def agent_spec(layout: dict[str, list[int]], actions: spaces.Space[Any], **more: Any) -> Spec:
    """Of an agent that sees a vector with these parts."""
    size = sum(int(np.prod(shape)) for shape in layout.values())
    return Spec.from_spaces(spaces.Box(-np.inf, np.inf, (size,)), actions, layout=layout, **more)


class Simulator(BatchedEnv):
    """A subclass gives the rules. Its arrays, named in `world`, all lead with [envs]."""

    time_limit: int
    world: tuple[str, ...]

    def __init__(self, count: int, seed: int):
        super().__init__(count, seed)
        self.random = np.random.default_rng(seed)
        self.time = np.zeros(count, np.int64)
        self.returns = np.zeros((count, len(self.spec.agents)))

    @abstractmethod
    def restart(self, worlds: np.ndarray) -> None:
        """Begin an episode in the worlds with these indices."""

    @abstractmethod
    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply the rules once. Returns rewards [envs, agents], and which tasks ended [envs]."""

    @abstractmethod
    def observe(self) -> Observation:
        """New arrays [envs, agents, ...]."""

    def arrange(self, worlds: np.ndarray, starts: np.ndarray) -> None:
        """As `restart`, but from `starts` [worlds, D]. Only a task that has `starts` needs it."""
        raise NotImplementedError

    def measures(self) -> dict[str, np.ndarray]:
        """The task's own measures [envs], which are read when an episode ends."""
        return {}

    def reset(self) -> Observation:
        return self.start(np.arange(self.count))

    def start(self, worlds: np.ndarray, starts: np.ndarray | None = None) -> Observation:
        self.time[worlds], self.returns[worlds] = 0, 0
        self.restart(worlds) if starts is None else self.arrange(worlds, starts)
        return self.observe()

    def step(self, actions: np.ndarray) -> Step:
        reward, over = self.advance(actions)
        self.time += 1
        self.returns += reward
        late = ~over & (self.time >= self.time_limit)
        terminated, truncated = (np.repeat(x[:, None], reward.shape[1], 1) for x in (over, late))
        obs = self.observe()
        step = Step(obs, reward.astype(np.float32), terminated, truncated, obs, self.count)
        if len(ended := np.flatnonzero(over | late)):
            measures = self.measures()
            columns = [self.returns.mean(1), self.time, *(1.0 * x for x in measures.values())]
            rows = zip(ended.tolist(), *(x[ended].tolist() for x in columns), strict=True)
            step.episodes = [
                Episode(index, score, length, dict(zip(measures, values, strict=True)))
                for index, score, length, *values in rows
            ]
            self._before_restart()
            step.obs = self.start(ended)
        return step

    def state_dict(self) -> dict[str, Any]:
        arrays = {name: self._real(name).copy() for name in ("time", "returns", *self.world)}
        return arrays | {"random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.random.bit_generator.state = state["random"]
        for name in ("time", "returns", *self.world):
            self._real(name)[:] = state[name]

    def _real(self, name: str) -> np.ndarray:
        """A view that a checkpoint can hold: those have no complex numbers."""
        array = getattr(self, name)
        return array.view(float) if np.iscomplexobj(array) else array


class Counting(Simulator):
    """Its reward is `weights` times counts of `events`. `world` has to name `counts`."""

    events: tuple[str, ...]
    weights: tuple[float, ...]

    def __init__(self, count: int, seed: int):
        super().__init__(count, seed)
        self.counts = np.zeros((*self.returns.shape, len(self.events)))

    @abstractmethod
    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Apply the rules once. Returns each event's counts [envs, agents], and the endings."""

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        events, over = self.play(actions)
        self._happened = np.stack(events, -1, dtype=np.float32)
        self.counts[self.time == 0] = 0
        self.counts += self._happened
        return self._happened @ np.array(self.weights, float), over

    def step(self, actions: np.ndarray) -> Step:
        step = super().step(actions)
        step.events = self._happened
        return step

    def measures(self) -> dict[str, np.ndarray]:
        each = self.counts.mean(1).T
        return {f"events/{name}": count for name, count in zip(self.events, each, strict=True)}
