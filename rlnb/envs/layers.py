"""Looking through the wrappers around an outside environment, and adding the user's own."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlnb.runs.errors import BadInput, describe

Wrappers = list[tuple[Any, dict[str, Any]]]  # each with its arguments
_LIMITS = ("_max_episode_steps", "max_episode_steps", "max_steps", "max_cycles")


def layers(env: Any) -> Iterator[Any]:
    """The environment, and all that it wraps."""
    while env is not None:
        yield env
        own = getattr(env, "__dict__", {})
        env = next((own[name] for name in ("env", "aec_env", "vector") if name in own), None)


def own_limit(env: Any) -> int:
    """The most steps that it says an episode takes, or 0."""
    said = (getattr(layer, name, None) for layer in layers(env) for name in _LIMITS)
    return max((limit for limit in said if isinstance(limit, int)), default=0)


def wrap(env: Any, wrappers: Wrappers) -> Any:
    for wrapper, arguments in wrappers:
        try:
            env = wrapper(env, **copy.deepcopy(arguments))
        except Exception as error:
            env.close()
            name = getattr(wrapper, "__name__", wrapper)
            raise BadInput(
                f"The wrapper {name} failed on this task with the arguments {arguments}: "
                f"{describe(error)}. Give them as {{module:Class: {{argument: value}}}}."
            ) from None
    return env


def check_statistics(env: Any, refuse: bool) -> None:
    """Running statistics live in one copy: evaluation and a stored policy would not have them."""
    for layer in layers(env):
        kinds = {type(value).__name__ for value in getattr(layer, "__dict__", {}).values()}
        if "RunningMeanStd" in kinds and getattr(layer, "update_running_mean", True):
            message = (
                f"{type(layer).__name__} keeps running statistics, which evaluation and a resumed "
                "run would not have, so scores would be wrong. Remove it: rlnb standardises "
                "observations and returns itself, and stores their statistics with the policy."
            )
            if refuse:
                env.close()
                raise BadInput(message)
            warnings.warn(message, stacklevel=2)


def actions_of(env: Any) -> spaces.Space[Any]:
    """ClipAction declares no bounds, but those that it clips to are all that is worth trying."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.ClipAction) and layer.action_space == env.action_space:
            return actions_of(layer.env)
    return env.action_space


class Tally(gym.Wrapper[Any, Any, Any, Any]):
    """Beneath `train_wrappers`, it keeps the task's own score, and sees when it really restarts."""

    restarts, score, length = 0, 0.0, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.restarts, self.score, self.length = self.restarts + 1, 0.0, 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        outcome: Any = self.env.step(action)
        self.score, self.length = self.score + number(outcome[1]), self.length + 1
        return outcome


def number(reward: Any) -> float:
    """A reward may come as a scalar of any type, or as an array of one entry."""
    return reward if isinstance(reward, float) else np.asarray(reward, float).item()
