"""Particle worlds (Lowe et al., 2017), with the rules and the observations of `mpe2`.

Positions, velocities and forces are complex numbers, x + iy.
"""

import numpy as np
from gymnasium.spaces import Discrete

from rlnb.envs.base import whole_number
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.simulators.base import Simulator, agent_spec
from rlnb.envs.simulators.sketch import BLUE, DARK, GREEN, ORANGE, Sketch
from rlnb.envs.spaces import Team
from rlnb.envs.starts import plane_starts

PUSHES = 5 * np.array([0, -1, 1, -1j, 1j])
COLOURS = (ORANGE, GREEN, BLUE)
SOFTNESS = 0.001  # of a contact


def _pairs(*points: np.ndarray) -> np.ndarray:
    """Points [..., n], joined and written as x, y, x, y, ..."""
    return np.concatenate(points, -1, dtype=np.complex64).view(np.float32)


class Particles(Simulator):
    time_limit = 25
    world: tuple[str, ...] = ("position", "velocity", "landmarks")

    def __init__(self, count: int, seed: int, movers: int, landmarks: int):
        super().__init__(count, seed)
        self.position, self.velocity = np.zeros((2, count, movers), complex)
        self.landmarks = np.zeros((count, landmarks), complex)

    def restart(self, worlds: np.ndarray) -> None:
        self.velocity[worlds] = 0
        for points in (self.position, self.landmarks):
            drawn = self.random.uniform(-1, 1, (len(worlds), 2 * points.shape[1]))
            points[worlds] = drawn.view(complex)

    def move(self, force: np.ndarray) -> None:
        self.position += 0.1 * self.velocity
        self.velocity *= 0.75
        self.velocity += 0.1 * force

    def to_landmarks(self) -> np.ndarray:
        """[envs, movers, landmarks]"""
        return self.landmarks[:, None] - self.position[..., None]


class Spread(Particles):
    """Cover every landmark, without bumping into each other."""

    radius, field = 0.15, 1

    def __init__(self, count: int, seed: int, agents: int = 3):
        n = whole_number("agents", agents, 1, 200)
        layout = {"self": [4], "landmark": [n, 2], "agent": [n - 1, 2], "message": [n - 1, 2]}
        agent = agent_spec(layout, Discrete(5), offsets={"landmark": 0, "agent": 0})
        self.spec = Team.of({f"agent_{i}": agent for i in range(n)})
        super().__init__(count, seed, n, n)
        self.others = np.array([np.delete(np.arange(n), i) for i in range(n)])

    def to_others(self) -> np.ndarray:
        """[envs, agents, agents - 1]"""
        return self.position.take(self.others, 1) - self.position[..., None]

    def contact(self) -> np.ndarray:
        """The force [envs, agents] with which the others push each agent away."""
        offset, force = self.to_others(), np.zeros_like(self.position)
        distance = np.abs(offset)
        near = np.nonzero(distance < 2 * self.radius + 40 * SOFTNESS)  # beyond, it is under 1e-18
        overlap = SOFTNESS * np.logaddexp(0, (2 * self.radius - distance[near]) / SOFTNESS)
        np.add.at(force, near[:2], -100 * overlap * offset[near] / distance[near].clip(1e-12))
        return force

    def nearest_agent(self) -> np.ndarray:
        """Its distance from each landmark, [envs, landmarks]."""
        return np.abs(self.landmarks - self.position.T[..., None]).min(0)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.move(PUSHES[actions] + self.contact())
        bumps = np.einsum("eao->ea", np.abs(self.to_others()) < 2 * self.radius, dtype=float)
        return -(self.nearest_agent().sum(1)[:, None] + bumps) / 2, np.zeros(self.count, bool)

    def observe(self) -> Observation:
        own, others = (self.velocity[..., None], self.position[..., None]), self.to_others()
        return {VECTOR: _pairs(*own, self.to_landmarks(), others, np.zeros_like(others))}

    def measures(self) -> dict[str, np.ndarray]:
        return {"cover_rate": (self.nearest_agent() < 0.1).mean(1)}

    def render(self) -> np.ndarray:
        sketch = Sketch(0, 2 * self.field + 1)
        for index, at in enumerate(self.position[0]):
            sketch.disc(at, self.radius, BLUE)
            sketch.text(at + 1j * (self.radius + 0.08 * self.field), str(index), BLUE)
        for at in self.landmarks[0]:
            sketch.disc(at, 0.05, DARK)
        return sketch.picture()


class SparseSpread(Spread):
    """A wide field, and no reward until every landmark is covered at once (Chen et al., 2021)."""

    time_limit, radius, field, covers = 70, 0.1, 3, 0.15
    world = (*Particles.world, "lately")

    def __init__(self, count: int, seed: int, agents: int = 2):
        super().__init__(count, seed, agents)
        layout = {"self": [4], "landmark": [agents, 3], "agent": [agents - 1, 2]}
        agent = agent_spec(layout, Discrete(5), offsets={"landmark": 1, "agent": 0})
        self.spec = Team.of({f"agent_{i}": agent for i in range(agents)})
        self.lately = np.zeros((count, 5))  # the share covered in each of the last steps
        kinds = np.arange(2 * agents) < agents  # a start is the agents, then the landmarks
        gaps = 2 * self.radius * (kinds[:, None] == kinds)
        self.starts = plane_starts(np.full(2 * agents, float(self.field)), gaps, self._easy)

    def _easy(self, count: int, random: np.random.Generator) -> np.ndarray:
        """The landmarks lie close together, with an agent on each."""
        agents = len(self.others)
        marks = random.uniform(-0.3, 0.3, (count, agents, 2)) * max(1, agents**0.5 / 2)
        on_them = random.permuted(np.tile(np.arange(agents), (count, 1)), axis=1)[..., None]
        movers = np.take_along_axis(marks, on_them, 1) + random.uniform(-0.01, 0.01, marks.shape)
        return np.hstack([movers, marks]).reshape(count, -1)

    def restart(self, worlds: np.ndarray) -> None:
        size = len(worlds), 4 * len(self.others)
        self.arrange(worlds, self.random.uniform(-self.field, self.field, size))

    def arrange(self, worlds: np.ndarray, starts: np.ndarray) -> None:
        self.position[worlds], self.landmarks[worlds] = np.hsplit(starts.view(complex), 2)
        self.velocity[worlds], self.lately[worlds] = 0, 0

    def covered(self) -> np.ndarray:
        return self.nearest_agent() < self.covers

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.move(PUSHES[actions] + self.contact())
        share, bumps = self.covered().mean(1), (np.abs(self.to_others()) < 2 * self.radius).any(2)
        self.lately[np.arange(self.count), self.time % 5] = share
        return 0.4 * (share == 1)[:, None] - 0.1 * bumps, np.zeros(self.count, bool)

    def observe(self) -> Observation:
        marks = np.empty((*self.position.shape, len(self.others), 3), np.float32)
        marks[..., 0], marks[..., 1:] = (
            self.covered()[:, None],
            _pairs(self.to_landmarks()[..., None]),
        )
        own = _pairs(self.velocity[..., None], self.position[..., None])
        parts = own, marks.reshape(*own.shape[:2], -1), _pairs(self.to_others())
        return {VECTOR: np.concatenate(parts, -1)}

    def measures(self) -> dict[str, np.ndarray]:
        return {"cover_rate": self.lately.mean(1), "success_rate": (self.lately == 1).mean(1)}


class _Talk(Particles):
    """Each mover has a goal that only its partner sees. `heard` is what that partner last said."""

    world = (*Particles.world, "goal", "heard")

    def __init__(self, count: int, seed: int, movers: int, words: int):
        super().__init__(count, seed, movers, 3)
        self.goal = np.zeros((count, movers), np.int64)
        self.heard = np.zeros((count, movers, words), np.float32)
        self.words = np.eye(words, dtype=np.float32)

    def restart(self, worlds: np.ndarray) -> None:
        self.goal[worlds] = self.random.integers(3, size=self.goal[worlds].shape)
        self.heard[worlds] = 0
        super().restart(worlds)

    def to_goal(self) -> np.ndarray:
        return np.abs(np.take_along_axis(self.landmarks, self.goal, 1) - self.position)

    def senses(self) -> np.ndarray:
        return _pairs(self.velocity[..., None], self.to_landmarks())

    def render(self) -> np.ndarray:
        """A mover has its goal's colour, and shows the word that it hears."""
        sketch = Sketch(0, 3)
        for at, colour in zip(self.landmarks[0], COLOURS, strict=True):
            sketch.square(at, 0.07, colour)
        for at, goal, word in zip(self.position[0], self.goal[0], self.heard[0], strict=True):
            sketch.disc(at, 0.1, COLOURS[goal])
            sketch.text(at, str(word.argmax()) if word.any() else "")
        return sketch.picture()


class Reference(_Talk):
    """Both agents move and speak. Their 50 actions are learned as a move and a word."""

    def __init__(self, count: int, seed: int):
        agent = agent_spec({"self": [21]}, Discrete(50), action_low=[0, 0], action_high=[4, 9])
        self.spec = Team.of({"agent_0": agent, "agent_1": agent})
        super().__init__(count, seed, 2, 10)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.move(PUSHES[actions[..., 0]])
        self.heard[:] = self.words[actions[:, ::-1, 1]]
        away = self.to_goal()
        return -(away[:, ::-1] + away.mean(1, keepdims=True)) / 2, np.zeros(self.count, bool)

    def observe(self) -> Observation:
        partners_goal = 0.25 + 0.5 * self.words[self.goal[:, ::-1], :3]
        return {VECTOR: np.concatenate([self.senses(), partners_goal, self.heard], -1)}


class SpeakerListener(_Talk):
    """The speaker sees the goal and cannot move. The listener moves and cannot see the goal."""

    def __init__(self, count: int, seed: int):
        speaker, listener = (
            agent_spec({"self": [3]}, Discrete(3)),
            agent_spec({"self": [11]}, Discrete(5)),
        )
        self.spec = Team.of({"speaker_0": speaker, "listener_0": listener})
        super().__init__(count, seed, 1, 3)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.move(PUSHES[actions[:, 1:]])
        self.heard[:] = self.words[actions[:, :1]]
        return np.repeat(-(self.to_goal() ** 2), 2, 1), np.zeros(self.count, bool)

    def observe(self) -> Observation:
        vector = np.zeros((self.count, 2, 11), np.float32)
        vector[:, :1, :3] = 0.15 + 0.5 * self.words[self.goal]
        vector[:, 1:] = np.concatenate([self.senses(), self.heard], -1)
        return {VECTOR: vector}
