"""From the `env` setting to environments."""

import copy
import importlib.util
import inspect
import os
import sys
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnb.envs import dmc, opengl
from rlnb.envs.base import BatchedEnv, CannotRender
from rlnb.envs.gym_batch import ActionRepeat, GymBatch, GymEnv, Pixels
from rlnb.envs.spaces import IMAGE_SIDE
from rlnb.envs.workers import WorkerBatch
from rlnb.runs.errors import BadInput, describe, nearest
from rlnb.runs.settings import OBJECT_PREFIX, Settings, env_name


def locate(env: Any) -> Any:
    """What a name stands for: itself (dm_control), a Gymnasium spec, or the class as given.

    A spec, unlike an id registered in a notebook cell, means the same in a worker process.
    """
    if not isinstance(env, str) or env.startswith("dmc:"):
        return env
    if env.startswith(OBJECT_PREFIX):
        name = env.removeprefix(OBJECT_PREFIX)
        raise BadInput(
            f"The environment {name} is defined in a notebook or script, not in rlnb. "
            f"Define it and pass it: rlnb.load(folder, env={name})."
        )
    module, _, name = env.removeprefix("gym:").rpartition(":")
    if module and env.startswith("gym:"):
        if os.getcwd() not in sys.path:  # as in a notebook, modules beside the user count
            sys.path.append(os.getcwd())
        try:
            importlib.import_module(module)
        except Exception as error:
            raise BadInput(f"Cannot import {module!r} for {env!r}: {describe(error)}.") from None
    elif module or name not in gym.registry:
        control = dmc.names() if importlib.util.find_spec("dm_control") else []
        raise BadInput(f"Unknown environment {env!r}. {nearest(env, [*gym.registry, *control])}")
    if name not in gym.registry:
        raise BadInput(f"{module} registers no {name!r}. {nearest(name, gym.registry)}")
    return gym.registry[name]


def definition(env: Any) -> Any:
    """The class or function whose code is the environment, if it may be the user's own."""
    found = locate(env)
    if not isinstance(found, EnvSpec):
        return found
    entry = found.entry_point
    if isinstance(entry, str) and not entry.startswith("gymnasium."):
        return [load_env_creator(entry), found.kwargs, found.max_episode_steps]
    return [entry, found.kwargs, found.max_episode_steps] if callable(entry) else None


@dataclass
class Recipe:
    """Makes one Gymnasium environment. It can be sent to a worker process."""

    source: Any
    arguments: dict[str, Any]
    action_repeat: int
    time_limit: int
    pixels: bool

    @classmethod
    def of(cls, settings: Any) -> "Recipe":
        pixels = getattr(settings, "obs", "state") == "pixels"
        source = locate(settings.env)
        return cls(source, settings.env_args, settings.action_repeat, settings.time_limit, pixels)

    def __call__(self) -> GymEnv:
        env = self._bare(copy.deepcopy(self.arguments))
        if not isinstance(env, gym.Env):
            raise BadInput(f"env made a {type(env).__name__}, which is not a gymnasium.Env.")
        env = ActionRepeat(gym.wrappers.TimeLimit(env, self.time_limit), self.action_repeat)
        try:
            return Pixels(env) if self.pixels else env
        except CannotRender as error:
            raise BadInput(f"obs = pixels needs pictures. {error} Or use obs = state.") from None

    def _bare(self, arguments: dict[str, Any]) -> object:
        if isinstance(self.source, str):
            side = {"side": IMAGE_SIDE} if self.pixels else {}
            return dmc.ControlEnv(self.source, **side | arguments)
        maker, registered = self.source, isinstance(self.source, EnvSpec)
        if registered and isinstance(maker := self.source.entry_point, str):
            if "mujoco" in maker:
                opengl.backend()
            maker = load_env_creator(maker)
        draws = "rgb_array" in getattr(maker, "metadata", {}).get("render_modes", ())
        if draws and (registered or "render_mode" in inspect.signature(maker).parameters):
            arguments = {"render_mode": "rgb_array"} | arguments
        return (
            gym.make(self.source, disable_env_checker=True, **arguments)
            if registered
            else maker(**arguments)
        )


def is_batched(env: object) -> bool:
    return isinstance(env, type) and issubclass(env, BatchedEnv)


def make_batch(settings: Settings, count: int, seed: int, training: bool = False) -> BatchedEnv:
    """`count` environments. No seed gives training an episode that any seed gives evaluation."""
    seed = 2 * seed + (not training)
    try:
        recipe = Recipe.of(settings)
        if is_batched(settings.env):
            if settings.action_repeat > 1 or settings.workers or recipe.pixels:
                raise BadInput(
                    "A BatchedEnv steps and observes by itself: leave action_repeat, workers and "
                    "obs at their defaults, and give it options through env_args."
                )
            return settings.env(count, seed, **settings.env_args)
        if settings.workers:
            return WorkerBatch(recipe, count, seed, settings.workers)
        return GymBatch(recipe, count, seed)
    except BadInput:
        raise
    except Exception as error:
        given = f" with env_args {settings.env_args}" if settings.env_args else ""
        raise BadInput(f"Cannot make {env_name(settings.env)}{given}: {describe(error)}") from None
