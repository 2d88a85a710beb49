"""What each entry of an observation is taken for. A space does not say, so these are guesses:
every run shows them, and the setting `read_as` overrules them."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlnb.envs.observations import IMAGE_SIDE, MASK, Leaf, height_axis
from rlnb.runs.errors import BadInput, nearest

INFO_MASK = f"info/{MASK}"
LEAST_SIDE, MOST_CHANNELS = 16, 32  # of an image
# MiniGrid declares its codes just as a colour image would be. Its largest grid has a side of 25.
LEAST_COLOUR_SIDE = 32
_PICTURE = re.compile("image|pixel|rgb|depth|screen|camera", re.IGNORECASE)
_ARRAYS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


@dataclass(frozen=True)
class Reading:
    """The settings that say how a task is read. `release` 1 has the rules of that release."""

    release: int = 2
    read_as: Mapping[str, str] = field(default_factory=dict)
    image_side: int = IMAGE_SIDE
    action_range: float = 10

    def leaves(self, space: spaces.Space[Any], path: list[str | int]) -> Iterator[Leaf]:
        leaf = Leaf(path, [])
        asked = self.read_as.get(leaf.name)
        named_mask = path == [MASK] if self.release == 1 else path[-1:] == [MASK]
        if asked in ("left out", "mask") or (named_mask and not asked):
            yield replace(leaf, kind=asked or "mask")
        elif isinstance(space, spaces.Dict | spaces.Tuple):
            children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
            for key, child in children:
                yield from self.leaves(child, [*path, key])
        elif isinstance(space, _ARRAYS):
            yield self._array(space, replace(leaf, shape=list(space.shape or ())), asked)
        elif isinstance(space, spaces.Sequence | spaces.Graph | spaces.OneOf) or asked:
            raise BadInput(
                f"The observation space {space} is not supported, since it has no fixed shape. Pad "
                "it to a Box in a gymnasium.ObservationWrapper, and name that in wrappers. Or do "
                f"without it: read_as = {{{leaf.name}: left out}}."
            )
        else:  # text, and spaces of a library's own, such as MiniGrid's mission
            yield replace(leaf, kind="left out")

    def _array(self, space: Any, leaf: Leaf, asked: str | None) -> Leaf:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and not asked:
            classes = space.n if isinstance(space, spaces.Discrete) else space.nvec
            starts = np.ravel(space.start).tolist()
            return replace(leaf, classes=np.ravel(classes).tolist(), starts=starts, kind="numbers")
        axes = len(leaf.shape)
        kind = asked or {2: "entities", 3: "board"}.get(axes, "numbers")
        if isinstance(space, spaces.Box) and not asked and self._is_image(space, leaf):
            kind = "image"
        has_black = isinstance(space, spaces.Box) and bool(np.isfinite(space.low).all())
        needs = {
            "image": (2 <= axes <= 4 and has_black, "a Box of 2 to 4 axes, with a lower bound"),
            "board": (axes in (2, 3), "an array of 2 or 3 axes"),
            "entities": (axes == 2, "an array of 2 axes"),
        }
        if kind in needs and not needs[kind][0]:
            raise BadInput(
                f"read_as takes {leaf.name} for {kind}, which has to be {needs[kind][1]}. "
                f"It is {space}. Read it as numbers."
            )
        if kind == "image":
            bounds = [space.low.min().item(), space.high.max().item()]
            return replace(leaf, kind=kind, image_range=bounds, side=self.image_side)
        return replace(leaf, kind=kind)

    def _is_image(self, space: spaces.Box, leaf: Leaf) -> bool:
        shape, bounds = space.shape, (space.low.min(initial=0), space.high.max(initial=0))
        if not 2 <= len(shape) <= 4 or not np.isfinite(space.low).all():
            return False
        if self.release == 1:
            channels, *sides = sorted((1, *shape))[-3:]
            return len(shape) < 4 and min(sides) >= 16 and channels <= 4
        top = height_axis(shape)
        channels = math.prod(shape[:top] + shape[top + 2 :])
        may_be_codes = space.dtype.kind != "f" and 3 in shape[:top] + shape[top + 2 :]
        least = LEAST_COLOUR_SIDE if may_be_codes else LEAST_SIDE
        if min(shape[top : top + 2]) < least or channels > MOST_CHANNELS:
            return False
        if space.dtype.kind != "f":  # with other bounds they are codes, which cannot be averaged
            return bounds == (0, 255)
        is_large = min(shape[top : top + 2]) >= LEAST_COLOUR_SIDE  # or it may be a board's planes
        shaded = is_large and len(shape) > 2 and bounds in ((0, 1), (-1, 1), (0, 255))
        return shaded or bool(_PICTURE.search(leaf.name))

    def check_names(self, names: list[str]) -> None:
        for name in self.read_as.keys() - {*names, INFO_MASK}:
            raise BadInput(f"read_as names {name!r}, which is no entry. {nearest(name, names)}")
        if self.read_as.get(INFO_MASK, "mask") not in ("mask", "left out"):
            raise BadInput(f"read_as can take {INFO_MASK} for a mask, or have it left out.")

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """For a `BatchedEnv`, which makes its own spec."""
        token = _DEFAULT.set(self)
        try:
            yield
        finally:
            _DEFAULT.reset(token)


_DEFAULT: ContextVar[Reading | None] = ContextVar("reading", default=None)


def default_reading() -> Reading:
    return _DEFAULT.get() or Reading()
