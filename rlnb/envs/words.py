"""How a task is read, in words."""

import math
from collections.abc import Mapping

from rlnb.envs.actions import Part
from rlnb.envs.observations import Leaf
from rlnb.envs.spaces import Spec, Team


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _entry(leaf: Leaf) -> str:
    shape = "×".join(map(str, leaf.shape))
    if leaf.image_range:
        seen = f"{leaf.side}×{leaf.side}×{leaf.channels}"
        levels = "" if leaf.image_range == [0, 255] else " in 256 levels"
        return f"image {shape}{f', seen as {seen}' * (seen != shape)}{levels}"
    if leaf.classes:
        return f"{_count(leaf.size, 'number')}, one-hot"
    kind = leaf.kind or {2: "entities", 3: "board"}.get(len(leaf.shape))  # release 1 stored none
    if kind in ("board", "entities"):
        return f"{kind} {shape}"
    return "mask" if leaf.is_mask else _count(leaf.size, "number")


def entries(spec: Spec) -> dict[str, str]:
    """What each entry of one agent's observation is taken for."""
    found = {leaf.name: _entry(leaf) for leaf in spec.leaves}
    return found | dict.fromkeys(spec.left_out, "left out")


def _choices(classes: list[int]) -> str:
    if len(set(classes)) == 1 < len(classes):
        return f"{len(classes):,} choices, each one of {classes[0]:,}"
    return " and ".join(f"one of {count:,}" for count in classes)


def _part(part: Part) -> str:
    if part.kind in ("dict", "tuple"):
        return f"({', '.join(f'{child.name}: {_part(child)}' for child in part.children)})"
    if part.kind != "numbers":
        return _choices(part.classes) + " by scores" * (part.kind == "scores")
    numbers = _count(len(part.low), "number" if "float" in part.dtype else "rounded number")
    if part.unbounded:
        return f"{numbers}, unbounded, played within {part.reach:g} (action_range)"
    return f"{numbers} from {min(part.low):g} to {max(part.high):g}"


def actions(spec: Spec) -> str:
    if spec.action:
        return _part(spec.action)
    if spec.discrete:
        return _choices(spec.classes if spec.action_shape else [math.prod(spec.classes)])
    return _count(spec.action_size, "number")


def read_alike(members: Mapping[str, Spec]) -> dict[str, list[str]]:
    """The agents' names, by the line that says how each is read."""
    alike: dict[str, list[str]] = {}
    for name, member in members.items():
        alike.setdefault(one_line(member), []).append(name)
    return alike


def one_line(spec: Spec) -> str:
    """Agents that are read alike are told together."""
    if isinstance(spec, Team):
        alike = read_alike(spec.members)
        if len(alike) == 1:
            return f"{_count(len(spec.members), 'agent')}, each with {next(iter(alike))}"
        return " | ".join(f"{', '.join(names)} with {line}" for line, names in alike.items())
    told = [*entries(spec).items(), ("action", actions(spec))]
    return "; ".join(f"{name}: {words}" for name, words in told)
