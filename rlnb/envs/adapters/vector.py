"""A Gymnasium vector environment as a single one. A run decides how many copies it needs, and
restarts each from a seed of its own, which a vector environment cannot do."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate


def single(vector: Any) -> gym.Env[Any, Any]:
    if not isinstance(vector, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        return FirstCopy(vector)
    vector.close()
    return vector.env_fns[0]()


class FirstCopy(gym.Env[Any, Any]):
    """For one with wrappers or rules of its own. Its other copies get the first one's actions."""

    def __init__(self, vector: Any):
        self.vector, self.metadata = vector, dict(vector.metadata)
        self.observation_space = vector.single_observation_space
        self.action_space, self.render_mode = vector.single_action_space, vector.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # With one seed for all they stay alike, so what is legal in the first is legal in each.
        inner = self.vector.unwrapped
        alike = isinstance(inner, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
        seeds = [seed] * self.vector.num_envs if alike else seed
        obs, info = self.vector.reset(seed=seeds, options=options)
        return self._first(obs), _first_info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        count, space = self.vector.num_envs, self.action_space
        empty: Any = create_empty_array(space, count)
        actions = concatenate(space, [action] * count, empty)
        obs, reward, terminated, truncated, info = self.vector.step(actions)
        seen, info = self._first(obs), _first_info(info)
        if "final_obs" in info:  # it has restarted within the step
            seen, info = info["final_obs"], info.get("final_info", {})
        return seen, float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def _first(self, obs: Any) -> Any:
        return next(iter(iterate(self.vector.observation_space, obs)))

    def render(self) -> Any:
        frames = self.vector.render()
        return frames and frames[0]

    def close(self) -> None:
        self.vector.close()


def _first_info(info: dict[str, Any]) -> dict[str, Any]:
    """Beside each entry, one with an underscore says which copies have it."""
    given = (key for key in info if not key.startswith("_") and info.get(f"_{key}", [True])[0])
    return {
        key: _first_info(info[key]) if isinstance(info[key], dict) else np.atleast_1d(info[key])[0]
        for key in given
    }
