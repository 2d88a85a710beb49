"""Asking a world model what it makes of an episode's rows [T, ...]."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.methods.worldmodel.acting import tensors
from rlnb.rl.replay import Replay
from rlnb.rl.storage import Rows

SEEN = 5  # rows that the model is shown before it dreams
KEPT = 20  # rows of each prediction that a run keeps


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
    for action in tensors(rows, model)["action"][seen:]:
        states.append(model.rssm.imagine(states[-1][None], action[None], sample=False)[0])
    return torch.stack(states)


def decoded(model: Any, z: Tensor) -> Rows:
    """The observations and rewards that states stand for, in the environment's own units."""
    found = model.decode(z) | {"reward": model.reward(z) * model.reward_scale}
    return {key: value.cpu().numpy() for key, value in found.items()}


@torch.no_grad()
def latest_prediction(model: Any, replay: Replay) -> Rows:
    """The newest piece of an episode as `real/…`, and what the model dreams of it as `dream/…`."""
    if not (replay.streams and replay.length_of(0)):
        return {}
    tail = replay.history(0, slice(-KEPT, None))
    pieces = np.split(np.arange(len(tail["first"])), np.flatnonzero(tail["first"]))
    real = {key: value[max(pieces, key=len)] for key, value in tail.items()}
    both = {"real": real, "dream": decoded(model, dreamt(model, real, SEEN))}
    return {f"{side}/{key}": value for side, rows in both.items() for key, value in rows.items()}
