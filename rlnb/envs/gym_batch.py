"""Gymnasium environments behind the batched interface."""

import zlib
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlnb.envs.base import BatchedEnv, CannotRender, Episode, Step, stack
from rlnb.envs.spaces import Observation, Spec
from rlnb.runs.errors import RunFailed, describe

GymEnv = gym.Env[Any, Any]
Factory = Callable[[], GymEnv]


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any]):
    """Hold each action and add up its rewards. `info["env_steps"]` says for how long."""

    def __init__(self, env: GymEnv, repeat: int):
        super().__init__(env)
        self.repeat = repeat

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total, steps, terminated, truncated = 0.0, 0, False, False
        while steps < self.repeat and not (terminated or truncated):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += np.asarray(reward, float).item()
            steps += 1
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


class _Slot:
    """One environment, with the actions that rebuild its open episode from its seed."""

    def __init__(self, env: GymEnv, spec: Spec, index: int, seed: int):
        self.env, self.spec, self.index, self.seed = env, spec, index, seed
        self.episode = -1
        self.actions: list[np.ndarray] = []
        self.obs: Observation = {}

    def reset(self) -> Observation:
        self.episode += 1
        self.actions, self.score, self.length = [], 0.0, 0
        drawn = np.random.SeedSequence([self.seed, self.index, self.episode]).generate_state(1)
        # Episodes keep the parity of the batch's seed: even for training, odd for evaluation.
        seed = int(drawn[0]) // 4 * 2 + self.seed % 2
        self.obs = self.spec.observe(self.env.reset(seed=seed)[0])
        return self.obs

    def step(self, action: np.ndarray) -> tuple[float, bool, bool, int]:
        raw, reward, terminated, truncated, info = self.env.step(self.spec.act(action))
        if not np.isfinite(np.float32(float(reward))):
            raise RunFailed(f"the environment gave a non-finite reward ({reward})")
        self.obs = self.spec.observe(raw)
        self.actions.append(np.array(action))
        self.score += float(reward)
        self.length += info["env_steps"]
        return (
            float(reward),
            bool(terminated),
            bool(truncated and not terminated),
            info["env_steps"],
        )

    def checksum(self) -> int:
        return zlib.crc32(b"".join(array.tobytes() for array in self.obs.values()))

    def state(self) -> dict[str, Any]:
        return {"episode": self.episode, "actions": np.array(self.actions), "obs": self.checksum()}

    def restore(self, state: dict[str, Any]) -> bool:
        self.episode = state["episode"]
        if self.episode < 0:
            return True
        self.episode -= 1
        self.reset()
        ended = any(any(self.step(action)[1:3]) for action in state["actions"])
        return not ended and self.checksum() == state["obs"]


class GymBatch(BatchedEnv):
    """Environments stepped one after another in this process. `first` numbers the first one."""

    def __init__(self, factory: Factory, count: int, seed: int, first: int = 0):
        super().__init__(count, seed)
        envs = [factory() for _ in range(count)]
        self.spec = Spec.from_spaces(envs[0].observation_space, envs[0].action_space)
        self.slots = [_Slot(env, self.spec, first + i, seed) for i, env in enumerate(envs)]

    def reset(self) -> Observation:
        return stack([slot.reset() for slot in self.slots])

    def step(self, actions: np.ndarray) -> Step:
        results = [slot.step(act[0]) for slot, act in zip(self.slots, actions, strict=True)]
        reward, terminated, truncated, steps = (
            np.array(x)[:, None] for x in zip(*results, strict=True)
        )
        obs = final_obs = stack([slot.obs for slot in self.slots])
        episodes = []
        for slot, ended in zip(self.slots, (terminated | truncated)[:, 0], strict=True):
            if ended:
                episodes.append(Episode(slot.index, slot.score, slot.length))
                slot.reset()
        if episodes:
            obs = stack([slot.obs for slot in self.slots])
        reward = reward.astype(np.float32)
        return Step(obs, reward, terminated, truncated, final_obs, int(steps.sum()), episodes)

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
