"""What a method knows of a task's observations and actions. It is stored with the weights,
so that a policy can play without the environment that it was trained on."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from rlnb.envs.observations import (
    ALIVE,
    IMAGE_SIDE,
    LEGAL,
    SUPPORTED,
    VECTOR,
    Leaf,
    Observation,
    leaves_of,
)
from rlnb.runs.errors import BadInput, RunFailed


def _action_range(action: spaces.Space[Any]) -> tuple[Any, Any]:
    if isinstance(action, spaces.Discrete | spaces.MultiDiscrete):
        count = action.n if isinstance(action, spaces.Discrete) else action.nvec
        return action.start, action.start + count - 1
    if isinstance(action, spaces.MultiBinary):
        return np.zeros(action.shape, int), np.ones(action.shape, int)
    if isinstance(action, spaces.Box) and action.is_bounded() and action.dtype.kind == "f":
        return action.low, action.high
    raise BadInput(
        f"The action space {action} is not supported. Use Discrete, MultiDiscrete, MultiBinary, "
        "or a Box of floats with finite bounds; a gymnasium.ActionWrapper can translate."
    )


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

    @classmethod
    def from_spaces(
        cls, observation: spaces.Space[Any], action: spaces.Space[Any], **more: Any
    ) -> Self:
        leaves = list(leaves_of(observation, []))
        if all(leaf.key == LEGAL for leaf in leaves):
            raise BadInput(f"The observation space {observation} is empty. Use {SUPPORTED}.")
        low, high = (np.ravel(bound).tolist() for bound in _action_range(action))
        layout = {
            leaf.name: leaf.shape if 1 < len(leaf.shape) < 4 and not leaf.classes else [leaf.size]
            for leaf in leaves
            if leaf.key == VECTOR
        }
        discrete, shape = not isinstance(action, spaces.Box), list(action.shape or ())
        spec = cls(leaves, discrete, low, high, shape, str(action.dtype), layout)
        for mask in (leaf for leaf in leaves if leaf.key == LEGAL):
            if not discrete or np.prod(mask.shape) != spec.action_size:
                raise BadInput(
                    f"action_mask has the shape {tuple(mask.shape)}, which does not fit {action}. "
                    "Give one entry for each choice of a discrete action."
                )
        return replace(spec, **more)

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> "Spec":
        values: Any = {**stored, "leaves": [Leaf(**leaf) for leaf in stored["leaves"]]}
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
    def masked(self) -> bool:
        return any(leaf.key == LEGAL for leaf in self.leaves)

    def vector_names(self) -> list[str]:
        vectors = [leaf for leaf in self.leaves if leaf.key == VECTOR]
        return [f"{leaf.name}[{i}]" for leaf in vectors for i in range(leaf.size)]

    def observe(self, raw: Any) -> Observation:
        """A library's observation as a vector [agents, D] and uint8 images [agents, 64, 64, C]."""
        seen = {leaf.key: leaf.read(raw)[None] for leaf in self.leaves if leaf.key != VECTOR}
        if vectors := [leaf.read(raw) for leaf in self.leaves if leaf.key == VECTOR]:
            seen[VECTOR] = np.concatenate(vectors)[None]
        return seen

    def act(self, actions: np.ndarray) -> Any:
        """A method's action [agents, ...], in the library's own range and type."""
        return self.act_all(np.asarray(actions)[None])[0]

    def act_all(self, actions: np.ndarray) -> list[Any]:
        """`act` for each of a batch [envs, agents, ...]."""
        rows = actions.reshape(len(actions), -1)[:, : len(self.action_low)]
        if self.discrete and not self.action_shape:
            places = np.cumprod([1, *self.classes[:-1]])
            return (rows.astype(int) @ places + int(self.action_low[0])).tolist()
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
            blank[key] = np.zeros((count, IMAGE_SIDE, IMAGE_SIDE, channels), np.uint8)
        return blank

    def observe(self, raw: Any) -> Observation:
        """`raw` maps the agents that are present to their observations."""
        if not isinstance(raw, Mapping):
            raise RunFailed("a team's observation must be a dict with an entry for each agent")
        seen, raw = {k: v.copy() for k, v in self._blank.items()}, _by_name(raw)
        for index, (name, member) in enumerate(self.members.items()):
            if name in raw:
                seen[ALIVE][index] = True
                for key, value in member.observe(raw[name]).items():
                    seen[key][index, ..., : value.shape[-1]] = value[0]
        return seen

    def act_all(self, actions: np.ndarray) -> list[Any]:
        each = (spec.act_all(actions[:, index]) for index, spec in enumerate(self.agents))
        return [dict(zip(self.members, row, strict=True)) for row in zip(*each, strict=True)]


def _by_name(raw: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(agent): value for agent, value in raw.items()}
