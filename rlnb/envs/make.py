"""From the `env` setting to environments."""

import copy
import importlib.util
import inspect
import os
import pkgutil
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnb.envs.adapters import dmc, opengl
from rlnb.envs.adapters.gym_batch import ActionRepeat, GymBatch, as_pixels
from rlnb.envs.adapters.workers import WorkerBatch
from rlnb.envs.base import BatchedEnv, CannotRender
from rlnb.envs.observations import IMAGE_SIDE
from rlnb.envs.simulators.base import Simulator
from rlnb.runs.errors import BadInput, OtherCode, describe, nearest
from rlnb.runs.inventory import Inventory
from rlnb.runs.ownership import is_users, patches
from rlnb.runs.settings import OBJECT_PREFIX, Settings, env_name, is_team

BATTLES = ["3m", "8m", "25m", "2s3z", "3s5z", "5m_vs_6m", "10m_vs_11m", "27m_vs_30m", "3s_vs_5z"]
BATTLES += ["3s5z_vs_3s6z", "6h_vs_8z"]
SIMULATORS = {
    "mpe:simple_spread": "particles:Spread",
    "mpe:simple_reference": "particles:Reference",
    "mpe:simple_speaker_listener": "particles:SpeakerListener",
    "mpe:sparse_spread": "particles:SparseSpread",
    "game:stag_hunt": "stag_hunts:StagHunt",
    "game:monster_hunt": "stag_hunts:MonsterHunt",
    "game:escalation": "stag_hunts:Escalation",
    "game:sokoban": "sokoban:Sokoban",
    "boxes:lock": "boxes:Lock",
    "boxes:blueprint": "boxes:Blueprint",
} | {f"battle:{name}": "battles:Battle" for name in BATTLES}


def _import(module: str, env: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # as in a notebook, modules beside the user count
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(module)
    except Exception as error:
        package, hint = module.rpartition(".")[0], ""
        if getattr(error, "name", None) == module:  # often a version that has been replaced
            folders = getattr(sys.modules.get(package), "__path__", [])
            hint = nearest(module, (m.name for m in pkgutil.iter_modules(folders, f"{package}.")))
        message = f"Cannot import {module!r} for {env!r}: {describe(error)}. {hint}"
        raise BadInput(message.strip()) from None


def locate(env: Any) -> Any:
    """What a name stands for: itself (dm_control), a Gymnasium spec, or a class or function.

    A spec, unlike an id registered in a notebook cell, means the same in a worker process.
    """
    if not isinstance(env, str) or env.startswith(("dmc:", "doom:", "smac:")):
        return env
    if env in SIMULATORS:
        module, name = SIMULATORS[env].split(":")
        return getattr(importlib.import_module(f"rlnb.envs.simulators.{module}"), name)
    if env.startswith("battle:"):
        raise BadInput(f"Unknown map in {env!r}. Choose one of {', '.join(BATTLES)}.")
    if env.startswith("pz:"):
        if not hasattr(found := _import(env.removeprefix("pz:"), env), "parallel_env"):
            raise BadInput(f"{env!r} has no parallel_env. Name one like pz:mpe2.simple_tag_v4.")
        return found.parallel_env
    if env.startswith(OBJECT_PREFIX):
        name = env.removeprefix(OBJECT_PREFIX)
        raise BadInput(
            f"The environment {name} is defined in a notebook or script, not in rlnb. "
            f"Define it and pass it: rlnb.load(folder, env={name})."
        )
    module, _, name = env.removeprefix("gym:").rpartition(":")
    if module and env.startswith("gym:"):
        _import(module, env)
    elif module or name not in gym.registry:
        from rlnb.envs.doom import engine

        known = [*gym.registry, *SIMULATORS, *engine.names()]
        known += dmc.names() if importlib.util.find_spec("dm_control") else []
        raise BadInput(f"Unknown environment {env!r}. {nearest(env, known)}")
    if name not in gym.registry:
        raise BadInput(f"{module} registers no {name!r}. {nearest(name, gym.registry)}")
    return gym.registry[name]


def inventory_of(source: Any, arguments: Mapping[str, Any]) -> Inventory:
    """The code and values behind what `locate` gave. Engines and installed tasks have few."""
    found = Inventory({})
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


@dataclass
class Recipe:
    """Makes one Gymnasium or PettingZoo environment. It can be sent to a worker process."""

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

    def __call__(self) -> Any:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame complains into the report
        env = self._bare(copy.deepcopy(self.arguments))
        if is_team(env) and not hasattr(type(env), "agent_iter"):
            if self.action_repeat > 1:
                raise BadInput("A team's actions cannot be held. Leave action_repeat at 1.")
            return env
        if not isinstance(env, gym.Env):
            raise BadInput(
                f"env made a {type(env).__name__}, which is neither a gymnasium.Env nor a "
                "PettingZoo ParallelEnv. From a PettingZoo module, use parallel_env."
            )
        env = ActionRepeat(gym.wrappers.TimeLimit(env, self.time_limit), self.action_repeat)
        try:
            return as_pixels(env) if self.pixels else env
        except CannotRender as error:
            raise BadInput(f"obs = pixels needs pictures. {error} Or use obs = state.") from None

    def parts(self) -> dict[str, str]:
        """Of the environment's code, as the process that asks has it."""
        return inventory_of(self.source, self.arguments).parts

    def _bare(self, arguments: dict[str, Any]) -> object:
        if isinstance(self.source, str) and self.source.startswith("doom:"):
            from rlnb.envs.doom.game import Doom

            return Doom(self.source, **arguments)
        if isinstance(self.source, str) and self.source.startswith("smac:"):
            from rlnb.envs.adapters.smac import SMAC

            return SMAC(self.source, **arguments)
        if isinstance(self.source, str):
            side = {"side": IMAGE_SIDE} if self.pixels else {}
            return dmc.ControlEnv(self.source, **side | arguments)
        if is_team(self.source):
            if arguments:
                raise BadInput("env is an object that is already made. Leave env_args empty.")
            return copy.deepcopy(self.source)
        registered = isinstance(self.source, EnvSpec)
        maker = _creator(self.source.entry_point) if registered else self.source
        draws = "rgb_array" in getattr(maker, "metadata", {}).get("render_modes", ())
        if draws and (registered or "render_mode" in inspect.signature(maker).parameters):
            arguments = {"render_mode": "rgb_array"} | arguments
        elif inspect.isfunction(maker) and not registered:  # it cannot say whether it draws
            with suppress(TypeError):
                return maker(**{"render_mode": "rgb_array"} | arguments)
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
        if is_batched(recipe.source):
            if settings.action_repeat > 1 or settings.workers or recipe.pixels:
                raise BadInput(
                    "A batched simulator steps and observes by itself: leave action_repeat, "
                    "workers and obs at their defaults, and give it options through env_args."
                )
            family, _, map_name = str(settings.env).partition(":")
            named = [map_name] if family == "battle" else []
            env = recipe.source(count, seed, *named, **settings.env_args)
            if isinstance(env, Simulator):
                env.time_limit = min(env.time_limit, settings.time_limit)
            return env
        if settings.workers:
            try:
                return WorkerBatch(recipe, count, seed, settings.workers)
            except OtherCode as error:
                warnings.warn(f"{error} So this process steps the environments.", stacklevel=2)
        return GymBatch(recipe, count, seed)
    except BadInput:
        raise
    except Exception as error:
        given = f" with env_args {settings.env_args}" if settings.env_args else ""
        raise BadInput(f"Cannot make {env_name(settings.env)}{given}: {describe(error)}") from None


def make_single(settings: Settings) -> Any:
    """One environment with its library's interface: Gymnasium's, or PettingZoo's for a team."""
    recipe = Recipe.of(settings)
    if not is_batched(recipe.source):
        return recipe()
    from rlnb.envs.adapters.standard import as_standard

    return as_standard(lambda seed: make_batch(settings, 1, seed))


def make_env(env: Any, **env_args: Any) -> Any:
    """Any task that the setting `env` can name, as a Gymnasium or PettingZoo environment."""
    return make_single(Settings.resolve(env=env, env_args=env_args))
