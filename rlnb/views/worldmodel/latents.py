"""Asking a world model what it makes of an episode."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.acting import tensors
from rlnb.rl.storage import Rows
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


def record(method: Any, decisions: int, seed: int = 0) -> Rows:
    """An episode of the final policy, or its first `decisions`: [T, ...], as replay holds them."""
    turns, spec = episode(method, method.policy(), decisions, seed), method.spec
    rows = [as_row(turns[0].obs, spec, None, 0)]
    rows += [as_row(t.step.final_obs, spec, t.action, t.step.reward[0, 0]) for t in turns]
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}


def filtered(model: Any, rows: Rows) -> Tensor:
    """The states [T, Z] of a model that sees every row, and remembers what it would in acting."""
    if not (half := model.memory_span // 2):
        return _remembering_all(model, rows)
    states = [_remembering_all(model, rows, slice(2 * half))]
    for start in range(half, len(rows["first"]) - half, half):
        states.append(_remembering_all(model, rows, slice(start, start + 2 * half))[half:])
    return torch.cat(states)


def _remembering_all(model: Any, rows: Rows, part: slice = slice(None)) -> Tensor:
    batch = tensors({key: value[part, None] for key, value in rows.items()}, model)
    z, _ = model.observe(model.prepare(batch), batch["action"], batch["first"], sample=False)
    return z[:, 0]


def dreamt(model: Any, rows: Rows, seen: int) -> Tensor:
    """The states [T, Z] of a model that sees the first `seen` rows, and then only the actions."""
    states = list(filtered(model, rows)[:seen])
    for action in torch.as_tensor(rows["action"][seen:]):
        states.append(model.rssm.imagine(states[-1][None], action[None], sample=False)[0])
    return torch.stack(states)


def decoded(model: Any, z: Tensor) -> Rows:
    """The observations and rewards that states stand for, in the environment's own units."""
    found = model.decode(z) | {"reward": model.reward(z) * model.reward_scale}
    return {key: value.numpy() for key, value in found.items()}
