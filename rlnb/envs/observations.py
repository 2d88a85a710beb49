"""Reading a library's observations into the arrays that methods see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlnb.runs.errors import RunFailed

Observation = dict[str, np.ndarray]
VECTOR = "vector"  # all that is not an image, as float32
LEGAL = "legal"  # which choices are allowed now
ALIVE = "alive"  # False for an agent that has left the episode
STATE = "state"  # what only a central critic may see
IMAGE_SIDE = 64
MASK = "action_mask"  # what both libraries call it


def height_axis(shape: Sequence[int]) -> int:
    """Of an image, whose height and width are the two longest axes that lie side by side."""
    return max(range(len(shape) - 1), key=lambda axis: min(shape[axis : axis + 2]))


def planes_last(shape: Sequence[int], reading: int = 2) -> bool:
    """Of a board that is not square, the planes are the shorter of its outer axes."""
    square = shape[0] == shape[1] != shape[2]
    return square or (reading > 1 and shape[1] != shape[2] < shape[0])


@dataclass(frozen=True)
class Leaf:
    """One array of an observation. `path` leads to it through Dict and Tuple spaces."""

    path: list[str | int]
    shape: list[int]
    classes: list[int] | None = None  # for discrete entries, which become one-hot
    starts: list[int] | None = None
    image_range: list[float] | None = None  # for images: the values of black and white
    kind: str = ""  # numbers, entities, board, image or mask; or info, for a mask that comes there
    side: int = IMAGE_SIDE  # to which an image is resized

    @property
    def name(self) -> str:
        return "/".join(map(str, self.path)) or "observation"

    @property
    def is_mask(self) -> bool:
        return self.kind in ("mask", "info") or (not self.kind and self.path == [MASK])

    @property
    def key(self) -> str:
        """Each image has its own entry in an `Observation`; all else is joined in one vector."""
        if self.is_mask:
            return LEGAL
        return f"image:{self.name}" if self.image_range else VECTOR

    @property
    def size(self) -> int:
        return sum(self.classes) if self.classes else int(np.prod(self.shape))

    @property
    def channels(self) -> int:
        """Of an image: its colours, times the frames in its stack."""
        top = height_axis(self.shape)
        return math.prod(self.shape[:top] + self.shape[top + 2 :])

    def find(self, raw: Any) -> Any:
        for part in self.path:
            raw = raw[part]
        return raw

    def read(self, raw: Any) -> np.ndarray:
        try:
            raw = self.find(raw)
            array = np.asarray(raw) if self.image_range else np.asarray(raw, np.float32)
            # A scalar may come with or without an axis; anything larger must match.
            if array.size > 1 and list(array.shape) != self.shape:
                raise ValueError(f"got shape {array.shape}")
            array = array.reshape(self.shape)
        except (LookupError, TypeError, ValueError) as error:
            raise RunFailed(
                f"{self.name} does not match its declared shape {tuple(self.shape)}: {error}"
            ) from None
        if array.dtype != np.uint8 and not np.isfinite(array).all():
            raise RunFailed(f"the environment gave a non-finite observation ({self.name})")
        if self.image_range:
            return self._as_image(array, *self.image_range)
        if self.classes:
            values = array.ravel() - np.array(self.starts)
            if (values < 0).any() or (values >= self.classes).any():
                raise RunFailed(f"{self.name} = {raw} lies outside its declared space")
            hot = [np.arange(n) == value for n, value in zip(self.classes, values, strict=True)]
            return np.concatenate(hot).astype(np.float32)
        return array.ravel()

    def _as_image(self, array: np.ndarray, black: float, white: float) -> np.ndarray:
        if top := height_axis(self.shape):
            array = np.moveaxis(array, (top, top + 1), (0, 1))
        array = array.reshape(*array.shape[:2], -1)
        if array.dtype != np.uint8 or (black, white) != (0, 255):
            # Depth without a far limit is squashed, so that near things keep their detail.
            above = np.maximum(array.astype(np.float32) - black, 0)
            unit = above / (white - black) if np.isfinite(white) else above / (1 + above)
            array = np.round(255 * unit.clip(0, 1)).astype(np.uint8)
        if array.shape[:2] == (self.side, self.side):
            return array
        from rlnb.envs.resize import resize

        return resize(np.ascontiguousarray(array), self.side)
