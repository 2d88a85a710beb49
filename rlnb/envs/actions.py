"""Between a library's action spaces and the two kinds that methods know: choices, or numbers."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlnb.runs.errors import BadInput

UNBOUNDED = 1e9  # no task means a bound this far out: it is a way to write infinity
MOST_CHOICES = 64  # a whole number with more values is treated as a quantity, and rounded


@dataclass(frozen=True)
class Part:
    """An action space, or a part of one. Its `kind` says how a method's action becomes its own.

    dict, tuple: `children`, side by side.
    choices: an index for each entry. switches: the same for MultiBinary, whose mask differs.
    numbers: one in [-1, 1] for each entry.
    scores: such a number for each choice, of which the highest is taken.
    """

    kind: str
    name: str | int = ""
    children: list["Part"] = field(default_factory=list)
    shape: list[int] | None = None  # None: one plain integer
    dtype: str = "int64"
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    reach: float = 0  # how far numbers go where there is no bound; 0 takes bounds as written

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Part":
        values: Any = {**stored, "children": list(map(cls.from_stored, stored["children"]))}
        return cls(**values)

    def ends(self) -> Iterator["Part"]:
        """The parts that have none of their own, in order."""
        if self.kind in ("dict", "tuple"):
            for child in self.children:
                yield from child.ends()
        else:
            yield self

    @property
    def discrete(self) -> bool:
        return all(end.kind in ("choices", "switches") for end in self.ends())

    @property
    def classes(self) -> list[int]:
        chosen = [end for end in self.ends() if end.kind != "numbers"]
        return [int(b - a) + 1 for end in chosen for a, b in zip(end.low, end.high, strict=True)]

    @property
    def width(self) -> int:
        """The length of a method's action."""
        return sum(sum(e.classes) if e.kind == "scores" else len(e.low) for e in self.ends())

    @property
    def unbounded(self) -> bool:
        return any(e.reach and max(map(abs, e.low + e.high)) >= UNBOUNDED for e in self.ends())

    @property
    def is_plain(self) -> bool:
        """Whether one linear map gives it, which `Spec` applies to a whole batch at once."""
        if self.kind == "numbers":
            return np.dtype(self.dtype).kind == "f" and not self.unbounded
        return self.kind in ("choices", "switches") and self.shape != []

    def translate(self, row: np.ndarray) -> Any:
        """A method's action [width], as a member of the library's space."""
        if self.kind in ("dict", "tuple"):
            shares = np.split(row, np.cumsum([child.width for child in self.children]))
            pairs = zip(self.children, shares[:-1], strict=True)
            own = {child.name: child.translate(share) for child, share in pairs}
            return own if self.kind == "dict" else tuple(own.values())
        if self.kind == "scores":
            row = np.array([each.argmax() for each in np.split(row, np.cumsum(self.classes)[:-1])])
        values = self._numbers(row) if self.kind == "numbers" else np.add(self.low, row)
        if self.shape is None:
            return int(values[0])
        return values.reshape(self.shape).astype(self.dtype)

    def _numbers(self, row: np.ndarray) -> np.ndarray:
        low, high, row = np.array(self.low, float), np.array(self.high, float), row.astype(float)
        has_low, has_high = low > -UNBOUNDED, high < UNBOUNDED
        floor, ceiling = np.where(has_low, low, 0), np.where(has_high, high, 0)
        values = np.select(
            [has_low & has_high, has_low, has_high],
            [
                floor + (row + 1) / 2 * (ceiling - floor),
                floor + self._stretched((1 + row) / 2),
                ceiling - self._stretched((1 - row) / 2),
            ],
            self._stretched(row),
        )
        return (values if np.dtype(self.dtype).kind == "f" else values.round()).clip(low, high)

    def _stretched(self, x: np.ndarray) -> np.ndarray:
        """[-1, 1] onto [-reach, reach], with ten times as fine a control near 0 as on average."""
        return self.reach * x * 10 ** (np.abs(x) - 1)

    def flags(self, mask: Any) -> np.ndarray:
        """A mask in any of Gymnasium's forms, or a flat one, as a flag for each choice."""
        if mask is None:
            return np.ones(sum(self.classes), bool)
        nested = self.kind == "tuple" and isinstance(mask, tuple | list)
        if (self.kind == "dict" and isinstance(mask, Mapping)) or (
            nested and len(mask) == len(self.children)
        ):
            return np.concatenate([child.flags(mask[child.name]) for child in self.children])
        flat = _flat(mask)
        if self.kind == "switches" and len(flat) == len(self.low):  # 0: off, 1: on, 2: either
            return np.stack([flat != 1, flat != 0], 1).ravel()
        if len(flat) != sum(self.classes):
            raise ValueError(f"it has {len(flat)} entries for {sum(self.classes)} choices")
        return flat > 0


def _flat(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        return np.concatenate([_flat(each) for each in mask])
    return np.asarray(mask, float).ravel()


def read_actions(space: spaces.Space[Any], reach: float) -> Part:
    """An action that mixes choices and numbers is all numbers: each choice gets a score."""
    whole = _part_of(space, "", reach)
    if not whole.width:
        raise BadInput(f"The action space {space} is empty. Give the agent something to choose.")
    return whole if whole.discrete else _with_scores(whole)


def _with_scores(part: Part) -> Part:
    kind = "scores" if part.kind in ("choices", "switches") else part.kind
    return replace(part, kind=kind, children=list(map(_with_scores, part.children)))


def _part_of(space: spaces.Space[Any], name: str | int, reach: float) -> Part:
    if isinstance(space, spaces.Dict):
        return Part("dict", name, [_part_of(child, key, reach) for key, child in space.items()])
    if isinstance(space, spaces.Tuple):
        return Part("tuple", name, [_part_of(child, i, reach) for i, child in enumerate(space)])
    shape, dtype = list(space.shape or ()), str(space.dtype)
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return Part("choices", name, [], None, dtype, [first], [first + int(space.n) - 1])
    if isinstance(space, spaces.MultiDiscrete):
        low, high = space.start.ravel().tolist(), (space.start + space.nvec - 1).ravel().tolist()
        return Part("choices", name, [], shape, dtype, low, high)
    if isinstance(space, spaces.MultiBinary):
        count = math.prod(shape)
        return Part("switches", name, [], shape, dtype, [0] * count, [1] * count)
    if not isinstance(space, spaces.Box):
        raise BadInput(
            f"The action space {space} is not supported. Use Box, Discrete, MultiDiscrete, "
            "MultiBinary, or a Dict or Tuple of these. A gymnasium.ActionWrapper that declares one "
            "of them can translate: name it in the setting wrappers."
        )
    # A stored run's JSON has no infinity.
    low, high = (
        x.astype(float).clip(-1e300, 1e300).ravel().tolist() for x in (space.low, space.high)
    )
    few = space.dtype.kind != "f" and bool((np.subtract(high, low) < MOST_CHOICES).all())
    return Part("choices" if few else "numbers", name, [], shape, dtype, low, high, reach)
