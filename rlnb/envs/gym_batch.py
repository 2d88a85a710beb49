"""Gymnasium and PettingZoo environments behind the batched interface."""

from collections import Counter
from contextlib import ExitStack, closing
from typing import Any, Protocol, SupportsFloat

import gymnasium as gym
import numpy as np

from rlnb.envs.base import BatchedEnv, CannotRender, Step, stack
from rlnb.envs.observations import Observation
from rlnb.envs.slots import Slot, TeamSlot
from rlnb.runs.errors import describe

GymEnv = gym.Env[Any, Any]


class Factory(Protocol):
    time_limit: int

    def __call__(self) -> Any:
        """A Gymnasium environment that keeps the time limit itself, or a PettingZoo one."""


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any]):
    """Hold each action and add up its rewards and events. `info["env_steps"]` says how long."""

    def __init__(self, env: GymEnv, repeat: int):
        super().__init__(env)
        self.repeat = repeat

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total, steps, terminated, truncated = 0.0, 0, False, False
        counted = self.repeat > 1 and "events" in self.metadata
        events: Counter[str] = Counter()
        while steps < self.repeat and not (terminated or truncated):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += np.asarray(reward, float).item()
            steps += 1
            if counted:
                events.update(info.get("events", {}))
                info = {**info, "events": dict(events)}
        return obs, total, terminated, truncated, {**info, "env_steps": steps}


def draw(env: GymEnv) -> np.ndarray:
    try:
        frame = env.render()
    except CannotRender:
        raise
    except Exception as error:
        raise CannotRender(f"The environment could not draw itself ({describe(error)}).") from None
    if not isinstance(frame, np.ndarray) or frame.ndim != 3:
        raise CannotRender("The environment's render() must return an array [height, width, 3].")
    return frame


class Pixels(gym.ObservationWrapper[Any, Any, Any]):
    """Observe the rendered picture in place of the state."""

    def __init__(self, env: GymEnv):
        super().__init__(env)
        env.reset(seed=0)
        self.observation_space = gym.spaces.Box(0, 255, draw(env).shape, np.uint8)

    def observation(self, observation: Any) -> np.ndarray:
        return draw(self.env)


class GymBatch(BatchedEnv):
    """Environments stepped one after another in this process. `first` numbers the first one."""

    def __init__(self, factory: Factory, count: int, seed: int, first: int = 0):
        super().__init__(count, seed)
        self.slots: list[Slot]
        with ExitStack() as on_failure:  # an environment may own a process
            made = (on_failure.enter_context(closing(factory())) for _ in range(count))
            envs = list(enumerate(made, first))
            if isinstance(envs[0][1], gym.Env):
                self.spec = Slot.spec_of(envs[0][1])
                self.slots = [Slot(env, self.spec, i, seed) for i, env in envs]
            else:
                self.spec, limit = TeamSlot.spec_of(envs[0][1]), factory.time_limit
                self.slots = [TeamSlot(env, self.spec, i, seed, limit) for i, env in envs]
            self.starts = getattr(getattr(envs[0][1], "unwrapped", envs[0][1]), "starts", None)
            on_failure.pop_all()

    def reset(self) -> Observation:
        return stack([slot.reset() for slot in self.slots])

    def start(self, worlds: np.ndarray, starts: np.ndarray) -> Observation:
        for index, start in zip(worlds, starts, strict=True):
            self.slots[index].reset(start)
        return stack([slot.obs for slot in self.slots])

    def step(self, actions: np.ndarray) -> Step:
        outcomes = [slot.step(own) for slot, own in zip(self.slots, actions, strict=True)]
        reward, terminated, truncated, steps = map(np.array, zip(*outcomes, strict=True))
        obs, reward = stack([slot.obs for slot in self.slots]), reward.astype(np.float32)
        step = Step(obs, reward, terminated, truncated, obs, int(steps.sum()))
        if self.spec.events:
            step.events = np.array([slot.events for slot in self.slots], np.float32)
        for index in np.flatnonzero(step.ended):
            step.episodes.append(self.slots[index].record())
            self.slots[index].reset()
        if step.episodes:
            step.obs = stack([slot.obs for slot in self.slots])
        return step

    def state_dict(self) -> dict[str, Any]:
        return {"slots": [slot.state() for slot in self.slots]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        restored = [slot.restore(s) for slot, s in zip(self.slots, state["slots"], strict=True)]
        return all(restored)

    def render(self) -> np.ndarray:
        return draw(self.slots[0].env)

    def close(self) -> None:
        for slot in self.slots:
            slot.env.close()
