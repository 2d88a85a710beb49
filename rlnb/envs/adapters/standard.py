"""One world of a batched simulator, behind the interface of Gymnasium or PettingZoo."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlnb.envs.base import BatchedEnv, Step
from rlnb.envs.observations import LEGAL, STATE, VECTOR, Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.runs.errors import BadInput

Maker = Callable[[int], BatchedEnv]  # from a seed


def _observation_space(spec: Spec) -> spaces.Space[Any]:
    arrays = [leaf for leaf in spec.leaves if leaf.key != LEGAL]
    if len(arrays) > 1 or arrays[0].key != VECTOR or arrays[0].classes:
        raise BadInput("Only a simulator that observes one array has a standard form.")
    seen = spaces.Box(-np.inf, np.inf, tuple(arrays[0].shape))
    mask: Any = {"action_mask": spaces.MultiBinary(spec.action_size)} if spec.masked else {}
    return spaces.Dict({str(arrays[0].path[0]): seen} | mask) if arrays[0].path else seen


def _action_space(spec: Spec) -> spaces.Space[Any]:
    low, high = np.array(spec.action_low), np.array(spec.action_high)
    if not spec.discrete:
        low, high = (x.reshape(spec.action_shape).astype(np.float32) for x in (low, high))
        return spaces.Box(low, high)
    if spec.action_shape:
        return spaces.MultiDiscrete(spec.classes, start=low)
    return spaces.Discrete(int(np.prod(spec.classes)), start=low[0])


def _from_library(spec: Spec, action: Any) -> np.ndarray:
    """The inverse of `Spec.act`."""
    low, high = np.array(spec.action_low), np.array(spec.action_high)
    if not spec.discrete:
        return (2 * (np.ravel(action) - low) / (high - low) - 1).clip(-1, 1)
    if action not in _action_space(spec):
        raise ValueError(f"The action {action!r} is not in {_action_space(spec)}.")
    if spec.action_shape:
        return np.ravel(action) - low
    return np.array(np.unravel_index(action - low[0], spec.classes, "F"))


class _World:
    """What both interfaces share. Its episodes are those of evaluation, never of training."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10, "name": "rlnb"}
    render_mode: str | None = "rgb_array"

    def __init__(self, make: Maker):
        self._make, self.batch = make, make(int(np.random.default_rng().integers(2**31)))
        self._waiting: Observation | None = None
        if self.batch.spec.events:
            self.metadata = self.metadata | {"events": self.batch.spec.events}

    def _reset(self, seed: int | None) -> list[Any]:
        if seed is not None:
            self.batch.close()
            self.batch, self._waiting = self._make(seed), None
        obs, self._waiting = self._waiting or self.batch.reset(), None
        return self._each(obs)

    def _step(self, chosen: list[Any]) -> tuple[list[Any], Step, list[dict[str, Any]]]:
        spec = self.batch.spec
        actions = spec.blank_actions(1)
        for index, (agent, action) in enumerate(zip(spec.agents, chosen, strict=True)):
            if action is not None:
                actions[0, index, : len(agent.action_low)] = _from_library(agent, action)
        step = self.batch.step(spec.for_step(actions))
        self._waiting = step.obs if step.ended[0] else None  # the batch has restarted by itself
        infos: list[dict[str, Any]] = [{} for _ in chosen]
        for agent_index, info in enumerate(infos):
            info |= step.episodes[0].measures if step.episodes else {}
            if step.events is not None:
                counts = step.events[0, agent_index].tolist()
                info["events"] = dict(zip(spec.events, counts, strict=True))
        return self._each(step.final_obs), step, infos

    def _each(self, obs: Observation) -> list[Any]:
        each: list[Any] = []
        self._latest = obs
        for index, agent in enumerate(self.batch.spec.agents):
            leaf = next(leaf for leaf in agent.leaves if leaf.key == VECTOR)
            seen = obs[VECTOR][0, index, : leaf.size].reshape(leaf.shape).copy()
            each.append({leaf.path[0]: seen} if leaf.path else seen)
            if agent.masked:
                each[-1]["action_mask"] = obs[LEGAL][0, index, : agent.action_size].astype(np.int8)
        return each

    def render(self) -> Any:
        return self.batch.render()

    def close(self) -> None:
        self.batch.close()


class AsGymnasium(_World, gym.Env[Any, Any]):
    def __init__(self, make: Maker):
        super().__init__(make)
        self.observation_space = _observation_space(self.batch.spec)
        self.action_space = _action_space(self.batch.spec)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        gym.Env.reset(self, seed=seed)
        return self._reset(seed)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        (obs,), step, (info,) = self._step([action])
        return obs, step.reward.item(), step.terminated.item(), step.truncated.item(), info


class AsPettingZoo(_World, ParallelEnv):
    def __init__(self, make: Maker):
        super().__init__(make)
        assert isinstance(self.batch.spec, Team)
        members = self.batch.spec.members
        self.possible_agents, self.agents = list(members), list(members)
        self.observation_spaces = {name: _observation_space(s) for name, s in members.items()}
        self.action_spaces = {name: _action_space(s) for name, s in members.items()}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        """The world's state, or else all that the agents see."""
        return self._latest[STATE][0, 0] if STATE in self._latest else self._latest[VECTOR].ravel()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self.agents = list(self.possible_agents)
        return self._by_name(self._reset(seed)), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        obs, step, infos = self._step([actions.get(name) for name in self.possible_agents])
        rows = (row[0].tolist() for row in (step.reward, step.terminated, step.truncated))
        results = tuple(map(self._by_name, (obs, *rows, infos)))
        self.agents = [name for name in self.agents if not (results[2][name] or results[3][name])]
        return results

    def _by_name(self, values: list[Any]) -> dict[str, Any]:
        pairs = zip(self.possible_agents, values, strict=True)
        return {name: value for name, value in pairs if name in self.agents}


def as_standard(make: Maker) -> Any:
    probe = make(0)
    probe.close()
    return (AsPettingZoo if isinstance(probe.spec, Team) else AsGymnasium)(make)
