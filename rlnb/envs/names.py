"""What the names in the settings `env`, `wrappers` and `train_wrappers` stand for."""

import importlib.util
import os
import pkgutil
import re
import sys
from functools import partial, reduce
from types import ModuleType
from typing import Any

import gymnasium as gym

from rlnb.envs.adapters import arcade, dmc
from rlnb.envs.layers import Wrappers
from rlnb.runs.errors import BadInput, describe, nearest
from rlnb.runs.ownership import is_users
from rlnb.runs.settings import OBJECT_PREFIX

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

# For each extra, the ids that need it, and the modules that it brings.
EXTRAS = {
    "atari": (
        r"ALE/.*|\w+NoFrameskip-v\d|(Pong|Breakout|Seaquest|SpaceInvaders)\w*-v\d",
        "ale_py cv2",
    ),
    "minatar": (r"minatar:.*|MinAtar/.*", "minatar"),
    "minigrid": (r"(MiniGrid|BabyAI)-.*", "minigrid"),
    "box2d": (r"(LunarLander|BipedalWalker|CarRacing)\w*-v\d", "Box2D"),
}


def _install(extra: str, env: str) -> BadInput:
    return BadInput(f'{env} needs a package that is not installed: pip install "rlnb[{extra}]"')


def _extra_for(env: str) -> str | None:
    """The extra that a name needs. It is refused if that is not installed."""
    for extra, (pattern, modules) in EXTRAS.items():
        if re.fullmatch(pattern, env):
            if not all(map(importlib.util.find_spec, modules.split())):
                raise _install(extra, env)
            return extra
    return None


def _import(module: str, env: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # as in a notebook, modules beside the user count
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(module)
    except Exception as error:
        package, missing, hint = module.rpartition(".")[0], getattr(error, "name", None), ""
        for extra in (name for name, (_, needs) in EXTRAS.items() if missing in needs.split()):
            raise _install(extra, env) from None
        if missing == module:  # often a version that has been replaced
            folders = getattr(sys.modules.get(package), "__path__", [])
            hint = nearest(module, (m.name for m in pkgutil.iter_modules(folders, f"{package}.")))
        if missing and not hint:
            own = module.split(".")[1] if module.startswith("pettingzoo.") else ""
            hint = (
                f'Try: pip install "pettingzoo[{own}]"' if own else "Install it, or mend the name."
            )
        message = f"Cannot import {module!r} for {env!r}: {describe(error)}. {hint}"
        raise BadInput(message.strip()) from None


def attribute(name: str) -> Any:
    """The class or function `module:name`.

    Opening a run calls what its settings name, so those must not reach just any installed function.
    """
    module, _, path = name.partition(":")
    found = _import(module, name)
    try:
        thing = reduce(getattr, path.split("."), found)
    except AttributeError:
        hint = nearest(path, dir(found))
        if module == "__main__":
            hint = "It belongs to a notebook or script: run the code that defines it first."
        raise BadInput(f"{module} has no {path!r}. {hint}") from None
    maker = getattr(thing, "func", thing)  # of a partial
    if not callable(thing) or not (is_users(maker) or _makes_environments(maker)):
        raise BadInput(
            f"{name} does not look like an environment, a wrapper, or a function that makes one. "
            "If it is, call it from a function in a module of your own, and name that."
        )
    return thing


def find_wrappers(named: list[Any]) -> Wrappers:
    entries: list[dict[str, Any]] = [
        {each: {}} if isinstance(each, str) else each for each in named
    ]
    return [(attribute(name), arguments) for entry in entries for name, arguments in entry.items()]


def _makes_environments(thing: Any) -> bool:
    """Whether it comes from, or from a module that uses, a library of environments."""
    near = [thing, *getattr(thing, "__globals__", {}).values()]
    near += [base for each in near if isinstance(each, type) for base in each.__mro__]
    homes = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "") for x in near
    )
    ours = str(getattr(thing, "__module__", "")).startswith("rlnb.")
    if ours and not isinstance(thing, type):
        return False
    return any(
        str(home).startswith(("gymnasium", "pettingzoo", "rlnb.envs.base")) for home in homes
    )


def locate(env: Any, atari_side: int | None = 84) -> Any:
    """What a name stands for: itself (dm_control), a Gymnasium spec, or a class or function.

    A spec, unlike an id registered in a notebook cell, means the same in a worker process.
    With no `atari_side`, a game's screen stays as Gymnasium gives it.
    """
    if not isinstance(env, str) or env.startswith(("dmc:", "doom:", "smac:")):
        return env
    if env in SIMULATORS:
        module, name = SIMULATORS[env].split(":")
        return getattr(importlib.import_module(f"rlnb.envs.simulators.{module}"), name)
    if env.startswith("battle:"):
        raise BadInput(f"Unknown map in {env!r}. Choose one of {', '.join(BATTLES)}.")
    if env.startswith("pz:"):
        found = _import(env.removeprefix("pz:"), env)
        if not callable(maker := getattr(found, "parallel_env", getattr(found, "env", None))):
            raise BadInput(
                f"{env!r} has no parallel_env or env. Name one like pz:mpe2.simple_tag_v4."
            )
        return maker
    if env.startswith(OBJECT_PREFIX):
        name = env.removeprefix(OBJECT_PREFIX)
        raise BadInput(
            f"The environment {name} is defined in a notebook or script, not in rlnb. "
            f"Define it and pass it: rlnb.load(folder, env={name})."
        )
    module, _, name = env.removeprefix("gym:").rpartition(":")
    if module in ("", "minatar"):
        return _by_usual_name(env.removeprefix("gym:"), atari_side)
    if module in ("mpe", "game", "boxes") and not env.startswith("gym:"):
        is_users_module = module in sys.modules or os.path.exists(f"{module}.py")
        if not is_users_module:
            raise _unknown(env)
    found = _import(module, env)
    if name in gym.registry:
        if "box2d" in str(gym.registry[name].entry_point):
            _extra_for(name)
        return gym.registry[name]
    if not env.startswith("gym:") and all(map(str.isidentifier, name.split("."))):
        return attribute(env)
    raise BadInput(f"{found.__name__} registers no {name!r}. {nearest(name, gym.registry)}")


def _by_usual_name(name: str, atari_side: int | None) -> Any:
    own = name in gym.registry and "gymnasium" not in str(gym.registry[name].entry_point)
    extra = None if own and not _is_extras(gym.registry[name]) else _extra_for(name)
    if extra == "minatar" and name not in gym.registry:
        game = re.sub(r"minatar[:/]|-v1$", "", name.lower()).replace("spacei", "space_i")
        if game not in arcade.MINATAR:
            known = (f"minatar:{each}" for each in arcade.MINATAR)
            raise BadInput(f"Unknown environment {name!r}. {nearest(name, known)}")
        return partial(arcade.MinAtar, game)
    if extra in ("atari", "minigrid"):
        _import(EXTRAS[extra][1].split()[0], name)
    if name not in gym.registry:
        raise _unknown(name)
    if "ale_py" in str(gym.registry[name].entry_point) and atari_side:
        return partial(arcade.atari, name, atari_side)
    if extra == "minigrid" and not gym.registry[name].additional_wrappers:
        return partial(arcade.minigrid, name)
    return gym.registry[name]


def _is_extras(spec: Any) -> bool:
    """A user may have registered a task of their own under a name like an extra's."""
    return str(spec.entry_point).startswith(("ale_py", "minigrid."))


def doom_names() -> list[str]:
    if not importlib.util.find_spec("vizdoom"):
        return []
    from rlnb.envs.doom import engine

    return engine.names()


def _unknown(env: str) -> BadInput:
    known = [*gym.registry, *SIMULATORS, *doom_names()]
    known += dmc.names() if importlib.util.find_spec("dm_control") else []
    return BadInput(f"Unknown environment {env!r}. {nearest(env, known)}")
