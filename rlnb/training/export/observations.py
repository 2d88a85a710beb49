"""`Spec.observe` in torch: from a library's arrays, all as float32, to what a network reads."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlnb.envs.observations import LEGAL, MASK, VECTOR, Leaf, height_axis
from rlnb.envs.resize import spans
from rlnb.envs.spaces import Spec

Tensors = dict[str, Tensor]


def input_name(leaf: Leaf) -> str:
    return MASK if leaf.is_mask else "/".join(["observation", *map(str, leaf.path)])


def observe(agent: Spec, inputs: Tensors, prefix: str) -> Tensors:
    """One agent's vector [D], images [side, side, C] and legal actions [A]."""
    seen, vectors = {}, []
    for leaf in agent.leaves:
        raw = inputs[prefix + input_name(leaf)]
        if leaf.is_mask:
            seen[LEGAL] = raw > 0
        elif leaf.image_range:
            seen[leaf.key] = _image(leaf, raw, *leaf.image_range)
        elif leaf.classes and leaf.starts:
            for value, start, count in zip(raw.flatten(), leaf.starts, leaf.classes, strict=True):
                vectors.append((torch.arange(start, start + count) == value).float())
        else:
            vectors.append(raw.flatten())
    return seen | {VECTOR: torch.cat(vectors) if vectors else torch.zeros(0)}


def _image(leaf: Leaf, raw: Tensor, black: float, white: float) -> Tensor:
    top = height_axis(leaf.shape)
    height, width = leaf.shape[top : top + 2]
    image = raw.reshape(math.prod(leaf.shape[:top]), height, width, -1).permute(1, 2, 0, 3)
    above = (image.flatten(2) - black).clamp(min=0)
    unit = above / (white - black) if math.isfinite(white) else above / (1 + above)
    image = (255 * unit.clamp(0, 1)).round()
    if height == width == leaf.side:
        return image
    rows, columns = _covers(height, leaf.side), _covers(width, leaf.side)
    sums = rows @ image.permute(2, 0, 1) @ columns.T
    return (sums / rows.sum(1).outer(columns.sum(1)) + 0.5).floor().permute(1, 2, 0)


def _covers(length: int, side: int) -> Tensor:
    """[side, length]: which old pixels each new one is the mean of."""
    (starts, ends), old = spans(length, side), np.arange(length)
    return torch.tensor((starts[:, None] <= old) & (old < ends[:, None])).float()


def shrinking(length: int, side: int) -> Tensor:
    """[side, length]: the weights with which `images.shrink` averages along one axis."""
    pixels = torch.eye(length)[None, None]
    return F.interpolate(pixels, (side, length), mode="bilinear", antialias=True)[0, 0]


def shrink(image: Tensor, weights: Tensor) -> Tensor:
    """torch resizes bytes across and then down, and rounds after each."""
    across = (image.permute(2, 0, 1) @ weights.T + 0.5).floor()
    return (weights @ across + 0.5).floor().permute(1, 2, 0)


def focus_near(vectors: Tensor, task: Spec, near: float) -> Tensor:
    """`roles.focus_near`, for vectors [agents, D]."""
    parts = list(vectors.split([math.prod(shape) for shape in task.layout.values()], 1))
    for index, (name, shape) in enumerate(task.layout.items()):
        if name in task.offsets and shape[0]:
            entities, x = parts[index].unflatten(1, shape), task.offsets[name]
            far = entities[..., x : x + 2].square().sum(-1, keepdim=True).sqrt()
            stretched = entities[..., x : x + 2] * ((far / near).log1p() / (far + 1e-9))
            entities = torch.cat([entities[..., :x], stretched, entities[..., x + 2 :]], -1)
            far = torch.where(entities.square().sum(-1, keepdim=True) == 0, math.inf, far)
            order = far.topk(shape[0], 1, largest=False).indices
            parts[index] = entities.gather(1, order.expand_as(entities)).flatten(1)
    return torch.cat(parts, 1)
