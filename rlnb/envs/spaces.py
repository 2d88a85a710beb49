"""What a method knows of a task's observations and actions. It is stored with the weights,
so that a policy can play without the environment that it was trained on."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from rlnb.envs.actions import Part, read_actions
from rlnb.envs.observations import ALIVE, IMAGE_SIDE, LEGAL, MASK, VECTOR, Leaf, Observation
from rlnb.envs.reading import INFO_MASK, Reading, default_reading
from rlnb.runs.errors import BadInput, RunFailed


@dataclass(frozen=True)
class Spec:
    """The observations and actions of one agent, as methods see them.

    An action is an index from 0 for each of `classes`, or else numbers in [-1, 1].
    """

    leaves: list[Leaf]
    discrete: bool
    action_low: list[float]
    action_high: list[float]
    action_shape: list[int]  # [] with several classes: the library wants them as one number
    action_dtype: str
    # The vector's parts, in order: numbers [size], entities [count, size], a board [planes, h, w].
    layout: dict[str, list[int]] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)  # the column of an entity's Δx, then Δy
    own_plane: int | None = None  # the plane of the board that marks the agent's own cell
    events: list[str] = field(default_factory=list)  # the names of `Step.events`
    action_names: list[str] = field(default_factory=list)  # of a single choice, if it has any
    action: Part | None = None  # the library's action space; release 1 did not store it
    left_out: list[str] = field(default_factory=list)  # entries of the observation

    @classmethod
    def from_spaces(
        cls,
        observation: spaces.Space[Any],
        action: spaces.Space[Any],
        reading: Reading | None = None,
        info_mask: bool = False,
        **more: Any,
    ) -> Self:
        """With `info_mask`, the task has been seen to give its legal actions in `info`."""
        reading = reading or default_reading()
        entries = list(reading.leaves(observation, []))
        reading.check_names([leaf.name for leaf in entries])
        leaves = [leaf for leaf in entries if leaf.kind not in ("left out", "mask")]
        if not any(leaf.size for leaf in leaves):
            raise BadInput(
                f"The observation space {observation} is empty, or has only text. Give the agent "
                "numbers to see: a gymnasium.ObservationWrapper, named in wrappers, can make them."
            )
        whole = read_actions(action, reading.action_range if reading.release > 1 else 0)
        left_out = [leaf.name for leaf in entries if leaf.kind == "left out"]
        masks = [leaf for leaf in entries if leaf.kind == "mask"]
        asked = reading.read_as.get(INFO_MASK, "mask" if reading.release > 1 else "left out")
        if asked == "left out":
            left_out += [INFO_MASK] * (info_mask or INFO_MASK in reading.read_as)
        elif not masks and (info_mask or INFO_MASK in reading.read_as):
            masks = [Leaf(["info", MASK], [], kind="info")]
        for mask in masks:
            _check_mask(mask, observation, whole, action, len(masks))
            leaves.append(replace(mask, shape=[sum(whole.classes)]))
        layout = {leaf.name: _part_shape(leaf) for leaf in leaves if leaf.key == VECTOR}
        low, high, shape, dtype = _as_one_array(whole)
        spec = cls(leaves, whole.discrete, low, high, shape, dtype, layout)
        return replace(replace(spec, action=whole, left_out=left_out), **more)

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> "Spec":
        values: Any = {**stored, "leaves": [Leaf(**leaf) for leaf in stored["leaves"]]}
        values["action"] = stored.get("action") and Part.from_stored(stored["action"])
        if "members" not in stored:
            return Spec(**values)
        members = {name: Spec.from_stored(member) for name, member in stored["members"].items()}
        return Team(**values | {"members": members})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def agents(self) -> list["Spec"]:
        return [self]

    @cached_property
    def classes(self) -> list[int]:
        """The number of choices in each factor of a discrete action."""
        bounds = zip(self.action_low, self.action_high, strict=True)
        return [int(high - low) + 1 for low, high in bounds if self.discrete]

    @cached_property
    def action_size(self) -> int:
        """The length of an action, with each choice written one-hot."""
        return sum(self.classes) or len(self.action_low)

    @cached_property
    def vector_size(self) -> int:
        return sum(leaf.size for leaf in self.leaves if leaf.key == VECTOR)

    @cached_property
    def images(self) -> dict[str, int]:
        """The number of channels of each image."""
        return {leaf.key: leaf.channels for leaf in self.leaves if leaf.image_range}

    @cached_property
    def image_side(self) -> int:
        images = (leaf for agent in self.agents for leaf in agent.leaves if leaf.image_range)
        return next((leaf.side for leaf in images), IMAGE_SIDE)

    @cached_property
    def mask(self) -> Leaf | None:
        return next((leaf for leaf in self.leaves if leaf.is_mask), None)

    @cached_property
    def masked(self) -> bool:
        return self.mask is not None

    def fits(self, other: "Spec") -> bool:
        """Whether a network for one can read and play the other."""

        def sizes(agent: Spec) -> tuple[Any, ...]:
            seen = [(leaf.key, leaf.side, leaf.size) for leaf in agent.leaves if not leaf.is_mask]
            return seen, agent.masked, agent.classes, agent.action_size

        return list(map(sizes, self.agents)) == list(map(sizes, other.agents))

    def vector_names(self) -> list[str]:
        vectors = [leaf for leaf in self.leaves if leaf.key == VECTOR]
        return [f"{leaf.name}[{i}]" for leaf in vectors for i in range(leaf.size)]

    def observe(self, raw: Any, mask: Any = None) -> Observation:
        """A library's observation as a vector [agents, D] and bytes [agents, side, side, C].

        A `mask` stands in for the observation's own. With neither, every action is legal.
        """
        seen = {leaf.key: leaf.read(raw)[None] for leaf in self.leaves if leaf.image_range}
        if self.mask:
            seen[LEGAL] = self._legal(self.mask, raw, mask)[None]
        if vectors := [leaf.read(raw) for leaf in self.leaves if leaf.key == VECTOR]:
            seen[VECTOR] = np.concatenate(vectors)[None]
        return seen

    def _legal(self, leaf: Leaf, raw: Any, mask: Any) -> np.ndarray:
        try:
            mask = leaf.find(raw) if mask is None and leaf.kind != "info" else mask
            return self.action.flags(mask) if self.action else np.reshape(mask, leaf.size) > 0
        except (LookupError, TypeError, ValueError) as error:
            raise RunFailed(f"the mask {leaf.name} does not fit the actions: {error}") from None

    @cached_property
    def _places(self) -> np.ndarray:
        """What each factor counts for, where several choices are given as one number."""
        return np.cumprod([1, *self.classes[:-1]])

    def act(self, actions: np.ndarray) -> Any:
        """A method's action [agents, ...], in the library's own range and type."""
        return self.act_all(np.asarray(actions)[None])[0]

    def act_all(self, actions: np.ndarray) -> list[Any]:
        """`act` for each of a batch [envs, agents, ...]."""
        rows = actions.reshape(len(actions), -1)[:, : len(self.action_low)]
        if self.action and not self.action.is_plain:
            return [self.action.translate(row) for row in rows]
        if self.discrete and not self.action_shape:
            return (rows.astype(int) @ self._places + int(self.action_low[0])).tolist()
        low, high = np.array(self.action_low), np.array(self.action_high)
        scaled = low + (rows if self.discrete else (rows + 1.0) / 2 * (high - low))
        own = scaled.clip(low, high).reshape(-1, *self.action_shape).astype(self.action_dtype)
        return [own[index, ...] for index in range(len(own))]

    def blank_actions(self, envs: int) -> np.ndarray:
        """Zeros [envs, agents, width] to fill in, as wide as the widest action."""
        width = max(len(agent.action_low) for agent in self.agents)
        kind = np.int64 if all(agent.discrete for agent in self.agents) else np.float32
        return np.zeros((envs, len(self.agents), width), kind)

    def for_agent(self, actions: np.ndarray) -> np.ndarray:
        """A lone agent's actions [envs, width] or [envs], as `BatchedEnv.step` takes them."""
        own = actions.reshape(len(actions), 1, -1)
        return self.for_step(own.astype(np.int64) if self.discrete else own.clip(-1, 1))

    def for_step(self, actions: np.ndarray) -> np.ndarray:
        """Filled-in actions as `BatchedEnv.step` takes them: a single choice has no axis."""
        return actions[..., 0] if actions.shape[-1] == 1 and actions.dtype == np.int64 else actions


@dataclass(frozen=True)
class Team(Spec):
    """Several agents. Arrays are padded with zeros to the widest, whose fields the team has."""

    members: dict[str, Spec] = field(default_factory=dict)
    state_size: int = 0  # of the observation's `STATE`, if it has one

    @classmethod
    def of(cls, members: Mapping[str, Spec], state_size: int = 0) -> Self:
        widest = max(members.values(), key=lambda member: member.vector_size)
        own = {name: getattr(widest, name) for name in Spec.__dataclass_fields__}
        return cls(**own, members=dict(members), state_size=state_size)

    @property
    def agents(self) -> list[Spec]:
        return list(self.members.values())

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """Agents are of a kind when their names differ only in a final number."""
        found: dict[str, list[int]] = {}
        for index, name in enumerate(self.members):
            found.setdefault(re.sub(r"[_ -]?\d+$", "", name) or "agent", []).append(index)
        return found

    @cached_property
    def _blank(self) -> Observation:
        count, agents = len(self.members), self.agents
        blank: Observation = {ALIVE: np.zeros(count, bool)}
        if self.vector_size:
            blank[VECTOR] = np.zeros((count, self.vector_size), np.float32)
        if any(agent.masked for agent in agents):
            blank[LEGAL] = np.ones((count, max(agent.action_size for agent in agents)), bool)
        for key in dict.fromkeys(key for agent in agents for key in agent.images):
            channels = max(agent.images.get(key, 0) for agent in agents)
            blank[key] = np.zeros((count, self.image_side, self.image_side, channels), np.uint8)
        return blank

    def observe(self, raw: Any, mask: Any = None) -> Observation:
        """`raw` maps the agents that are present to their observations, and `mask` to masks."""
        if not isinstance(raw, Mapping):
            raise RunFailed("a team's observation must be a dict with an entry for each agent")
        seen, raw = {k: v.copy() for k, v in self._blank.items()}, _by_name(raw)
        masks = _by_name(mask or {})
        for index, (name, member) in enumerate(self.members.items()):
            if raw.get(name) is not None:
                seen[ALIVE][index] = True
                for key, value in member.observe(raw[name], masks.get(name)).items():
                    seen[key][index, ..., : value.shape[-1]] = value[0]
        return seen

    def act_all(self, actions: np.ndarray) -> list[Any]:
        each = (spec.act_all(actions[:, index]) for index, spec in enumerate(self.agents))
        return [dict(zip(self.members, row, strict=True)) for row in zip(*each, strict=True)]


def _by_name(raw: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(agent): value for agent, value in raw.items()}


def _part_shape(leaf: Leaf) -> list[int]:
    if leaf.kind == "board" and len(leaf.shape) == 2:
        return [1, *leaf.shape]
    return [leaf.size] if leaf.kind == "numbers" else leaf.shape


def _as_one_array(whole: Part) -> tuple[list[float], list[float], list[int], str]:
    """The bounds, shape and type of an action; or, if it is not plain, of a method's own."""
    if whole.is_plain:
        return whole.low, whole.high, whole.shape or [], whole.dtype
    if whole.discrete:
        return [0] * whole.width, [count - 1 for count in whole.classes], [whole.width], "int64"
    return [-1] * whole.width, [1] * whole.width, [whole.width], "float32"


def _check_mask(mask: Leaf, observation: Any, whole: Part, action: Any, masks: int) -> None:
    def blank(space: Any) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: blank(child) for key, child in space.items()}
        return tuple(map(blank, space)) if isinstance(space, spaces.Tuple) else np.ones(space.shape)

    try:
        if not whole.discrete or masks > 1:
            raise ValueError("it is one of several" if masks > 1 else "that is not all discrete")
        if mask.kind == "mask":
            whole.flags(blank(mask.find(observation)))
    except (LookupError, ValueError) as error:
        raise BadInput(
            f"The mask {mask.name} does not fit {action}: {error}. Give one mask, with an entry "
            f"for each choice of a discrete action; or set read_as = {{{mask.name}: left out}}."
        ) from None
