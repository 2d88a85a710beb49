"""`Spec.act` in torch: from a method's action to the library's, with an array for each part."""

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.actions import UNBOUNDED, Part
from rlnb.envs.spaces import Spec

LARGEST = float(np.finfo(np.float32).max)


def act(agent: Spec, row: Tensor, name: str) -> dict[str, Tensor]:
    """`row` [width] has an index for each choice, or else numbers."""
    if agent.action and not agent.action.is_plain:
        return _translate(agent.action, row, name)
    low, high = torch.tensor(agent.action_low), torch.tensor(agent.action_high)
    if not agent.discrete:
        scaled = low + (row.clamp(-1, 1) + 1) / 2 * (high - low)
        return {name: scaled.clamp(low, high).reshape(agent.action_shape)}
    if agent.action_shape:
        return {name: (low.long() + row).reshape(agent.action_shape)}
    places = torch.tensor(np.cumprod([1, *agent.classes[:-1]]))
    return {name: (row * places).sum() + int(agent.action_low[0])}


def _translate(part: Part, row: Tensor, name: str) -> dict[str, Tensor]:
    if part.kind in ("dict", "tuple"):
        found: dict[str, Tensor] = {}
        shares = row.split([child.width for child in part.children])
        for child, share in zip(part.children, shares, strict=True):
            found |= _translate(child, share, f"{name}/{child.name}")
        return found
    if part.kind == "scores":
        row = torch.stack([each.argmax() for each in row.clamp(-1, 1).split(part.classes)])
    if part.kind == "numbers":
        values = _numbers(part, row.clamp(-1, 1))
    else:
        values = torch.tensor(part.low).long() + row
    return {name: values.reshape(part.shape or [])}


def _numbers(part: Part, row: Tensor) -> Tensor:
    def stretched(x: Tensor) -> Tensor:
        return part.reach * x * 10 ** (x.abs() - 1)

    low, high = (torch.tensor(np.clip(x, -LARGEST, LARGEST)).float() for x in (part.low, part.high))
    has_low, has_high = low > -UNBOUNDED, high < UNBOUNDED
    floor, ceiling = low * has_low, high * has_high
    values = torch.where(has_high, ceiling - stretched((1 - row) / 2), stretched(row))
    values = torch.where(has_low, floor + stretched((1 + row) / 2), values)
    values = torch.where(has_low & has_high, floor + (row + 1) / 2 * (ceiling - floor), values)
    values = values.clamp(low, high)
    return values if np.dtype(part.dtype).kind == "f" else values.round().long()
