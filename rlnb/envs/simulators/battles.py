"""Unit battles: our team against a scripted one, on the maps of SMAX."""

import re

import numpy as np
from gymnasium import spaces

from rlnb.envs.observations import LEGAL, STATE, VECTOR, Observation
from rlnb.envs.simulators import combat
from rlnb.envs.simulators.base import Simulator
from rlnb.envs.simulators.combat import (
    ATTACK,
    FIELD,
    HEALTH,
    OTHER,
    OWN,
    RADIUS,
    STOP,
    TICK,
    UNIT_TYPES,
)
from rlnb.envs.simulators.sketch import BLUE, DARK, GREEN, ORANGE, Sketch
from rlnb.envs.spaces import Spec, Team

LETTERS = {"m": "marine", "s": "stalker", "z": "zealot", "h": "hydralisk"}


def _army(side: str) -> list[str]:
    return [
        LETTERS[kind] for count, kind in re.findall(r"(\d+)(\D)", side) for _ in range(int(count))
    ]


class Battle(Simulator):
    """A fallen ally stays in the team and in its pay: it sees zeros, and can only stop."""

    time_limit = 101
    world = ("position", "health", "cooldown", "action", "goal")

    def __init__(self, count: int, seed: int, map_name: str):
        ours, _, theirs = map_name.partition("_vs_")
        self.map_name, self.names = map_name, _army(ours) + _army(theirs or ours)
        self.allies, units = len(_army(ours)), len(self.names)
        enemies = units - self.allies
        self.types = np.array([list(UNIT_TYPES).index(name) for name in self.names])
        self.stats = np.array([UNIT_TYPES[name] for name in self.names], float)
        seen = {
            "observation": spaces.Box(-1, 1, (OTHER * (units - 1) + OWN,)),
            "action_mask": spaces.MultiBinary(ATTACK + enemies),
        }
        layout = {"ally": [self.allies - 1, OTHER], "enemy": [enemies, OTHER], "self": [OWN]}
        agent = Spec.from_spaces(
            spaces.Dict(seen), spaces.Discrete(ATTACK + enemies), layout=layout
        )
        self.spec = Team.of({f"ally_{i}": agent for i in range(self.allies)}, (OWN + 2) * units)
        super().__init__(count, seed)
        self.position = np.zeros((count, units), complex)
        self.health, self.cooldown = np.zeros((2, count, units))
        self.action = np.zeros((count, units), np.int64)  # the last
        self.goal = np.zeros((count, enemies), complex)  # where an enemy goes if it sees nobody

    def restart(self, worlds: np.ndarray) -> None:
        units = len(self.names)
        camps = np.where(np.arange(units) < self.allies, 8 + 16j, 24 + 16j)
        scatter = self.random.uniform(-2, 2, (len(worlds), 2 * units)).view(complex)
        self.position[worlds], self.health[worlds] = camps + scatter, self.stats[:, HEALTH]
        self.cooldown[worlds], self.action[worlds] = 0, STOP
        push = np.empty(units, complex)
        for w in worlds:
            combat.push_apart(self.position[w], self.health[w], self.stats, push)
        self.goal[worlds] = FIELD * (1 + 1j) - self.position[worlds, self.allies :]

    def luck(self) -> tuple[np.ndarray, np.ndarray]:
        """All the chance in a step: whom each enemy chases, and how late each weapon is."""
        chase = self.random.random(self.goal.shape)
        return chase, self.random.uniform(-TICK, 2 * TICK, self.health.shape)

    def strength(self) -> np.ndarray:
        """The enemies' mean share of their health, [envs]."""
        return (self.health / self.stats[:, HEALTH])[:, self.allies :].mean(1)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if actions.min() < 0 or actions.max() >= self.spec.action_size:  # compiled code won't check
            raise ValueError(f"Actions run from 0 to {self.spec.action_size - 1}.")
        (chase, jitter), before = self.luck(), self.strength()
        self.action[:, : self.allies] = actions
        combat.script(self.position, self.health, self.action, self.goal, chase, self.stats)
        units = self.position, self.health, self.cooldown, self.action
        combat.fight(*units, jitter, self.stats, self.allies)
        after, standing = self.strength(), self.health[:, : self.allies].any(1)
        self.won = standing & (after == 0)
        return (before - after + self.won)[:, None].repeat(self.allies, 1), self.won | ~standing

    def observe(self) -> Observation:
        units = self.position, self.health, self.cooldown, self.action
        seen, legal, state = combat.sense(*units, self.types, self.stats, self.allies)
        return {VECTOR: seen, LEGAL: legal, STATE: state[:, None].repeat(self.allies, 1)}

    def measures(self) -> dict[str, np.ndarray]:
        return {"win_rate": self.won}

    def render(self) -> np.ndarray:
        """A line is a shot of the last step, and a bar the health that is left."""
        at, living = self.position[0], np.flatnonzero(self.health[0])
        sketch = Sketch(FIELD * (1 + 1j) / 2, max(20, 2 * np.abs(at.view(float) - 16).max() + 3))
        colours = np.where(np.arange(len(at)) < self.allies, BLUE, ORANGE).tolist()
        since_shot = self.stats[:, combat.COOLDOWN] - self.cooldown[0]
        fired = (self.action[0] >= ATTACK) & (since_shot <= combat.TICKS * TICK)
        for i in np.flatnonzero(fired).tolist():
            sketch.line(at[i], at[combat.victim(i, self.action[0, i], self.allies)], colours[i])
        for i in np.flatnonzero(self.health[0] == 0).tolist():
            sketch.text(at[i], "x", colours[i])
        for i in living.tolist():
            sketch.disc(at[i], self.stats[i, RADIUS], colours[i])
            sketch.text(at[i], self.names[i][0] * (len(set(self.names)) > 1))
            left = at[i] - 0.6 + 1j * (self.stats[i, RADIUS] + 0.25)
            sketch.line(left, left + 1.2, DARK, 6)
            sketch.line(left, left + 1.2 * self.health[0, i] / self.stats[i, HEALTH], GREEN, 6)
        return sketch.picture()
