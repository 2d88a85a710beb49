"""What a method knows of a task's observations and actions. It is stored with the weights,
so that a policy can play without the environment that it was trained on."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from PIL import Image

from rlnb.runs.errors import BadInput, RunFailed

Observation = dict[str, np.ndarray]
VECTOR = "vector"
IMAGE_SIDE = 64
_SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of these"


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
        if self.classes:
            values = array.ravel() - np.array(self.starts)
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
        planes = (Image.fromarray(plane) for plane in np.moveaxis(array, 2, 0))
        size = (IMAGE_SIDE, IMAGE_SIDE)
        return np.stack([np.asarray(p.resize(size, Image.Resampling.BOX)) for p in planes], -1)


def _leaves(space: spaces.Space[Any], path: list[str | int]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, child in children:
            yield from _leaves(child, [*path, key])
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
        raise BadInput(f"The observation space {space} is not supported. Use {_SUPPORTED}.")


def _is_image(space: spaces.Box) -> bool:
    """Two sides of 16 or more, up to four channels, and a value that is black."""
    *channels, height, width = sorted((1, 1, *space.shape))[-3:]
    shaped = len(space.shape) in (2, 3) and min(height, width) >= 16 and channels[0] <= 4
    return shaped and bool(np.isfinite(space.low).all())


@dataclass(frozen=True)
class Spec:
    """The observations and actions of a task, as methods see them.

    Methods act with an index below `action_size`, or with that many numbers in [-1, 1].
    """

    leaves: list[Leaf]
    discrete: bool
    action_low: list[float]
    action_high: list[float]
    action_shape: list[int]
    action_dtype: str

    @classmethod
    def from_spaces(cls, observation: spaces.Space[Any], action: spaces.Space[Any]) -> Self:
        leaves = list(_leaves(observation, []))
        if not leaves:
            raise BadInput(f"The observation space {observation} is empty. Use {_SUPPORTED}.")
        if isinstance(action, spaces.Discrete):
            first = int(action.start)
            return cls(leaves, True, [first], [first + int(action.n) - 1], [], "int64")
        if isinstance(action, spaces.Box) and action.is_bounded() and action.dtype.kind == "f":
            low, high = action.low.ravel().tolist(), action.high.ravel().tolist()
            return cls(leaves, False, low, high, list(action.shape), str(action.dtype))
        raise BadInput(
            f"The action space {action} is not supported. Use Discrete, or a Box of floats with "
            "finite bounds; a gymnasium.ActionWrapper can translate."
        )

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "leaves": [Leaf(**leaf) for leaf in stored["leaves"]]})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def action_size(self) -> int:
        return (
            int(self.action_high[0] - self.action_low[0]) + 1
            if self.discrete
            else len(self.action_low)
        )

    @property
    def vector_size(self) -> int:
        return sum(leaf.size for leaf in self.leaves if leaf.key == VECTOR)

    @property
    def images(self) -> dict[str, int]:
        """The number of channels of each image."""
        return {leaf.key: leaf.channels for leaf in self.leaves if leaf.key != VECTOR}

    def vector_names(self) -> list[str]:
        vectors = [leaf for leaf in self.leaves if leaf.key == VECTOR]
        return [f"{leaf.name}[{i}]" for leaf in vectors for i in range(leaf.size)]

    def observe(self, raw: Any) -> Observation:
        """One library observation as a float32 vector [D] and uint8 images [64, 64, C]."""
        seen = {leaf.key: leaf.read(raw) for leaf in self.leaves if leaf.image_range}
        if vectors := [leaf.read(raw) for leaf in self.leaves if not leaf.image_range]:
            seen[VECTOR] = np.concatenate(vectors)
        return seen

    def act(self, action: np.ndarray) -> Any:
        """One of a method's actions, in the library's own range and type."""
        if self.discrete:
            return int(action) + int(self.action_low[0])
        low, high = np.array(self.action_low), np.array(self.action_high)
        scaled = np.clip(low + (action + 1.0) / 2 * (high - low), low, high)
        return scaled.reshape(self.action_shape).astype(self.action_dtype)
