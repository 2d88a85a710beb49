"""Reading a library's observations into the arrays that methods see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlnb.runs.errors import BadInput, RunFailed

Observation = dict[str, np.ndarray]
VECTOR = "vector"  # all that is not an image, as float32
LEGAL = "legal"  # which choices are allowed now
ALIVE = "alive"  # False for an agent that has left the episode
STATE = "state"  # what only a central critic may see
IMAGE_SIDE = 64
SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of these"


@dataclass(frozen=True)
class Leaf:
    """One array of an observation. `path` leads to it through Dict and Tuple spaces."""

    path: list[str | int]
    shape: list[int]
    classes: list[int] | None = None  # for discrete entries, which become one-hot
    starts: list[int] | None = None
    image_range: list[float] | None = None  # for images: the values of black and white

    @property
    def name(self) -> str:
        return "/".join(map(str, self.path)) or "observation"

    @property
    def key(self) -> str:
        """Each image has its own entry in an `Observation`; all else is joined in one vector."""
        if self.path == ["action_mask"]:
            return LEGAL
        return f"image:{self.name}" if self.image_range else VECTOR

    @property
    def size(self) -> int:
        return sum(self.classes) if self.classes else int(np.prod(self.shape))

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] <= 4 < self.shape[2]

    @property
    def channels(self) -> int:
        return 1 if len(self.shape) == 2 else self.shape[0 if self.channels_first else 2]

    def read(self, raw: Any) -> np.ndarray:
        try:
            for part in self.path:
                raw = raw[part]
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
        if self.key == LEGAL:
            return array.ravel() > 0
        if self.classes:
            values = array.ravel() - np.array(self.starts)
            if (values < 0).any() or (values >= self.classes).any():
                raise RunFailed(f"{self.name} = {raw} lies outside its declared space")
            hot = [np.arange(n) == value for n, value in zip(self.classes, values, strict=True)]
            return np.concatenate(hot).astype(np.float32)
        return array.ravel()

    def _as_image(self, array: np.ndarray, black: float, white: float) -> np.ndarray:
        array = np.moveaxis(array, 0, 2) if self.channels_first else np.atleast_3d(array)
        if array.dtype != np.uint8 or (black, white) != (0, 255):
            # Depth without a far limit is squashed, so that near things keep their detail.
            above = np.maximum(array.astype(np.float32) - black, 0)
            unit = above / (white - black) if np.isfinite(white) else above / (1 + above)
            array = np.round(255 * unit.clip(0, 1)).astype(np.uint8)
        if array.shape[:2] == (IMAGE_SIDE, IMAGE_SIDE):
            return array
        from rlnb.envs.resize import resize

        return resize(np.ascontiguousarray(array), IMAGE_SIDE)


def leaves_of(space: spaces.Space[Any], path: list[str | int]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, child in children:
            yield from leaves_of(child, [*path, key])
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        classes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        starts = np.ravel(space.start).tolist()
        yield Leaf(path, list(space.shape or ()), np.ravel(classes).tolist(), starts)
    elif isinstance(space, spaces.Box) and _is_image(space):
        yield Leaf(
            path, list(space.shape), image_range=[space.low.min().item(), space.high.max().item()]
        )
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Leaf(path, list(space.shape))
    else:
        raise BadInput(f"The observation space {space} is not supported. Use {SUPPORTED}.")


def _is_image(space: spaces.Box) -> bool:
    """Two sides of 16 or more, up to four channels, and a value that is black."""
    *channels, height, width = sorted((1, 1, *space.shape))[-3:]
    shaped = len(space.shape) in (2, 3) and min(height, width) >= 16 and channels[0] <= 4
    return shaped and bool(np.isfinite(space.low).all())
