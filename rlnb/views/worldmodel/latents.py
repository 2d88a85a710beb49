"""An episode as the rows that a world model reads."""

from typing import Any

import numpy as np

from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.rl.storage import Rows
from rlnb.runs.errors import BadInput
from rlnb.training.run import Run
from rlnb.views.common.playing import episode


def as_row(obs: Observation, spec: Spec, action: np.ndarray | None, reward: float) -> Rows:
    """`action` is what the environment was given, or None at the start."""
    vector = np.zeros(spec.action_size) if action is None else action[0, 0]
    if spec.discrete and action is not None:
        pairs = zip(spec.classes, np.ravel(action[0, 0]), strict=True)
        vector = np.concatenate([np.arange(count) == choice for count, choice in pairs])
    row = {"action": vector.astype(np.float32), "reward": np.array(reward, np.float32)}
    return (
        {key: value[0, 0].copy() for key, value in obs.items()}
        | row
        | {"first": np.array(action is None)}
    )


def dreaming_method(run: Run) -> Any:
    """The run's method, if its model can show what it dreams."""
    method = run.method()
    if not hasattr(getattr(method, "model", None), "decode"):
        raise BadInput(
            f"{run.summary['method']} has no model that predicts observations, so it has no dream "
            "to show. Use this view on a run of dreamer, dreamer_v3 or planet."
        )
    return method


def record(method: Any, decisions: int, seed: int = 0) -> Rows:
    """An episode of the final policy, or its first `decisions`: [T, ...], as replay holds them."""
    turns, spec = episode(method, method.policy(), decisions, seed), method.spec
    rows = [as_row(turns[0].obs, spec, None, 0)]
    rows += [as_row(t.step.final_obs, spec, t.action, t.step.reward[0, 0]) for t in turns]
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}
