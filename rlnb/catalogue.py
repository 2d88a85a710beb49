"""The notebooks that ship with the package, and the method that each one trains."""

import importlib
import json
from pathlib import Path
from typing import Any

from rlnb.runs.errors import BadInput, nearest

METHODS = {
    "dreamer": ("rlnb.methods.worldmodel.dreamer", "Dreamer"),
    "planet": ("rlnb.methods.worldmodel.planet", "PlaNet"),
    "actor_pool": ("rlnb.methods.worldmodel.actor_pool", "ActorPool"),
    "plan2explore": ("rlnb.methods.worldmodel.plan2explore", "Plan2Explore"),
    "dreamer_v3": ("rlnb.methods.worldmodel.dreamer_v3", "DreamerV3"),
    "tdmpc2": ("rlnb.methods.worldmodel.tdmpc2", "TDMPC2"),
    "dqn": ("rlnb.methods.offpolicy.dqn", "DQN"),
    "sac": ("rlnb.methods.offpolicy.sac", "SAC"),
    "ppo": ("rlnb.methods.onpolicy.ppo", "PPO"),
    "mappo": ("rlnb.methods.onpolicy.mappo", "MAPPO"),
    "self_play": ("rlnb.methods.onpolicy.self_play", "SelfPlay"),
    "stag_hunt": ("rlnb.methods.onpolicy.rpg.method", "RPG"),
    "curriculum": ("rlnb.methods.onpolicy.curriculum.method", "Curriculum"),
    "doom_a2c": ("rlnb.methods.onpolicy.a2c.method", "A2C"),
    "doom_qd": ("rlnb.methods.onpolicy.qd.method", "QD"),
}


def method_of(notebook: str) -> Any:
    if notebook not in METHODS:
        raise BadInput(f"This rlnb has no method {notebook!r}. Upgrade it to open this run.")
    module, name = METHODS[notebook]
    return getattr(importlib.import_module(module), name)


def notebooks() -> dict[str, Path]:
    package = Path(__file__).parent  # a wheel has them inside the package, a checkout beside it
    folder = next(f for f in (package / "notebooks", package.parent / "notebooks") if f.is_dir())
    found = {path.stem: path for path in folder.glob("*.ipynb")}
    return {name: found[name] for name in ("start_here", "reinforce", *METHODS, "compare")}


def cells_of(notebook: str) -> list[dict[str, Any]]:
    return json.loads(notebooks()[notebook].read_bytes())["cells"]


def title_of(notebook: str) -> str:
    return cells_of(notebook)[0]["source"][0].strip("# \n")


def find_notebook(name: str, beside: Path = Path()) -> Path:
    """A notebook of ours by its name, or any notebook by its path."""
    if name in notebooks():
        return notebooks()[name]
    path = beside / Path(name).expanduser()
    for candidate in (path, Path(f"{path}.ipynb")):
        if candidate.is_file():
            return candidate
    near = [str(Path(name).parent / found.name) for found in path.parent.glob("*.ipynb")]
    raise BadInput(f"Unknown notebook {name!r}. {nearest(name, [*notebooks(), *near])}")
