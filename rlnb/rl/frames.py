"""Stacks of frames, stored so that a frame which several stacks share is there once."""

import sys
from typing import Any

import numpy as np

from rlnb.envs.observations import height_axis
from rlnb.envs.spaces import Spec
from rlnb.rl.replay import Replay


def stack_depths(spec: Spec) -> dict[str, int]:
    """Of each image that may be a stack, since it has an axis before its height."""
    images = (leaf for leaf in spec.leaves if leaf.image_range and height_axis(leaf.shape))
    return {leaf.key: leaf.shape[0] for leaf in images if leaf.shape[0] > 1}


def unstack(images: np.ndarray, depth: int) -> np.ndarray:
    """[..., side, side, depth · colours] -> [..., depth, side, side, colours]."""
    return np.moveaxis(images.reshape(*images.shape[:-1], depth, -1), -2, -4)


def count_new(before: np.ndarray, stack: np.ndarray) -> int:
    """How far `stack` has moved on from `before`. Only frames that are equal count as shared."""
    shifts = range(1, len(stack))
    return next((n for n in shifts if np.array_equal(before[n:], stack[:-n])), len(stack))


class Frames:
    """Numbers each frame as it comes. A stack is then the numbers of its frames."""

    def __init__(self, depth: int):
        self.depth, self.total, self.held = depth, 0, Replay(sys.maxsize)

    def put(self, images: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
        """The numbers [T, depth] of `images` [T, ...], which follow the stack with `numbers`."""
        before = None if numbers is None else self._read(numbers)
        known, found, fresh = [] if numbers is None else list(numbers), [], []
        for stack in unstack(images, self.depth):
            count = self.depth if before is None else count_new(before, stack)
            before, known = stack, [*known[count:], *range(self.total, self.total + count)]
            self.total += count
            found.append(known)
            fresh.append(stack[-count:])
        self.held.extend(0, {"frame": np.concatenate(fresh)})
        return np.array(found)

    def get(self, numbers: np.ndarray) -> np.ndarray:
        """[N, depth] -> images [N, side, side, depth · colours]."""
        stacks = np.moveaxis(self._read(numbers), 1, 3)
        return stacks.reshape(*stacks.shape[:3], -1)

    def forget_before(self, number: int) -> None:
        self.held.forget(0, len(self.held) - (self.total - number))

    def _read(self, numbers: np.ndarray) -> np.ndarray:
        return self.held.column("frame", 0, numbers - (self.total - len(self.held)))

    def state_dict(self) -> dict[str, Any]:
        return {"total": self.total, "held": self.held.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.total = state["total"]
        self.held.load_state_dict(state["held"])
