"""Making one Gymnasium or PettingZoo environment, with its wrappers and its time limit."""

import copy
import inspect
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnb.envs import layers
from rlnb.envs.adapters import arcade, dmc, opengl, vector
from rlnb.envs.adapters.gym_batch import ActionRepeat, as_pixels
from rlnb.envs.base import CannotRender
from rlnb.envs.names import find_wrappers, locate
from rlnb.envs.observations import IMAGE_SIDE
from rlnb.envs.reading import Reading
from rlnb.runs.errors import BadInput
from rlnb.runs.inventory import Inventory
from rlnb.runs.ownership import is_users, patches
from rlnb.runs.settings import Settings, is_team


@dataclass
class Recipe:
    """It can be sent to a worker process."""

    source: Any
    arguments: dict[str, Any]
    wrappers: layers.Wrappers
    train_wrappers: layers.Wrappers
    action_repeat: int
    time_limit: int
    own_limit_wins: bool
    pixels: bool
    reading: Reading

    @classmethod
    def of(cls, s: Settings, training: bool = False) -> "Recipe":
        return cls(
            locate(s.env, s.frame_side if s.reading_rules > 1 else None),
            s.env_args,
            find_wrappers(s.wrappers),
            find_wrappers(s.train_wrappers if training else []),
            s.action_repeat,
            s.time_limit,
            s.time_limit_yields,
            getattr(s, "obs", "state") == "pixels",
            Reading(s.reading_rules, s.read_as, s.frame_side, s.action_range),
        )

    def limit_of(self, env: Any) -> int:
        return max(self.time_limit, layers.own_limit(env) if self.own_limit_wins else 0)

    def __call__(self, draws: bool = True) -> Any:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame complains into the report
        bare: Any = self._bare(copy.deepcopy(self.arguments), draws)
        if isinstance(bare, gym.vector.VectorEnv):
            bare = vector.single(bare)
        if not isinstance(bare, gym.Env) and not is_team(bare):
            raise BadInput(
                f"env made a {type(bare).__name__}, which is no Gymnasium or PettingZoo "
                "environment. Subclass gymnasium.Env, or PettingZoo's ParallelEnv or AECEnv."
            )
        _let_it_draw(bare)
        env = layers.wrap(bare, self.wrappers)
        if is_team(env):
            if self.action_repeat > 1:
                raise BadInput("A team's actions cannot be held. Leave action_repeat at 1.")
            return self._for_training(env)
        if self.pixels and env.observation_space != bare.observation_space:
            raise BadInput(
                "obs = pixels would replace what the wrappers make of the observation. Use obs = "
                "state, and put gymnasium.wrappers:AddRenderObservation first among them."
            )
        env = self._for_training(gym.wrappers.TimeLimit(env, self.limit_of(env)))
        env = ActionRepeat(env, self.action_repeat)
        try:
            return as_pixels(env) if self.pixels else env
        except CannotRender as error:
            raise BadInput(f"obs = pixels needs pictures. {error} Or use obs = state.") from None

    def _for_training(self, task: Any) -> Any:
        env = task
        if self.train_wrappers:
            env = layers.wrap(task if is_team(task) else layers.Tally(task), self.train_wrappers)
            if _spaces(env) != _spaces(task):
                env.close()
                raise BadInput(
                    "train_wrappers change the task's spaces, so the policy could not play it "
                    "without them. Move those that do to wrappers."
                )
        layers.check_statistics(env, refuse=self.reading.release > 1)
        return env

    def inventory(self) -> Inventory:
        found = inventory_of(self.source, self.arguments)
        for wrapper, _ in self.wrappers + self.train_wrappers:
            if is_users(getattr(wrapper, "func", wrapper)):  # the settings name any other
                found.add(f"the wrapper {getattr(wrapper, '__name__', '')}", wrapper)
            _add_patches(found, wrapper)
        return found

    def parts(self) -> dict[str, str]:
        """Of the environment's code, as the process that asks has it."""
        return self.inventory().parts

    def _bare(self, arguments: dict[str, Any], draws: bool) -> object:
        source = self.source
        if isinstance(source, str) and source.startswith("doom:"):
            from rlnb.envs.doom.game import Doom

            return Doom(source, **arguments)
        if isinstance(source, str) and source.startswith("smac:"):
            from rlnb.envs.adapters.smac import SMAC

            return SMAC(source, **arguments)
        if isinstance(source, str):
            side = {"side": IMAGE_SIDE} if self.pixels else {}
            return dmc.ControlEnv(source, **side | arguments)
        if is_team(source):
            if arguments:
                raise BadInput("env is an object that is already made. Leave env_args empty.")
            return copy.deepcopy(source)
        registered = isinstance(source, EnvSpec)
        maker = _creator(source.entry_point) if registered else source
        make: Any = partial(gym.make, source, disable_env_checker=True) if registered else maker
        can_draw = "rgb_array" in getattr(maker, "metadata", {}).get("render_modes", ())
        if not draws:
            return make(**arguments)
        if can_draw and (registered or "render_mode" in inspect.signature(maker).parameters):
            arguments = {"render_mode": "rgb_array"} | arguments
        elif inspect.isfunction(maker):  # it cannot say whether it draws
            with suppress(TypeError):
                return make(**{"render_mode": "rgb_array"} | arguments)
        return make(**arguments)


def _spaces(env: Any) -> list[Any]:
    if not is_team(env):
        return [env.observation_space, env.action_space]
    return [(env.observation_space(name), env.action_space(name)) for name in env.possible_agents]


def _let_it_draw(env: Any) -> None:
    """A function that takes no `render_mode` may still have made a task that can draw."""
    is_blind = isinstance(env, gym.Wrapper) and env.render_mode is None
    if is_blind and "rgb_array" in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = "rgb_array"


def inventory_of(source: Any, arguments: Mapping[str, Any]) -> Inventory:
    """The code and values behind what `locate` gave. Engines and installed tasks have few."""
    found = Inventory({})
    if isinstance(source, partial) and source.func.__module__ == arcade.__name__:
        source = gym.registry.get(source.args[0], "")
    if isinstance(source, EnvSpec):
        _add_registration(found, source)
    elif not isinstance(source, str):
        found.add("env", source)
        _add_patches(found, source)
    # A function may call gym.make on a name in its code or in its arguments.
    named = found.words | {value for value in arguments.values() if isinstance(value, str)}
    for name in sorted(named & gym.registry.keys() - {getattr(source, "id", "")}):
        with suppress(Exception):
            _add_registration(found, gym.registry[name])
    return found


def _creator(entry_point: Any) -> Any:
    if isinstance(entry_point, str) and "mujoco" in entry_point:
        opengl.backend()
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _add_registration(found: Inventory, spec: EnvSpec) -> None:
    wrappers = [(_creator(each.entry_point), each.kwargs) for each in spec.additional_wrappers]
    entry = _creator(spec.entry_point)
    found.add(
        f"the registration of {spec.id}", (entry, spec.kwargs, spec.max_episode_steps, wrappers)
    )
    _add_patches(found, entry)


def _add_patches(found: Inventory, kind: Any) -> None:
    installed = (base for base in getattr(kind, "__mro__", ()) if not is_users(base))
    for name, patch in patches(installed):
        found.add(name, patch)
