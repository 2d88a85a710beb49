"""rlnb: a workbook for deep reinforcement learning. The public names are in docs/api.md."""

import importlib
from typing import Any

from rlnb.workbook.history import follow as _follow_cells

# Loaded on first use, so that `rlnb --help` and worker processes need not wait for torch.
_HOMES = {
    "configure": "workbook.parameters",
    "train": "workbook.train",
    "load": "training.run",
    "load_runs": "analysis.reading",
    "compare": "workbook.compare",
    "setting": "runs.settings",
    "BadInput": "runs.errors",
    "RunFailed": "runs.errors",
    "Dreamer": "worldmodel.dreamer",
    "PlaNet": "worldmodel.planet",
    "ActorPool": "worldmodel.actor_pool",
    "Plan2Explore": "worldmodel.plan2explore",
    "PPO": "onpolicy.ppo",
    "MAPPO": "onpolicy.mappo",
    "RPG": "onpolicy.rpg",
    "Curriculum": "onpolicy.curriculum",
    "Teacher": "onpolicy.teachers",
    "Starts": "envs.starts",
    "A2C": "onpolicy.a2c",
    "QD": "onpolicy.qd",
    "elites": "training.elites",
    "advantages": "nn.returns",
    "make_env": "envs.make",
    "Team": "envs.spaces",
    "lambda_return": "nn.returns",
    "BatchedEnv": "envs.base",
    "Episode": "envs.base",
    "Step": "envs.base",
    "Spec": "envs.spaces",
}
__all__ = list(_HOMES)
_follow_cells()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlnb' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rlnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
