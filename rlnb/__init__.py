"""rlnb: a workbook for deep reinforcement learning. The public names are in docs/api.md."""

import importlib
from typing import Any

from rlnb.catalogue import METHODS as _METHODS
from rlnb.notebook.history import follow as _follow_cells

# Loaded on first use, so that `rlnb --help` and worker processes need not wait for torch.
_HOMES = {
    "configure": "notebook.parameters",
    "train": "notebook.train",
    "load": "training.run",
    "load_runs": "analysis.reading",
    "compare": "notebook.compare",
    "check_answer": "exercises.check",
    "setting": "runs.settings",
    "BadInput": "runs.errors",
    "RunFailed": "runs.errors",
    "Teacher": "methods.onpolicy.curriculum.teachers",
    "Starts": "envs.starts",
    "Method": "methods.base",
    "Settings": "runs.settings",
    "Policy": "rl.policies",
    "Actor": "rl.policies",
    "ActorPolicy": "rl.policies",
    "Collector": "rl.rollouts",
    "Replay": "rl.replay",
    "TransitionReplay": "rl.transitions",
    "ReactivePolicy": "rl.policies",
    "Encoder": "nn.encoder",
    "mlp": "nn.layers",
    "residual_mlp": "nn.layers",
    "Optimiser": "nn.optimiser",
    "TanhNormal": "rl.distributions",
    "LastingNoise": "rl.noise",
    "soft_update": "rl.targets",
    "elites": "training.elites",
    "advantages": "rl.returns",
    "make_env": "envs.make",
    "Team": "envs.spaces",
    "lambda_return": "rl.returns",
    "BatchedEnv": "envs.base",
    "Episode": "envs.base",
    "Step": "envs.base",
    "Spec": "envs.spaces",
    "LifeLoss": "envs.adapters.arcade",
}
_HOMES |= {name: module.removeprefix("rlnb.") for module, name in _METHODS.values()}
__all__ = list(_HOMES)
_follow_cells()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlnb' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rlnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
