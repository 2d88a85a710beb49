"""Three games of trust (Tang et al., 2021). Each reward is a weight vector times counts of events.

On the 5×5 grid, a cell is 5 · row + column, and the actions are left, right, up, down and stay.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlnb.envs.base import whole_number
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.simulators.base import Counting
from rlnb.envs.simulators.sketch import BLUE, DARK, GREEN, ORANGE, PINK, Sketch
from rlnb.envs.spaces import Spec, Team
from rlnb.runs.errors import BadInput

SIDE = 5
PLACES = np.stack(np.divmod(np.arange(SIDE**2), SIDE), 1)  # [cells, (row, column)]
WAYS = np.array([(0, -1), (0, 1), (-1, 0), (1, 0), (0, 0)])
AFTER = (PLACES[:, None] + WAYS).clip(0, SIDE - 1) @ (SIDE, 1)  # [cells, actions]
STAG, HARE = 0, 1


class Game(Counting):
    moves: tuple[str, ...] = ("←", "→", "↑", "↓", "stay")
    time_limit = 50

    def __init__(self, count: int, seed: int, agents: int, seen: int, weights: Any):
        if weights is not None:
            numbers = isinstance(weights, list | tuple) and len(weights) == len(self.events)
            if not numbers or not all(isinstance(w, int | float) for w in weights):
                raise BadInput(
                    f"env_args has weights = {weights!r}. Give one number for each of "
                    f"{', '.join(self.events)}."
                )
            self.weights = tuple(weights)
        sight, actions = spaces.Box(-np.inf, np.inf, (seen,)), spaces.Discrete(len(self.moves))
        agent = Spec.from_spaces(sight, actions, events=list(self.events))
        self.spec = Team.of({f"agent_{i}": agent for i in range(agents)})
        super().__init__(count, seed)


class StagHunt(Game):
    """A stag feeds both, but only if both hunt it. Each sees both choices of the last round."""

    events = ("stag_together", "stag_alone", "hare_alone", "hare_together")
    weights = (4, -50, 3, 1)
    moves = ("stag", "hare")
    world = ("counts", "last")

    def __init__(self, count: int, seed: int, rounds: int = 10, weights: Any = None):
        self.rounds = self.time_limit = whole_number("rounds", rounds, 1, 10_000)
        super().__init__(count, seed, 2, 2, weights)
        self.last = np.zeros((count, 2), np.int64)

    def restart(self, worlds: np.ndarray) -> None:
        self.last[worlds] = -1

    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        self.last[:] = actions
        outcome = 2 * actions + actions[:, ::-1]
        return [outcome == kind for kind in range(4)], self.time + 1 == self.rounds

    def observe(self) -> Observation:
        return {VECTOR: np.stack([self.last, self.last[:, ::-1]], 1, dtype=np.float32)}

    def render(self) -> np.ndarray:
        sketch = Sketch(0, 4)
        sketch.text(1.5j, f"after round {self.time[0]}" if self.time[0] else "no round yet", DARK)
        for agent, (x, choice) in enumerate(zip((-1, 1), self.last[0], strict=True)):
            sketch.disc(x, 0.75, (GREEN, ORANGE, "#bbbbbb")[choice])
            sketch.text(x, (*self.moves, "?")[choice])
            sketch.text(x - 1.1j, f"agent {agent}: {self.returns[0, agent]:g}", DARK)
        return sketch.picture()


class _Grid(Game):
    """`cells` [envs, things] holds the agents, then all else. Each sees every row and column."""

    world: tuple[str, ...] = ("counts", "cells")

    def __init__(self, count: int, seed: int, agents: int, things: int, weights: Any):
        super().__init__(count, seed, agents, 2 * (agents + things), weights)
        self.agents, self.cells = agents, np.zeros((count, agents + things), np.int64)
        order = np.arange(agents + things)
        self.views = np.array([[i, *np.delete(order, i)] for i in range(agents)])

    def restart(self, worlds: np.ndarray) -> None:
        shuffled = self.random.random((len(worlds), SIDE**2)).argsort(1)
        self.cells[worlds] = shuffled[:, : self.cells.shape[1]]

    def walk(self, actions: np.ndarray) -> np.ndarray:
        self.cells[:, : self.agents] = AFTER[self.cells[:, : self.agents], actions]
        return self.cells[:, : self.agents]

    def observe(self) -> Observation:
        places = PLACES.astype(np.float32).take(self.cells.take(self.views, 1), 0)
        return {VECTOR: places.reshape(self.count, self.agents, -1)}

    def draw_things(self, sketch: Sketch, points: np.ndarray) -> None:
        raise NotImplementedError

    def render(self) -> np.ndarray:
        sketch, points = Sketch(2 - 2j, SIDE), PLACES @ (-1j, 1)
        for point in points:
            sketch.square(point, 0.48, "#e6e6e0")
        self.draw_things(sketch, points[self.cells[0, self.agents :]])
        for agent, cell in enumerate(self.cells[0, : self.agents]):
            at = points[cell] - 0.22 * np.exp(2j * np.pi * agent / self.agents)  # they share cells
            sketch.disc(at, 0.21, BLUE)
            sketch.text(at, str(agent))
        return sketch.picture()


class MonsterHunt(_Grid):
    """The monster chases the nearest agent. All together can catch it; any fewer get bitten."""

    events = ("catch", "apple", "bite")
    weights = (5, 2, -2)

    def __init__(self, count: int, seed: int, agents: int = 2, weights: Any = None):
        super().__init__(count, seed, whole_number("agents", agents, 2, 20), 3, weights)

    def chase(self) -> None:
        monster, apples, world = self.cells[:, -3], self.cells[:, -2:], np.arange(self.count)
        offsets = PLACES[self.cells[:, : self.agents]] - PLACES[monster, None]
        steps = np.sign(offsets[world, (offsets**2).sum(2).argmin(1)]) * (
            SIDE,
            1,
        )  # along each axis
        axis = self.random.integers(2, size=self.count)
        axis ^= (apples == (monster + steps[world, axis])[:, None]).any(1)
        monster += np.where(steps.all(1), steps[world, axis], steps.sum(1))

    def respawn(self, thing: int, worlds: np.ndarray) -> None:
        luck = self.random.random((worlds.sum(), SIDE**2))
        np.put_along_axis(luck, self.cells[worlds], -1, 1)
        self.cells[worlds, thing] = luck.argmax(1)

    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        self.chase()
        agents = self.walk(actions)
        meets, eats = agents == self.cells[:, -3, None], np.zeros(agents.shape, bool)
        caught = meets & meets.all(1, keepdims=True)
        self.respawn(-3, meets.any(1))
        for apple in (-2, -1):
            there = agents == self.cells[:, apple, None]
            eaten = there.any(1)
            eats[eaten, (self.random.random(there[eaten].shape) + there[eaten]).argmax(1)] = True
            self.respawn(apple, eaten)
        return [caught, eats, meets & ~caught], np.zeros(self.count, bool)

    def draw_things(self, sketch: Sketch, points: np.ndarray) -> None:
        sketch.square(points[0], 0.44, PINK)
        sketch.text(points[0], "monster")
        for point in points[1:]:
            sketch.disc(point + 0.27j, 0.17, GREEN)


class Escalation(_Grid):
    """Follow the light together. The longer that lasts, the more it costs to be left alone."""

    events = ("together", "streak_lost")
    weights = (1, -0.9)
    world = (*_Grid.world, "streak")

    def __init__(self, count: int, seed: int, weights: Any = None):
        super().__init__(count, seed, 2, 1, weights)
        self.streak = np.zeros(count, np.int64)

    def restart(self, worlds: np.ndarray) -> None:
        super().restart(worlds)
        self.streak[worlds] = 0

    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        lit = self.walk(actions) == self.cells[:, 2:]
        together = lit.all(1)
        lost = (lit & ~together[:, None]) * self.streak[:, None]
        self.streak += together
        light = self.cells[together, 2:]
        around = AFTER[light[:, 0], :4]
        luck = self.random.random(around.shape) + (around != light)
        self.cells[together, 2] = around[np.arange(len(around)), luck.argmax(1)]
        return [lit & together[:, None], lost], lost.any(1)

    def draw_things(self, sketch: Sketch, points: np.ndarray) -> None:
        sketch.square(points[0], 0.48, ORANGE)
        sketch.text(points[0] + 0.35j, str(self.streak[0]), DARK)
