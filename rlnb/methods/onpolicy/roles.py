"""Which agents one network plays, and what its actor and its critic see of the batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlnb.envs.observations import ALIVE, LEGAL, STATE, VECTOR, Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.runs.errors import BadInput, RunFailed

CENTRAL = "central:"  # before the keys that only a central critic reads
NEAR = 0.1  # distances well beyond this are seen by their logarithm


@dataclass
class InputLayout:
    """What a network reads: a vector with these parts, and images with so many channels."""

    layout: dict[str, list[int]]
    images: dict[str, int]
    own_plane: int | None
    prefix: str = ""
    streams: int = 1  # so many neighbours are read as one


def focus_near(vectors: np.ndarray, task: Spec) -> np.ndarray:
    """`vectors` [..., D] with each kind of entity sorted by distance, on a logarithmic scale.

    A plain network then learns one lesson about the nearest, not one for each place in a list, and
    can tell a near miss from a hit on a wide field. Entities out of sight are zeros, and go last.
    """
    rows, end = vectors.reshape(-1, vectors.shape[-1]).copy(), 0
    for name, shape in task.layout.items():
        start, end = end, end + int(np.prod(shape))
        if name in task.offsets and shape[0]:
            entities, x = rows[:, start:end].reshape(-1, shape[1]), task.offsets[name]
            far = np.sqrt(entities[:, x] ** 2 + entities[:, x + 1] ** 2)
            stretch = np.log1p(far / NEAR) / (far + 1e-9)
            entities[:, x] *= stretch
            entities[:, x + 1] *= stretch
            far[np.einsum("ef,ef->e", entities, entities) == 0] = np.inf
            order = far.reshape(len(rows), -1).argsort(1, kind="stable")
            order += shape[0] * np.arange(len(rows))[:, None]
            rows[:, start:end] = entities.take(order.ravel(), 0).reshape(len(rows), -1)
    return rows.reshape(vectors.shape)


class Role:
    """Turns arrays [envs, agents, ...] into streams [envs · its own agents, ...].

    Agents that differ are padded to the widest, and told which kind they are.
    """

    def __init__(
        self,
        task: Spec,
        agents: Sequence[int],
        central: bool = False,
        hide: Sequence[int] = (),
        focus_near: bool = False,
        team_critic: bool = False,
    ):
        if focus_near and (hide or not task.offsets):
            raise BadInput(
                "focus_near needs a task that says where its entities are, as spread and the "
                "box tasks do, and nothing in hide. Turn it off."
            )
        self.focus_near = focus_near
        self.task, self.agents, self.hide = task, list(agents), list(hide)
        own = [task.agents[index] for index in agents]
        if len({(a.discrete, len(a.classes), *sorted(a.images.items())) for a in own}) > 1:
            raise BadInput(
                "These agents cannot share a policy, even with padding: their kinds of action or "
                "their images differ. Set share_policy to agent, which gives each its own."
            )
        widest = max(own, key=lambda agent: agent.vector_size)
        self.size = widest.vector_size
        if outside := [entry for entry in hide if not 0 <= entry < self.size]:
            raise BadInput(f"hide has {outside[0]}, but entries run from 0 to {self.size - 1}.")
        self.classes = np.max([agent.classes for agent in own], 0).astype(int).tolist()
        self.width = max(len(agent.action_low) for agent in own)
        # Where each agent's own choices lie among the padded ones.
        self.fits = np.zeros((len(own), sum(self.classes)), bool)
        for fits, agent in zip(self.fits, own, strict=True):
            for start, count in zip(np.cumsum([0, *self.classes]), agent.classes, strict=False):
                fits[start : start + count] = True
        self.masked = any(agent.masked for agent in own) or not self.fits.all()

        groups = task.groups.values() if isinstance(task, Team) else []
        kinds = [np.isin(agents, group) for group in groups if set(group) & set(agents)]
        self.kind = np.array(kinds, np.float32).T if len(kinds) > 1 else None
        alike = all(agent.layout == widest.layout for agent in own)
        layout = (alike and widest.layout) or {VECTOR: [self.size]}
        layout = layout | ({} if self.kind is None else {"its kind": [len(kinds)]})
        self.inputs = InputLayout(layout, widest.images, widest.own_plane)
        self.critic_inputs = self._central_inputs(task, team_critic) if central else None

    def _central_inputs(self, task: Spec, team_critic: bool) -> InputLayout | None:
        count = len(task.agents)
        if not isinstance(task, Team) or count == 1:
            return None
        if (
            team_critic
            and len(self.agents) == count
            and not (task.state_size or self.inputs.images)
        ):
            layout = {name: [count, *shape] for name, shape in self.inputs.layout.items()}
            return InputLayout(layout, {}, None, streams=count)
        self.teammates = (np.array(self.agents)[:, None] + np.arange(1, count)) % count
        more = [task.state_size] if task.state_size else [count - 1, task.vector_size]
        images = {
            key: count * max(agent.images.get(key, 0) for agent in task.agents)
            for key in self.inputs.images
        }
        layout = self.inputs.layout | ({"the rest of the team": more} if more[-1] else {})
        return InputLayout(layout, images, self.inputs.own_plane, CENTRAL)

    def streams(self, array: np.ndarray) -> np.ndarray:
        """[envs, agents, ...] -> [envs · own agents, ...], as a copy."""
        return array.take(self.agents, 1).reshape(len(array) * len(self.agents), *array.shape[2:])

    def see(self, obs: Observation, critic: bool = True) -> Observation:
        envs = len(next(iter(obs.values())))
        seen = {key: self.streams(obs[key])[..., :c] for key, c in self.inputs.images.items()}
        vectors = obs.get(VECTOR, np.zeros((envs, len(self.task.agents), 0), np.float32))
        if self.focus_near:
            vectors = focus_near(vectors, self.task)
        own = self.streams(vectors)[:, : self.size]
        if self.hide:
            own[:, self.hide] = 0
        seen[VECTOR] = own if self.kind is None else np.hstack([own, np.tile(self.kind, (envs, 1))])
        seen[ALIVE] = self.streams(obs[ALIVE]) if ALIVE in obs else np.ones(len(own), bool)
        if self.masked:
            seen[LEGAL] = self._legal(obs, envs).reshape(len(own), -1)
        if critic and self.critic_inputs and self.critic_inputs.streams == 1:
            if STATE in obs:
                rest = self.streams(obs[STATE])
            elif size := getattr(self.task, "state_size", 0):  # only training's wrapper has one
                rest = np.zeros((len(own), size), np.float32)
            else:
                rest = vectors.take(self.teammates, 1)
                rest = rest.reshape(len(own), rest.size // len(own))
            seen[CENTRAL + VECTOR] = np.hstack([seen[VECTOR], rest])
            for key in self.inputs.images:
                frames = obs[key].take(np.column_stack([self.agents, self.teammates]), 1)
                seen[CENTRAL + key] = np.moveaxis(frames, 2, -2).reshape(*seen[key].shape[:3], -1)
        return seen

    def _legal(self, obs: Observation, envs: int) -> np.ndarray:
        legal = np.tile(self.fits, (envs, 1, 1))
        if LEGAL in obs:
            for own, (index, fits) in enumerate(zip(self.agents, self.fits, strict=True)):
                legal[:, own, fits] = obs[LEGAL][:, index, : fits.sum()]
        return legal

    def check_masks(self, seen: Observation) -> None:
        """Only where an agent has to act: an episode's last observation may allow nothing."""
        if self.masked:
            starts = np.cumsum([0, *self.classes[:-1]])
            if not np.logical_or.reduceat(seen[LEGAL], starts, 1)[seen[ALIVE]].all():
                raise RunFailed(
                    "an action_mask allows no action. End the episode there, or allow a no-op"
                )

    def place(self, drawn: np.ndarray, actions: np.ndarray) -> None:
        """Write this role's actions [streams, width] into the team's [envs, agents, width]."""
        own = drawn.reshape(len(actions), len(self.agents), -1)
        actions[:, self.agents, : self.width] = own if self.classes else own.clip(-1, 1)
